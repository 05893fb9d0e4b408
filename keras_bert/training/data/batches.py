"""Fine-tuning batches, in an order that depends on the seed and step alone, and their bucketing into a few shapes."""

import abc
import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_bert.records.reader import with_feed_options
from keras_bert.runtime.devices import Worker
from keras_bert.tasks.shared.sparse import Arrays, blocks, token_counts
from keras_bert.training.data.stored_arrays import StoredArray
from keras_bert.training.engine.step import BatchFacts

_MOST_BUCKETS = 5
_RARE, _FAR_WIDER = 0.01, 4
"""If at most this share of the entries is so many times wider than the rest, their batches are taken in pieces."""
_TINY_SHAPE_COST, _TINY_WIDTH = 150_000, 128


def cost_of_a_row(width: int, hidden_size: int) -> float:
    """In tokens without attention, whose share of the time on a CPU grows with the width of the row."""
    return width * (1 + width / (3 * hidden_size))


def cost_of_a_shape(hidden_size: int) -> float:
    """About how many padding tokens a CPU trains on in the time that it compiles one more shape in.

    Depth makes both dearer alike. The device does not count, so that a run keeps its batches when it moves.
    """
    return _TINY_SHAPE_COST * (_TINY_WIDTH / hidden_size) ** 2


def bucket_widths(lengths: np.ndarray, passes: int, shape_cost: float, most: int = _MOST_BUCKETS) -> list[int]:
    """The widths that cost least in padding and compilation together, by dynamic programming."""
    widths = np.unique(np.minimum(-(-lengths // 8) * 8, lengths.max())).tolist()
    covered = np.searchsorted(np.sort(lengths), widths, side="right").tolist()
    # best[i]: the cheapest way to hold every length up to widths[i], with that as the widest bucket.
    best = [(float(count * width * passes), [width]) for count, width in zip(covered, widths, strict=True)]
    for _ in range(most - 1):
        for last in reversed(range(len(widths))):
            for before in range(last):
                added = (covered[last] - covered[before]) * widths[last] * passes + shape_cost
                best[last] = min(best[last], (best[before][0] + added, [*best[before][1], widths[last]]))
    return list(best[-1][1])


class EpochBatches(abc.ABC):
    """Every epoch has each entry of `arrays` once.

    Attributes:
        rows: The first axis of a global batch.
        widths: A batch's token arrays are cut to the first of these that holds them.
        cost: About how long a CPU takes for all batches, in the unit of `cost_of_a_row`.
    """

    cost: float
    widths: list[int]

    def __init__(self, arrays: Arrays, *, batch_size: int, epochs: int, seed: int) -> None:
        self._arrays, self.rows, self._epochs, self._seed = arrays, batch_size, epochs, seed
        self._lengths = token_counts(arrays["input_mask"])
        self._token_fields: Sequence[str] = ()
        self.steps_per_epoch = -(-len(self._lengths) // batch_size)
        self.steps = epochs * self.steps_per_epoch

    @property
    def known(self) -> BatchFacts:
        present = {0}  # It fills short batches.
        for ids in blocks(self._arrays["input_ids"]):
            present.update(ids[ids > 0].tolist())
        usual = self.widths[np.searchsorted(self.widths, np.quantile(self._lengths, 1 - _RARE, method="lower"))]
        times = self.widths[-1] // usual
        pieces = 2 ** (times.bit_length() - 1) if times >= _FAR_WIDER else 1
        return BatchFacts(np.array(sorted(present)), len(self.widths) > 1, usual, pieces)

    @abc.abstractmethod
    def _entries(self, epoch: int) -> np.ndarray:
        """The entries of each batch of an epoch, [steps, batch_size]. -1 is a row of zeros."""

    def _random(self, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, epoch])

    @functools.cached_property
    def _plan(self) -> np.ndarray:
        return np.concatenate([self._entries(epoch).astype(np.int32) for epoch in range(self._epochs)])

    @functools.cached_property
    def _stored(self) -> dict[str, StoredArray]:
        stored = {}
        for name in list(self._arrays):
            stored[name] = StoredArray(self._arrays[name])
            if isinstance(self._arrays, dict):  # So that the caller's arrays, too, take no second copy of the memory.
                self._arrays[name] = stored[name].array
        return stored

    def dataset(self, step: int, worker: Worker) -> tf.data.Dataset:
        """One worker's rows of each batch from `step` on. The graph holds the arrays and the plan, and no Python."""
        plan, stored, share = self._plan[step:], self._stored, self.rows // worker[1]
        longest = np.where(plan < 0, 0, self._lengths[plan]).max(axis=1)
        widths = np.array(self.widths, np.int32)[np.searchsorted(self.widths, longest)]

        @tf.autograph.experimental.do_not_convert
        def batch(entries: tf.Tensor, width: tf.Tensor) -> dict[str, tf.Tensor]:
            cut = dict.fromkeys(self._token_fields, width if len(self.widths) > 1 else self.widths[0])
            return {name: values.take(entries, cut.get(name)) for name, values in stored.items()}

        steps = tf.data.Dataset.from_tensor_slices((plan[:, worker[0] * share :][:, :share], widths))
        return with_feed_options(steps.map(batch))


class BucketedBatches(EpochBatches):
    """Entries of similar length. What is left over in a bucket moves up, so only one batch is ever not full."""

    def __init__(
        self,
        arrays: Arrays,
        token_fields: Sequence[str],
        hidden_size: int,
        *,
        batch_size: int,
        epochs: int,
        seed: int,
        one_shape: bool = False,
    ) -> None:
        super().__init__(arrays, batch_size=batch_size, epochs=epochs, seed=seed)
        passes, shape_cost = epochs * int(np.prod(arrays["input_mask"].shape[1:-1])), cost_of_a_shape(hidden_size)
        self.widths = bucket_widths(self._lengths, passes, shape_cost, 1 if one_shape else _MOST_BUCKETS)
        self._buckets, self._token_fields = np.searchsorted(self.widths, self._lengths), token_fields
        row_costs = np.array([cost_of_a_row(width, hidden_size) for width in self.widths])
        self.cost = passes * row_costs[self._buckets].sum() + shape_cost * (len(self.widths) - 1)

    def _entries(self, epoch: int) -> np.ndarray:
        random = self._random(epoch)
        order = random.permutation(len(self._buckets))
        order = order[np.argsort(self._buckets[order], kind="stable")]
        batches = np.pad(order, (0, -len(order) % self.rows), constant_values=-1).reshape(-1, self.rows)
        return batches[random.permutation(self.steps_per_epoch)]
