"""Parquet with a column of text, read a row group at a time."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert_pipelines.corpus import fields
from keras_bert_pipelines.corpus.source import Source

MAGIC = rb"PAR1[\x00-\x1f]"


@contextlib.contextmanager
def _open(path: str) -> Iterator[pq.ParquetFile]:
    try:
        with paths.open_binary(path) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # The disk or the network failed, not the data.
            raise
        raise InputError("this Parquet data is damaged or cut off. Copy the file again.", path=path) from error


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def recognise(path: str, wanted: str | int | None) -> Source:
    with _open(path) as file:
        names = file.schema_arrow.names
        named = wanted if wanted in names else fields.usual_name(names) if wanted is None else None
        batch = next(file.iter_batches(100, columns=[named] if named else None), None)
        rows = [] if batch is None else batch.to_pylist()
    lengths = {name: sum(len(_as_text(row.get(name))) for row in rows) or name == named for name in names}
    field, notes = fields.choose(lengths, wanted, path)
    return Source(path, "parquet", field=field, notes=notes)


def row_groups(source: Source) -> list[tuple[int, int]]:
    """The number of rows and the size of each."""
    with _open(source.path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [(group.num_rows, group.total_byte_size) for group in groups]


def texts(source: Source, groups: range | None) -> Iterator[str]:
    with _open(source.path) as file:
        for batch in file.iter_batches(256, row_groups=groups and list(groups), columns=[source.field]):
            yield from map(_as_text, batch.column(0).to_pylist())
