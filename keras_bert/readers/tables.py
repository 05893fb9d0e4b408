"""Any file of rows as a table: delimited text, a workbook, JSON, SemEval's layout or plain lines."""

import contextlib
import itertools
import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple, TypeVar

from keras_bert.errors import InputError
from keras_bert.readers import delimited, json_records, names, semeval, workbooks
from keras_bert.readers.cells import is_empty
from keras_bert.readers.examples import Columns
from keras_bert.readers.headers import find_header
from keras_bert.storage import paths, streams
from keras_bert.storage.paths import PathLike

logger = logging.getLogger(__name__)

MAX_COLUMNS = 16_384  # As in Excel.
_SAMPLE_ROWS = 500
_SAMPLE_CHARACTERS = 1 << 20
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")

T = TypeVar("T")


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]


@dataclass(frozen=True)
class Table:
    """Rows whose cells stand under column keys. `titles` gives each key's name, or number, for messages.

    `sample` is for inference. `rows` includes it, and can be a stream.
    """

    path: str
    titles: dict[str, str]
    has_names: bool
    sample: list[Row]
    rows: Iterable[Row]

    def find(self, keys: Iterable[str], but: Collection[str | None] = ()) -> str | None:
        """The first of these columns that the table has."""
        return next((key for key in keys if key in self.titles and key not in but), None)

    def error(self, cause: str, way_out: str) -> InputError:
        """An error about the choice of columns, which lists them."""
        shown = ", ".join(itertools.islice(self.titles.values(), 30))
        return InputError(f"{cause} (the file has {shown}). {way_out}", path=self.path)


def locate(path: PathLike) -> tuple[str, str | None]:
    """`FILE#PART` as the file and the split or sheet in it. A file that really has such a name comes first."""
    file, mark, part = os.fspath(path).rpartition("#")
    return (file, part) if mark and not paths.exists(path) and paths.exists(file) else (os.fspath(path), None)


def is_pipe(path: str | None) -> bool:
    return path is None or (paths.is_local(path) and not os.path.isfile(path))


def suffix_of(path: str) -> str:
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zstd?)$", "", path.lower()))[1]


