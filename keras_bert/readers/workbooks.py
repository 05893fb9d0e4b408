"""Excel workbooks."""

import datetime
import io
import logging
import warnings
import zipfile
from typing import Any, BinaryIO

from keras_bert.errors import InputError, nearest
from keras_bert.readers.cells import as_text
from keras_bert.readers.delimited import Record
from keras_bert.readers.headers import find_header
from keras_bert.storage.compression import MAX_EXPANSION
from keras_bert.storage.streams import MAX_FILE_LENGTH

logger = logging.getLogger(__name__)

SIGNATURE = b"PK\x03\x04"


def _text_of(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value!r}0" if len(repr(value).partition(".")[2]) == 3 and abs(value) >= 1 else repr(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return as_text(value)


def _records(sheet: Any) -> list[Record]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some writers state a wrong size.
    rows = [[unescape(_text_of(value)) for value in row] for row in sheet.iter_rows(values_only=True)]
    while rows and not any(rows[-1]):
        rows.pop()
    return list(enumerate(rows, 1))


def _sheets(data: bytes, path: str) -> dict[str, list[Record]]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= min(MAX_FILE_LENGTH, max(32 << 20, MAX_EXPANSION * len(data))):
            with warnings.catch_warnings(
                action="ignore"
            ):  # They are about styles and other things that we do not read.
                workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                return {sheet.title: records for sheet in workbook.worksheets if (records := _records(sheet))}
    except Exception as error:  # openpyxl has no error of its own for a damaged file: any kind may come.
        message = f"this is a ZIP archive, but no whole .xlsx workbook ({error}). Unpack it, or save it again."
        raise InputError(message, path=path) from error
    raise InputError(f"this workbook unpacks to {unpacked:,} bytes, too many to load. Save it as CSV.", path=path)


def sheet_records(stream: BinaryIO, path: str, name: str | None) -> list[Record]:
    """The rows of the sheet with that name, or else of the only sheet that holds a table."""
    sheets = _sheets(stream.read(MAX_FILE_LENGTH), path)
    if name is None and len(sheets) > 1:
        tables = [title for title, rows in sheets.items() if find_header([row for _, row in rows[:200]]) is not None]
        if len(tables) == 1:
            name = tables[0]
            logger.warning("%s: reading the sheet '%s' of %s. Name another as FILE#SHEET.", path, name, list(sheets))
    if name is None and len(sheets) <= 1:
        return next(iter(sheets.values()), [])
    if name not in sheets:
        hint = nearest(name, sheets) if name else ""
        message = (
            f"this workbook has the sheets {', '.join(sheets)}. Name one, as in '{path}#{next(iter(sheets), '')}'."
        )
        raise InputError(message + hint, path=path)
    return sheets[name]
