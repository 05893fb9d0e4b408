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


class _Bytes(NamedTuple):
    """One byte string a row: the `kept` cells (all of them, if None) of the `columns` put side by side."""

    columns: list[tuple[Array, Array | None]]
    sizes: Array


def _join(*parts: _Bytes) -> _Bytes:
    return _Bytes([column for part in parts for column in part.columns], np.sum([p.sizes for p in parts], axis=0))


def _fixed(cells: Array) -> _Bytes:
    return _Bytes([(cells, None)], np.full(len(cells), cells.shape[1]))


def _constant(data: bytes, rows: int) -> _Bytes:
    return _fixed(np.broadcast_to(np.frombuffer(data, np.uint8), (rows, len(data))))


def _varints(values: Array) -> _Bytes:
    """Seven bits a byte, the lowest first; the top bit says that another byte follows."""
    width = -(-int(values.max(initial=0)).bit_length() // 7)
    if width <= 1:
        return _fixed(values.astype(np.uint8))
    cells, kept = np.empty((*values.shape, width), np.uint8), np.ones((*values.shape, width), bool)
    for index in range(width):
        cells[..., index] = values & 0x7F
        values = values >> 7
        if index + 1 < width:
            kept[..., index + 1] = more = values > 0
            cells[..., index] |= more.view(np.uint8) << 7
    kept = kept.reshape(len(values), -1)
    return _Bytes([(cells.reshape(kept.shape), kept)], kept.sum(axis=1, dtype=np.int32))


def _field(number: int, content: _Bytes) -> _Bytes:
    """A length-delimited field: its tag, its size, its content."""
    return _join(_constant(bytes([number << 3 | 2]), len(content.sizes)), _varints(content.sizes[:, None]), content)


def _entry(name: str, values: Array) -> _Bytes:
    if name == "masked_lm_weights":
        feature = _field(_FLOAT_LIST, _field(_PACKED, _fixed(np.ascontiguousarray(values, "<f4").view(np.uint8))))
    elif values.min(initial=0) < 0:
        raise ValueError(f"{name} holds a negative number")
    else:
        feature = _field(_INT64_LIST, _field(_PACKED, _varints(values)))
    return _field(_ENTRY, _join(_field(_KEY, _constant(name.encode(), len(values))), _field(_VALUE, feature)))


def serialize(features: Features) -> list[bytes]:
    """One `tf.train.Example` a row, with all of `FEATURES`. A row's bytes depend on that row alone."""
    rows = len(features["input_ids"])
    if rows == 0:
        return []
    example = _field(_FEATURES, _join(*(_entry(name, features[name].reshape(rows, -1)) for name in FEATURES)))
    cells = np.concatenate([cells for cells, _ in example.columns], axis=1)
    kept = np.concatenate([np.ones(c.shape, bool) if k is None else k for c, k in example.columns], axis=1)
    data = cells[kept].tobytes()
    return [data[start:end] for start, end in itertools.pairwise([0, *np.cumsum(example.sizes).tolist()])]