def _sampled(items: Iterable[T], count: int, length: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """The first items of a stream, and the whole stream again."""
    rest, sample, total = iter(items), [], 0
    for item in itertools.islice(rest, count):
        sample.append(item)
        total += length(item)
        if total > _SAMPLE_CHARACTERS:
            break
    return sample, itertools.chain(sample, rest)


def _from_objects(path: str, records: Iterable[tuple[int, Any]], count: int) -> Table:
    first, records = _sampled(records, count, lambda record: sum(map(len, _strings(record[1]))))
    titles: dict[str, str] = {}
    for _, record in first:
        named = {names.key_of(name): f"'{name}'" for name in record} if isinstance(record, dict) else None
        titles |= named if named is not None else {key: f"column {key}" for key in json_records.keyed(record)}
    sample = [Row(line, json_records.keyed(record)) for line, record in first]
    rows = (Row(line, json_records.keyed(record)) for line, record in records)
    return Table(path, titles, any(isinstance(record, dict) for _, record in first), sample, rows)


def _strings(record: Any) -> list[str]:
    return [value for value in json_records.keyed(record).values() if isinstance(value, str)]


def _from_cells(path: str, records: Iterable[delimited.Record], width: int, count: int, given: set[str]) -> Table:
    first, records = _sampled(records, count, lambda record: sum(map(len, record[1])))
    width = width or max((len(cells) for _, cells in first), default=0)
    if width > MAX_COLUMNS:
        raise InputError(f"this table has more than {MAX_COLUMNS:,} columns. Check its line ends.", path=path)
    header = find_header([cells[:width] for _, cells in first], given)
    start = 0 if header is None else header + 1
    if skipped := [line for line, cells in first[: header or 0] if "".join(cells).strip()]:
        logger.warning("%s: skipped the title rows above the header, up to line %d.", path, skipped[-1])
    heading = first[start - 1][1] if start else []
    titles: dict[str, str] = {}
    for number, name in itertools.zip_longest(range(1, width + 1), heading[:width], fillvalue=""):
        key = names.key_of(str(name))
        titles |= {key: f"'{str(name).strip()}'"} if key and key not in titles else {f"#{number}": f"column {number}"}

    def rows(records: Iterable[delimited.Record]) -> Iterator[Row]:
        for line, cells in records:
            if len(cells) > width and "".join(cells[width:]).strip():
                message = f"this row has {len(cells)} cells, but the table has {width} columns. "
                raise InputError(
                    message + "Put double quotes around a text with the separator in it.", path=path, line=line
                )
            if width > 1 and heading and [cell.lstrip("\ufeff") for cell in cells] == heading:
                logger.warning("%s, line %d: skipped a repeated header.", path, line)
                continue
            yield Row(line, dict(zip(titles, itertools.chain(cells, itertools.repeat("")), strict=False)))

    sample = [Row(line, dict(zip(titles, cells, strict=False))) for line, cells in first[start:]]
    return Table(path, titles, header is not None, sample, rows(itertools.islice(records, start, None)))


def _is_header_line(line: str, given: set[str]) -> bool:
    keys = [names.key_of(cell) for cell in re.split(f"[{delimited.SEPARATORS}]", line[:1000])]
    known = names.KNOWN.union(given).intersection(keys)
    return len(known) > 1 and not re.search(r"[,;] |[.!?]\s*$", line[:1000])


def _from_lines(path: str, lines: Iterator[str], split: str | None, columns: Columns, plain: bool, count: int) -> Table:
    given, suffix = _given(columns), suffix_of(path)
    blanks, first = 0, next(lines, None)
    while first is not None and not first.strip() and not (plain and count == 1):
        blanks, first = blanks + 1, next(lines, None)
    lines = itertools.chain([] if first is None else [first], lines)
    if first and (suffix in json_records.SUFFIXES or json_records.START.match(first)):
        return _from_objects(path, json_records.json_records(lines, blanks + 1, path, split, given), count)
    if split is not None:
        raise InputError(f"only JSON files and workbooks have parts. Leave out '#{split}'.", path=path)
    if first and semeval.SENTENCE.fullmatch(first[:100_000]):
        return _from_objects(path, semeval.semeval_records(lines, blanks + 1, path), count)
    start, declared = 1, re.fullmatch(rf'"?sep=([{delimited.SEPARATORS}])"?\W*', first or "")
    if declared:  # Excel's way of naming the separator.
        start, blanks, lines = blanks + 2, 0, itertools.islice(lines, 1, None)
    lines = itertools.chain(itertools.repeat("", blanks), lines)
    if plain and not (
        declared or suffix in _TABLE_SUFFIXES or columns != Columns() or _is_header_line(first or "", given)
    ):
        rows = (Row(number, {"text": line}) for number, line in enumerate(lines, 1))
        return Table(path, {"text": "plain lines"}, True, [], rows)
    sample, lines = _sampled(lines, count + min(blanks, _SAMPLE_ROWS), len)
    dialect = delimited.sniff(sample, suffix, one_column_will_do=plain and not str(columns.text).isdigit())
    return _from_cells(path, delimited.records(lines, dialect, path, start), dialect.width, count, given)


def _given(columns: Columns) -> set[str]:
    return {names.key_of(name) for name in astuple(columns) if isinstance(name, str) and not name.isdigit()}


@contextlib.contextmanager
def open_table(path: PathLike | None, columns: Columns, plain: bool = False) -> Iterator[Table]:
    """Stream a file, or standard input for None, empty rows included.

    With `plain`, text that shows no sign of being a table is one text a line. A pipe is judged by its first line.
    """
    file, part = (None, None) if path is None else locate(path)
    name = streams.name_of(file)
    with streams.open_input(file) as stream:
        if stream.peek(4).startswith(workbooks.SIGNATURE):  # type: ignore[attr-defined]
            records = workbooks.sheet_records(stream, name, part)
            width = max((len(cells) for _, cells in records), default=0)
            yield _from_cells(name, records, width, _SAMPLE_ROWS, _given(columns))
        else:
            lines = streams.lines_of(stream, name)
            yield _from_lines(name, lines, part, columns, plain, 1 if is_pipe(file) else _SAMPLE_ROWS)


def is_blank(row: Row) -> bool:
    """An empty row, or a rule of dashes."""
    values = [value for value in row.cells.values() if not is_empty(value)]
    return all(isinstance(value, str) and len(value) > 2 and not value.strip("-=: ") for value in values)


def read_table(path: PathLike, columns: Columns, plain: bool = False, keep_blank: bool = False) -> Table:
    """A whole table in memory, with a sample from all over it: a file may be sorted by label."""
    with open_table(path, columns, plain) as table:
        rows = [row for row in table.rows if keep_blank or not is_blank(row)]
    if not rows:
        raise InputError("this file holds no examples. Give one with at least one row.", path=table.path)
    late = {key: f"'{key}'" for row in rows for key in row.cells if key not in table.titles}
    return replace(table, titles=table.titles | late, sample=rows[:: max(1, len(rows) // 2000) | 1], rows=rows)
