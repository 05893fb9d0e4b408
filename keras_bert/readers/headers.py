"""Whether a table has a header, and how many title rows stand above it."""

import collections
from collections.abc import Collection

from keras_bert.readers import names
from keras_bert.readers.numbers import is_number

_MAX_TITLE_ROWS = 20


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _could_be_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 4 and not cell.rstrip().endswith((".", "!", "?", "。"))


def _stands_out(cell: str, below: list[str]) -> bool:
    """A word above numbers, or one that a column of ever-repeated labels never has."""
    if len(below) >= 2 and all(map(is_number, below)):
        return not is_number(cell)
    counts = collections.Counter(map(names.key_of, below))
    return len(below) >= 6 and len(counts) > 1 and min(counts.values()) > 1 and names.key_of(cell) not in counts


def _is_header(cells: list[str], rest: list[list[str]], known: Collection[str], is_first: bool) -> bool:
    keys = [names.key_of(cell) if len(cell) <= 200 else "" for cell in cells]
    named = [index for index, key in enumerate(keys) if key in known]
    if not named and not is_first:
        return False
    rest = [row for row in rest if row != cells]
    columns = [[row[i].strip() for row in rest if i < len(row) and row[i].strip()] for i in range(len(cells))]
    # A label may well be "question" or "review", but then it comes again further down.
    fresh = {keys[i] for i in named if keys[i] not in {names.key_of(cell) for cell in columns[i] if len(cell) <= 40}}
    plausible = all(_could_be_name(cell) or index in named for index, cell in enumerate(cells))
    if len(fresh) > 1 or (len(named) == len(set(keys)) == len(cells) > 1 and is_first):
        return True
    if not plausible or not is_first or any(is_number(cell) for cell in cells[1:]):
        return False
    return bool(fresh) or any(
        cell.strip() and _stands_out(cell, below) for cell, below in zip(cells, columns, strict=True)
    )


def find_header(rows: list[list[str]], given: Collection[str] = ()) -> int | None:
    """The header's index among a table's first rows. `given` are the keys of the names that the user gave.

    Without evidence there is no header: a first row is never lost to a hunch.
    """
    known = names.KNOWN.union(given)
    wide = max(map(_filled, rows), default=0) > 1
    candidates = [index for index, cells in enumerate(rows) if _filled(cells) > wide][:_MAX_TITLE_ROWS]
    for index in candidates:
        if _is_header(rows[index], rows[index + 1 :], known, is_first=index == candidates[0]):
            return index
    return None
