"""CSV and TSV with a column of text."""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from keras_bert_pipelines.corpus import fields
from keras_bert_pipelines.corpus.collector import Collector
from keras_bert_pipelines.corpus.source import Source

SUFFIX = re.compile(r"\.[ct]sv(\.\w+)?$", re.IGNORECASE)
_DELIMITERS = ",\t;|"
_LONGEST_NAME = 40
_LONGEST_CELL = 2**31 - 1


def _rows(text: str, source: Source, *, whole: bool = False) -> Iterator[tuple[int, int, list[str] | csv.Error]]:
    """Each row with its start and end. After a broken one, reading goes on from the next line.

    Unless the text is `whole`, a quotation mark that is still open at its end may yet be closed.
    """
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(
        lines, delimiter=source.delimiter, quoting=csv.QUOTE_MINIMAL if source.quoted else csv.QUOTE_NONE, strict=True
    )
    while (start := lines.tell()) < len(text):
        try:
            row: list[str] | csv.Error = next(reader)
        except csv.Error as error:
            row = error
            if whole or "end of data" not in str(error):
                lines.seek(text.find("\n", start) + 1 or len(text))
        yield start, lines.tell(), row


def _sample(head: str, source: Source) -> list[list[str] | csv.Error]:
    rows = (row for _, _, row in _rows(head, source) if isinstance(row, csv.Error) or "".join(row).strip())
    return list(itertools.islice(rows, 200))


def _shape(rows: list[list[str] | csv.Error]) -> tuple[int, float]:
    """The usual number of columns, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if isinstance(row, list)).most_common(1)
    return (widths[0][0], widths[0][1] / len(rows)) if widths else (0, 0)


def _dialect(source: Source, head: str) -> Source:
    def fit(candidate: Source) -> tuple[bool, float]:
        rows = _sample(head, candidate)
        width, share = _shape(rows)
        # Commas are in any prose, and the other delimiters are not.
        return width > 1 and share > 0.7, round(share, 1) + 0.01 * (candidate.delimiter != ",")

    candidates = [dataclasses.replace(source, delimiter=delimiter) for delimiter in _DELIMITERS]
    first = head.lstrip().partition("\n")[0].strip().strip('"')
    best = max(candidates, key=fit)
    if fields.usual_name([first]) or (not fit(best)[0] and "\t" not in first):  # One column.
        tabs = ".tsv" in source.path.lower()
        best = dataclasses.replace(source, delimiter="\t" if tabs else ",")
    elif not fit(best)[0]:
        best = dataclasses.replace(source, delimiter="\t")
    bare = dataclasses.replace(best, quoted=False)
    if best.delimiter == "\t" and _shape(_sample(head, bare))[1] >= _shape(_sample(head, best))[1]:
        # A writer that quotes cells doubles the quotation marks in them.
        cells = (cell for row in _sample(head, bare) if isinstance(row, list) for cell in row if '"' in cell)
        if not all(re.fullmatch(r'"(?:[^"]|"")*"', cell) for cell in cells) or '"' not in head:
            return bare
    return best


def has_header(head: str, wanted: str | int | None) -> bool:
    """Whether the first line names several columns, the text among them."""
    first = head.lstrip()[:10_000].partition("\n")[0]
    for delimiter in _DELIMITERS:
        with contextlib.suppress(csv.Error):
            names = next(csv.reader([first], delimiter=delimiter), [])
            are_names = len(names) > 1 and max(map(len, names)) <= _LONGEST_NAME and not first.endswith(".")
            if are_names and (fields.usual_name(names) or wanted in names):
                return True
    return False


def recognise(source: Source, head: str, wanted: str | int | None) -> Source:
    source = _dialect(source, head)
    rows = _sample(head, source)
    width = _shape(rows)[0]
    whole = [row for row in rows if isinstance(row, list)]
    named = next((n for n in range(len(whole[:5])) if _names_the_text(whole, n, wanted)), None)
    if named is not None and len(whole[named]) == 1:
        width = 1
    first = whole[named] if named is not None else whole[0] if whole else []
    is_header = named is not None or (len(first) == width and all(map(_could_be_a_name, first)))
    width = len(first) if is_header else width
    names = [name.strip() for name in first] if is_header else []
    names = [name if name and names.count(name) == 1 else str(n + 1) for n, name in enumerate(names or [""] * width)]
    body = [row for row in whole[(named or 0) + is_header :] if len(row) == width]
    lengths = {name: sum(len(row[n]) for row in body) or not body for n, name in enumerate(names)}
    field, notes = fields.choose(lengths, wanted, source.path)
    return dataclasses.replace(
        source,
        column=names.index(field),
        width=width,
        header=tuple(first) if is_header else (),
        notes=source.notes + notes * (width > 1),
    )


def _names_the_text(rows: list[list[str]], index: int, wanted: str | int | None) -> bool:
    """Whether a row is a header with a usual or the wanted name. `article` may also be a value in a row of data."""
    row = rows[index]
    name = wanted if isinstance(wanted, str) and wanted in row else fields.usual_name(row)
    if name is None:
        return False
    column = row.index(name)
    recurs = any(other != row and other[column : column + 1] == [name] for other in rows[index + 1 :])
    # Spreadsheets often have titles above the header. Under fuller rows, it takes a row of nothing but names.
    if any(_filled(above) > 1 for above in rows[:index]):
        return not recurs and all(map(_could_be_a_name, row))
    return name == wanted or name.strip().lower() == "text" or not (recurs or row[0].strip().isdecimal())


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _could_be_a_name(cell: str) -> bool:
    return len(cell) <= _LONGEST_NAME and bool(re.fullmatch(r"\s*(?:[^\W\d][\w #/()-]*)?", cell))


def last_row_start(data: bytes, source: Source) -> int:
    data = data[: data.rfind(b"\n") + 1]
    if not source.quoted or b'"' not in data:
        return len(data)
    # Only reading from the start tells a line break in a cell from one between rows. Latin-1 keeps the offsets.
    return max((end for _, end, row in _rows(data.decode("latin-1"), source) if isinstance(row, list)), default=0)


def parse(text: str, source: Source, found: Collector) -> None:
    in_preamble = bool(source.header) and found.line == 1
    for start, _, row in _rows(text, source, whole=True):
        if isinstance(row, csv.Error):
            found.set_aside(f"this row is not valid CSV ({row}).", start)
        elif tuple(row) == source.header:  # Joined files repeat it.
            in_preamble = False
        elif not "".join(row).strip():
            continue
        elif in_preamble:
            found.skip("rows_above_the_header")
        elif source.width == 1:
            found.keep(source.delimiter.join(row), start)
        elif len(row) < source.width or "".join(row[source.width :]).strip():
            found.set_aside(f"this row has {len(row)} columns, not {source.width}.", start)
        else:
            found.keep(row[source.column], start)
