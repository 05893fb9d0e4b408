"""What a record holds, and a serialiser that turns a whole batch into `tf.train.Example` bytes at once.

`Features` maps the original BERT feature names to arrays with one row a record:

    input_ids, input_mask, segment_ids      integers [n, max_seq_length]
    masked_lm_positions, masked_lm_ids      integers [n, max_predictions_per_seq]
    masked_lm_weights                       float32  [n, max_predictions_per_seq]; 0 in unused slots
    next_sentence_labels                    integers [n, 1]; 1 means random, or swapped

Building protobuf messages one by one would cost more than all the rest of `prepare`, so the wire format is laid out
with NumPy. This module does not load TensorFlow.
"""

import itertools
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Features = Mapping[str, Array]
Objective = Literal["next_sentence", "sentence_order", "none"]
Split = Literal["train", "heldout"]

SPLITS: tuple[Split, ...] = ("train", "heldout")
TOKEN_FEATURES = ("input_ids", "input_mask", "segment_ids")
MASK_FEATURES = ("masked_lm_positions", "masked_lm_ids", "masked_lm_weights")
LABEL_FEATURE = "next_sentence_labels"
FEATURES = (*TOKEN_FEATURES, *MASK_FEATURES, LABEL_FEATURE)

# Field numbers in tensorflow/core/example/{example,feature}.proto.
_FEATURES = _ENTRY = _KEY = _PACKED = 1
_VALUE = _FLOAT_LIST = 2
_INT64_LIST = 3


def empty_masks(rows: int, max_predictions: int) -> dict[str, Array]:
    """The mask features of records that leave masking to the reader: present for the original tools, but unused."""
    return {
        name: np.zeros((rows, max_predictions), np.float32 if name == "masked_lm_weights" else np.int32)
        for name in MASK_FEATURES
    }


class _Cells(NamedTuple):
    """Bytes that differ from row to row: those `values` [n, width] that are `kept` (all of them, if that is None)."""

    values: Array
    kept: Array | None = None


class _Message(NamedTuple):
    """One byte string a row, in parts. What all rows share stays a plain `bytes` or `int`, which costs nothing."""

    parts: list[bytes | _Cells]
    size: int | Array


def _join(*messages: _Message) -> _Message:
    return _Message([part for message in messages for part in message.parts], sum(m.size for m in messages))


def _constant(data: bytes) -> _Message:
    return _Message([data], len(data))


def _varint(value: int) -> bytes:
    """Seven bits a byte, the lowest first; the top bit says that another byte follows."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _varints(values: Array) -> _Message:
    width = len(_varint(int(values.max())))
    if width == 1:
        return _Message([_Cells(values)], values.shape[1])
    cells, kept = np.empty((*values.shape, width), np.uint8), np.ones((*values.shape, width), bool)
    size = values.shape[1]
    for index in range(width - 1):
        rest = values >> 7
        kept[..., index + 1] = more = rest > 0
        cells[..., index] = values.astype(np.uint8) | more.view(np.uint8) * np.uint8(0x80)
        values, size = rest, size + more.sum(axis=1, dtype=np.int32)
    cells[..., -1] = values
    return _Message([_Cells(cells.reshape(len(cells), -1), kept.reshape(len(cells), -1))], size)


def _field(number: int, content: _Message) -> _Message:
    """A length-delimited field: its tag, its size, its content."""
    size = _constant(_varint(content.size)) if isinstance(content.size, int) else _varints(content.size[:, None])
    return _join(_constant(bytes([number << 3 | 2])), size, content)


def _entry(name: str, values: Array) -> _Message:
    if name == "masked_lm_weights":
        cells = np.ascontiguousarray(values, "<f4").view(np.uint8)
        feature = _field(_FLOAT_LIST, _field(_PACKED, _Message([_Cells(cells)], cells.shape[1])))
    elif values.min() < 0:
        raise ValueError(f"{name} holds a negative number")
    else:
        feature = _field(_INT64_LIST, _field(_PACKED, _varints(values)))
    return _field(_ENTRY, _join(_field(_KEY, _constant(name.encode())), _field(_VALUE, feature)))


def _lay_out(parts: list[bytes | _Cells], rows: int) -> bytes:
    """The rows one after the other: a template of the shared bytes, filled in, less the cells that are not kept."""
    pieces = [part if isinstance(part, bytes) else bytes(part.values.shape[1]) for part in parts]
    cells = np.tile(np.frombuffer(b"".join(pieces), np.uint8), (rows, 1))
    kept = np.ones(cells.shape, bool)
    for part, (start, end) in zip(parts, itertools.pairwise([0, *itertools.accumulate(map(len, pieces))]), strict=True):
        if isinstance(part, _Cells):
            cells[:, start:end] = part.values
            if part.kept is not None:
                kept[:, start:end] = part.kept
    return cells[kept].tobytes()


def serialize(features: Features) -> list[bytes]:
    """One `tf.train.Example` a row, with all of `FEATURES`. A row's bytes depend on that row alone."""
    rows = len(features["input_ids"])
    if rows == 0:
        return []
    example = _field(_FEATURES, _join(*(_entry(name, features[name].reshape(rows, -1)) for name in FEATURES)))
    data, ends = _lay_out(example.parts, rows), np.cumsum(np.broadcast_to(example.size, rows)).tolist()
    return [data[start:end] for start, end in itertools.pairwise([0, *ends])]
