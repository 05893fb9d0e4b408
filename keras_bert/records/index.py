"""A shard's index, which lets the reader seek and plan its packing without reading the shard.

It is stored as `index/<shard>.index`, in little-endian numbers: the uint32 byte size of each block, the uint16 length
of each record, the uint16 count of each record's written masks, and a CRC-32 that ties all that to the shard's SHA-256.
"""

import dataclasses
import zlib
from collections.abc import Sequence

import numpy as np

from keras_bert.records import framing
from keras_bert.records.manifest import INDEX_FOLDER, Shard
from keras_bert.records.schema import Array, Features

BLOCK_RECORDS = 128
"""A block is this many consecutive records, or the rest of a shard. It is the unit of seeking and packing."""


@dataclasses.dataclass(frozen=True)
class Index:
    block_sizes: Array
    lengths: Array
    predictions: Array

    @classmethod
    def of(cls, measurements: Sequence[Array]) -> "Index":
        """The index of a shard, from `measure` of each of its batches in turn."""
        sizes, lengths, predictions = np.concatenate([np.zeros((3, 0), np.uint32), *measurements], axis=1)
        block_sizes = np.add.reduceat(sizes, np.arange(0, len(sizes), BLOCK_RECORDS))
        return cls(block_sizes.astype("<u4"), lengths.astype("<u2"), predictions.astype("<u2"))

    def encode(self, shard: Shard) -> bytes:
        content = self.block_sizes.tobytes() + self.lengths.tobytes() + self.predictions.tobytes()
        return content + _seal(content, shard)

    @classmethod
    def decode(cls, data: bytes, shard: Shard) -> "Index | None":
        """None if the data is damaged, or belongs to another shard."""
        blocks = -(-shard.records // BLOCK_RECORDS)
        if len(data) != 4 * (blocks + shard.records + 1) or data[-4:] != _seal(data[:-4], shard):
            return None
        lengths, predictions = np.frombuffer(data[4 * blocks : -4], "<u2").reshape(2, shard.records)
        return cls(np.frombuffer(data[: 4 * blocks], "<u4"), lengths, predictions)


def measure(records: Sequence[bytes], features: Features) -> Array:
    """[3, n]: each record's bytes in its file, its length in tokens, and its number of written masks."""
    sizes = np.fromiter(map(len, records), np.uint32) + framing.OVERHEAD
    counts = [np.count_nonzero(features[name], axis=1) for name in ("input_mask", "masked_lm_weights")]
    return np.array([sizes, *counts], np.uint32)


def index_name(shard_name: str) -> str:
    return f"{INDEX_FOLDER}/{shard_name}.index"


def _seal(content: bytes, shard: Shard) -> bytes:
    return zlib.crc32(content, zlib.crc32(shard.sha256.encode())).to_bytes(4, "little")
