"""CSV, TSV and their relatives: which separator a file uses, and its records."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from keras_bert.errors import InputError
from keras_bert.readers import names
from keras_bert.readers.cells import MAX_TEXT_LENGTH

# On a tie the first wins: prose is full of commas, and has hardly any tabs.
SEPARATORS = "\t;|,"
_MAX_LINES_IN_A_RECORD = 100_000
_WELL_QUOTED = re.compile(r'[^"]*+| *+"(?:[^"]|"")*+" *+')
_ENDS_OPEN = re.compile(r'(?:^|\t)"[^"\t]*+$')

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Dialect:
    """How a file is written. A `width` of 0 is not known yet; with a width of 1 the separator is ordinary text.

    `quoted` is None for a TSV whose first lines do not show whether quotes are text.
    """

    separator: str
    width: int = 0
    quoted: bool | None = True
    padded: bool = False

    def split(self, line: str) -> list[str]:
        if self.width == 1:
            return [line]
        first, *rest = line.split(self.separator)
        return [first, *(cell.lstrip(" ") for cell in rest)] if self.padded else [first, *rest]

    def parse(self, lines: Iterable[str]) -> list[str] | None:
        """The first record by the rules of CSV, or None if its quotes break them."""
        reader = csv.reader(lines, delimiter=self.separator, strict=True, skipinitialspace=self.padded)
        try:
            cells = next(reader)
        except csv.Error:
            return None
        return None if self.width == 1 and len(cells) > 1 else cells


def records(lines: Iterable[str], dialect: Dialect, path: str, start: int = 1) -> Iterator[Record]:
    """Each record with its first line's number.

    Quotes that break the rules of CSV are text, and never merge rows. Nor do quotes in a TSV whose lines are each a
    whole row, as GLUE's are.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH + 1))
    numbered = enumerate(lines, start)
    returned: collections.deque[tuple[int, str]] = collections.deque()
    borrowed: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return returned.popleft() if returned else next(numbered, None)

    def continued(line: str) -> Iterator[str]:
        yield line + "\n"
        for item in itertools.islice(iter(take, None), _MAX_LINES_IN_A_RECORD):
            borrowed.append(item)
            yield item[1] + "\n"

    for number, line in iter(take, None):
        needs_no_quotes = dialect.quoted is None and line.count("\t") + 1 == dialect.width and '""' not in line
        if '"' not in line or dialect.quoted is False or (needs_no_quotes and not _ENDS_OPEN.search(line)):
            yield number, dialect.split(line)
            continue
        borrowed.clear()
        cells = dialect.parse(continued(line))
        spanned = [line, *(text for _, text in borrowed)]
        whole_rows = dialect.separator == "\t" and borrowed and len({text.count("\t") for text in spanned}) == 1
        if cells is None or (whole_rows and ("\t" in line or dialect.width == 1)):
            returned.extendleft(reversed(borrowed))
            trimmed = re.sub(rf'" +(?=[{dialect.separator}]|$)', '"', line)
            cells = dialect.parse([trimmed]) or dialect.split(line)
            if (
                dialect.width
                and len(cells) != dialect.width
                and any(cell.strip() for cell in cells[dialect.width - 1 :])
            ):
                message = 'a quote in this row is not closed, or not doubled. Write it as "a ""quoted"" word".'
                raise InputError(message, path=path, line=number)
        yield number, cells


def _fit(sample: list[str], separator: str) -> tuple[float, Dialect]:
    """The dialect that a separator gives, and how well: the share of rows with one width, plus 1 under a header."""
    dialect = Dialect(separator, padded=True)
    rows = [cells for _, cells in records(sample, dialect, "") if "".join(cells).strip()]
    widths = collections.Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0.0, dialect
    headers = (cells for cells in rows[:20] if len(names.KNOWN.intersection(names.key_of(c[:50]) for c in cells)) > 1)
    header = next((cells for cells in headers if all(len(cell) < 50 for cell in cells)), None)
    width = len(header) if header else widths.most_common(1)[0][0]
    full = [line for line in sample if line.count(separator) == width - 1]
    padded = bool(full) and all(
        line.rstrip(" " + separator).count(separator) <= line.count(separator + " ") for line in full
    )
    # A writer that quotes never leaves a quote in the middle of a cell.
    cells = (cell for line in full for cell in line.split(separator))
    bare = separator == "\t" and len(full) == sum(map(bool, sample)) and not all(map(_WELL_QUOTED.fullmatch, cells))
    quoted = None if separator == "\t" and not any('"' in line for line in sample) else not bare
    return widths[width] / len(rows) + bool(header), Dialect(separator, width, quoted, padded)


def sniff(sample: list[str], suffix: str, one_column_will_do: bool) -> Dialect:
    """The dialect of a file that starts with these lines."""
    single = Dialect("\t" if suffix == ".tsv" else ",", width=1)
    first = next((line for line in sample if line.strip()), "")
    score, dialect = max((_fit(sample, separator) for separator in SEPARATORS), key=lambda fit: fit[0])
    if score <= 1 and one_column_will_do and dialect.separator != "\t":
        # Sentences have commas and semicolons too, but with a space after them.
        lone_name = names.key_of(first[:50]) in names.TEXT and dialect.separator not in first
        if lone_name or dialect.padded or score < 0.8:
            return single
    return dialect if score >= 0.4 else single
