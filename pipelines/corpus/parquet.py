"""Parquet with a column of text, read a row group at a time."""

import contextlib
import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.compression import MAX_EXPANSION, BombError, most_unpacked
from keras_bert_pipelines.corpus import fields
from keras_bert_pipelines.corpus.source import Source

MAGIC = rb"PAR1[\x00-\x1f]"
# Few, since a value that is stored once may be long, and stand in every row.
_BATCH_ROWS = 16
_SAMPLE_BATCHES = 6


@contextlib.contextmanager
def _open(path: str) -> Iterator[pq.ParquetFile]:
    try:
        with paths.open_binary(path) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # The disk or the network failed, not the data.
            raise
        raise InputError("this Parquet data is damaged or cut off. Copy the file again.", path=path) from error


def _batches(file: pq.ParquetFile, path: str, groups: range | None, column: str | None) -> Iterator[pa.RecordBatch]:
    """Pages are unpacked whole, so their stated size is checked first. Repeated values show only as they come."""
    limit, total = most_unpacked(paths.size(path)), 0
    bomb = BombError(
        f"this Parquet data expands more than {MAX_EXPANSION} times, like a compression bomb. "
        "If you trust it, save it as JSON lines.",
        path=path,
    )
    if sum(file.metadata.row_group(n).total_byte_size for n in groups or range(file.num_row_groups)) > limit:
        raise bomb
    for batch in file.iter_batches(_BATCH_ROWS, groups and list(groups), None if column is None else [column]):
        if (total := total + batch.get_total_buffer_size()) > limit:
            raise bomb
        yield batch


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def recognise(path: str, wanted: str | int | None) -> Source:
    with _open(path) as file:
        names = file.schema_arrow.names
        named = wanted if wanted in names else fields.usual_name(names) if wanted is None else None
        batches = itertools.islice(_batches(file, path, None, None if named is None else str(named)), _SAMPLE_BATCHES)
        rows = [row for batch in batches for row in batch.to_pylist()]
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
        for batch in _batches(file, source.path, groups, source.field):
            yield from map(_as_text, batch.column(0).to_pylist())
