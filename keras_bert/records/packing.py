"""Several records in one row, so that no work is spent on padding.

Records are packed within their block, and the packing depends on their lengths alone. The index therefore tells how
many rows each block makes, and a reader can seek among packed rows as it does among records.
"""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from keras_bert.records.index import BLOCK_RECORDS, Index
from keras_bert.records.schema import Array, Features


def assign_rows(lengths: Array, capacity: int) -> Array:
    """First fit, longest first, for [blocks, records] at once: each record's row in its block."""
    blocks, rows = np.arange(len(lengths)), np.empty(lengths.shape, np.intp)
    room = np.full(lengths.shape, capacity, np.int32)
    order = np.argsort(-lengths.astype(np.int32), axis=1, kind="stable")
    for records, sizes in zip(order.T, np.take_along_axis(lengths, order, axis=1).T, strict=True):
        rows[blocks, records] = first = (room >= sizes[:, None]).argmax(axis=1)
        room[blocks, first] -= sizes
    return rows


@dataclasses.dataclass(frozen=True)
class Plan:
    """How many rows each block makes, and the most sequences and predictions that any row holds."""

    rows: Array
    sequences: int
    predictions: int

    @classmethod
    def of(cls, indexes: Iterable[Index], capacity: int, predictions_of: Callable[[Index], Array]) -> "Plan":
        counts, sequences, predictions = [], 1, 1
        for index in indexes:
            # Records of no length fill up the last block. They fit into its first row, and are then left out.
            lengths = np.pad(index.lengths, (0, -len(index.lengths) % BLOCK_RECORDS)).reshape(-1, BLOCK_RECORDS)
            rows = assign_rows(lengths, capacity)
            counts.append(rows.max(axis=1) + 1)
            row_of = (rows + BLOCK_RECORDS * np.arange(len(rows))[:, None]).ravel()[: len(index.lengths)]
            sequences = max(sequences, int(np.bincount(row_of).max()))
            predictions = max(predictions, int(np.bincount(row_of, predictions_of(index)).max()))
        return cls(np.concatenate(counts), sequences, predictions)


def pack(examples: Features, plan: Plan) -> dict[str, Array]:
    """One block's examples, in the reader's form, as packed rows. `input_mask` numbers a row's sequences from 1."""
    real, used = examples["input_mask"] > 0, examples["masked_lm_weights"] > 0
    rows = assign_rows(real.sum(axis=1)[None], real.shape[1])[0]

    def starts(counts: Array) -> Array:
        """[n, 1]: how many things the earlier examples of the same row have."""
        order = np.argsort(rows, kind="stable")
        before, result = np.cumsum(counts[order]) - counts[order], np.empty_like(counts)
        result[order] = before - before[np.searchsorted(rows[order], rows[order])]
        return result[:, None]

    def side_by_side(kept: Array, width: int, **features: Array) -> dict[str, Array]:
        places = (rows[:, None] * width + starts(kept.sum(axis=1)) + np.cumsum(kept, axis=1) - 1)[kept]
        packed = {name: np.zeros((rows.max() + 1, width), values.dtype) for name, values in features.items()}
        for name, values in features.items():
            packed[name].ravel()[places] = values[kept]
        return packed

    offsets, numbers = starts(real.sum(axis=1)), starts(np.ones_like(rows)) + 1
    return {
        **side_by_side(
            real,
            real.shape[1],
            input_ids=examples["input_ids"],
            input_mask=real * numbers,
            segment_ids=examples["segment_ids"],
        ),
        **side_by_side(
            used,
            plan.predictions,
            masked_lm_positions=examples["masked_lm_positions"] + offsets,
            masked_lm_ids=examples["masked_lm_ids"],
            masked_lm_weights=examples["masked_lm_weights"],
        ),
        **side_by_side(
            np.ones((len(rows), 1), bool),
            plan.sequences,
            next_sentence_positions=offsets,
            next_sentence_labels=examples["next_sentence_labels"],
            next_sentence_weights=examples["next_sentence_weights"],
        ),
    }
