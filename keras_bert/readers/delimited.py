"""CSV, TSV and their relatives: which separator a file uses, and its records."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from keras_bert.errors import InputError
from keras_bert.readers import names
from keras_bert.storage.streams import MAX_TEXT_LENGTH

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

    def is_literal(self, line: str) -> bool:
        """Whether a line has no quotes, or only quotes that are text."""
        if '"' not in line or self.quoted is not None:
            return '"' not in line or not self.quoted
        return line.count("\t") + 1 == self.width and '""' not in line and not _ENDS_OPEN.search(line)

    def joins_rows(self, lines: list[str], cells: list[str]) -> bool:
        """Whether quotes made these cells out of lines that are each a whole row of a TSV, as GLUE's are."""
        widths = {line.count("\t") + 1 for line in lines if line}
        whole = widths == {self.width} if self.width else len(widths) == 1 and widths != {1} and len(lines) > 1
        return self.separator == "\t" and whole and (len(lines) > 1 or len(cells) != self.width)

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
    """Each record with its first line's number. Quotes that break the rules of CSV are text, and never merge rows."""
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
        if len(line) > MAX_TEXT_LENGTH:
            message = f"this row has more than {MAX_TEXT_LENGTH:,} characters. Split it into several."
            raise InputError(message, path=path, line=number)
        if dialect.is_literal(line):
            yield number, dialect.split(line)
            continue
        borrowed.clear()
        cells = dialect.parse(continued(line))
        if cells is None or dialect.joins_rows([line, *(text for _, text in borrowed)], cells):
            returned.extendleft(reversed(borrowed))
            unpadded = re.sub(rf'" ++(?=[{dialect.separator}]|$)', '"', line)
            cells = (dialect.parse([unpadded]) if cells is None else None) or dialect.split(line)
            if dialect.width and "".join(cells[dialect.width :]).strip():
                message = 'a quote in this row is not closed, or not doubled. Write it as "a ""quoted"" word".'
                raise InputError(message, path=path, line=number)
        yield number, cells


class _Fit(NamedTuple):
    """How well a separator suits a file: the share of rows with the same width, and whether one is a header."""

    dialect: Dialect
    share: float = 0.0
    has_header: bool = False


def _is_header(cells: list[str]) -> bool:
    return max(map(len, cells)) < 50 and len(names.KNOWN.intersection(map(names.key_of, cells))) > 1


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether a space follows each separator, except perhaps before a quote."""
    tight = [line.rstrip(" " + separator).count(separator) - line.count(separator + " ") for line in lines]
    before_quotes = (count <= line.count(separator + '"') for count, line in zip(tight, lines, strict=True))
    return min(tight, default=1) <= 0 and all(before_quotes)


def _fit(sample: list[str], separator: str) -> _Fit:
    rows = [cells for _, cells in records(sample, Dialect(separator, padded=True), "") if "".join(cells).strip()]
    # A wrong separator cuts through quoted cells.
    whole = [row for row in rows if separator == "\t" or not (row[0].startswith('"') and row[0].count('"') == 1)]
    widths = collections.Counter(len(cells) for cells in whole if len(cells) > 1)
    if not widths:
        return _Fit(Dialect(separator))
    header = next(filter(_is_header, rows[:20]), None)
    width = len(header) if header else widths.most_common(1)[0][0]
    full = [line for line in sample if line.count(separator) == width - 1]
    quoted: bool | None = True
    if separator == "\t" and not any('"' in line for line in sample):
        quoted = None
    elif separator == "\t" and len(full) == sum(map(bool, sample)):
        # A writer that quotes never leaves a quote in the middle of a cell.
        quoted = all(_WELL_QUOTED.fullmatch(cell) for line in full for cell in line.split(separator))
    return _Fit(Dialect(separator, width, quoted, _is_padded(full, separator)), widths[width] / len(rows), bool(header))


def sniff(sample: list[str], separators: str, suffix: str, one_column_will_do: bool) -> Dialect:
    """The dialect of a file that starts with these lines and has one of these separators."""
    sample = [line for line in sample if len(line) <= MAX_TEXT_LENGTH]
    fits = (_fit(sample, separator) for separator in separators)
    dialect, share, has_header = max(fits, key=lambda fit: (fit.share + fit.has_header / 2, not fit.dialect.padded))
    is_table = has_header or share >= 0.4
    if one_column_will_do and not has_header and dialect.separator != "\t":
        # Sentences have commas and semicolons too, but not all of them, and with a space after each.
        first = next((line for line in sample if line.strip()), "")
        lone_name = dialect.separator not in first and names.key_of(first[:50]) in names.TEXT
        is_table = share >= 0.8 and not (lone_name or dialect.padded or suffix == ".tsv")
    return dialect if is_table else Dialect("\t" if suffix == ".tsv" else ",", width=1)
