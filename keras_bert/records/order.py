"""Which stored row stands at each place of each batch. It is arithmetic, so any step can be reached at once.

Place `step * batch_size + row` belongs to pass `place // rows`. Each pass shuffles the blocks, and cuts their sequence
into one stretch for each lane. A lane is a row of the batch, or a few neighbouring rows of a large one, and works
through its stretch from step to step. So a batch mixes as many blocks as it has lanes, and a worker, which owns some
of the lanes, reads only their stretches.
"""

import functools
from typing import NamedTuple

import numpy as np

from keras_bert.records.draws import draw, permutation
from keras_bert.records.schema import Array

MAX_LANES = 128
"""Each lane keeps one block in memory."""

FILLER = -1


class Places(NamedTuple):
    """For each place: its pass, its block (or `FILLER`), and its row in that block."""

    passes: Array
    blocks: Array
    rows: Array


def _within(ends: Array, positions: Array) -> tuple[Array, Array]:
    """The block and the row that positions fall on, given where each block ends."""
    blocks = np.searchsorted(ends, positions, side="right")
    return blocks, positions - np.where(blocks > 0, ends[blocks - 1], 0)


class StoredOrder:
    """The first `total` rows as they are stored, and then filler."""

    def __init__(self, block_rows: Array, total: int) -> None:
        self._ends, self._total = np.cumsum(block_rows), total

    def __call__(self, places: Array) -> Places:
        blocks, rows = _within(self._ends, places)
        return Places(np.zeros_like(places), np.where(places < self._total, blocks, FILLER), rows)


class ShuffledOrder:
    """Endless passes, each with every row once."""

    def __init__(self, block_rows: Array, batch_size: int, seed: Array) -> None:
        self._total, self._batch_size = int(block_rows.sum()), batch_size
        self._lane_width = -(-batch_size // MAX_LANES)

        @functools.lru_cache(maxsize=2)
        def shuffled_blocks(pass_: int) -> tuple[Array, Array]:
            order = permutation(len(block_rows), draw(seed, pass_))
            return order, np.cumsum(block_rows[order])

        self._shuffled_blocks = shuffled_blocks

    def __call__(self, places: Array) -> Places:
        passes = places // self._total
        start, end = passes * self._total, (passes + 1) * self._total
        low = places % self._batch_size // self._lane_width * self._lane_width
        high = np.minimum(low + self._lane_width, self._batch_size)
        in_lower_lanes = self._count(start, end, low)
        earlier_in_lane = self._count(start, places, high) - self._count(start, places, low)
        positions = in_lower_lanes + earlier_in_lane

        blocks, rows = np.empty_like(places), np.empty_like(places)
        for pass_ in np.unique(passes).tolist():
            order, ends = self._shuffled_blocks(pass_)
            here = passes == pass_
            ranks, rows[here] = _within(ends, positions[here])
            blocks[here] = order[ranks]
        return Places(passes, blocks, rows)

    def _count(self, start: Array, end: Array, row: Array) -> Array:
        """How many of the places from `start` up to `end` lie in the rows of the batch before `row`."""
        (first_step, first_row), (last_step, last_row) = divmod(start, self._batch_size), divmod(end, self._batch_size)
        count: Array = (last_step - first_step) * row + np.minimum(last_row, row) - np.minimum(first_row, row)
        return count
