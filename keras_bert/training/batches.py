"""Fine-tuning batches: bucketed by length into a few shapes, in an order that depends on the seed and step alone."""

import functools
import logging
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from keras_bert.errors import InputError
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer
from keras_bert.training.devices import Worker
from keras_bert.training.step import Foreknowledge

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2048
_MOST_BUCKETS = 5
_TINY_SHAPE_COST, _TINY_WIDTH = 150_000, 128


def lay(target: np.ndarray, source: np.ndarray) -> None:
    """Copy what the two have in common. Whatever else either holds is padding."""
    common = tuple(slice(min(sizes)) for sizes in zip(target.shape, source.shape, strict=True))
    target[common] = source[common]


def joined(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The parts of each array one after another, padded with zeros to the widest."""
    arrays = {}
    for name, first in parts[0].items():
        shapes = np.array([part[name].shape for part in parts])
        arrays[name] = np.zeros((shapes[:, 0].sum(), *shapes.max(axis=0)[1:]), first.dtype)
        for target, part in zip(np.split(arrays[name], np.cumsum(shapes[:-1, 0])), parts, strict=True):
            lay(target, part[name])
    return arrays


def training_arrays(task: Task, tokenizer: Tokenizer, rows: Sequence[Row]) -> tuple[dict[str, np.ndarray], int]:
    """The arrays of all examples, and how many were truncated."""
    starts = range(0, len(rows), _ROWS_AT_ONCE)
    parts = [task.training_arrays(tokenizer, rows[start : start + _ROWS_AT_ONCE]) for start in starts]
    if not any(len(part["input_ids"]) for part in parts):
        raise InputError("no example is left to train on. Check the training file, or raise --max-seq-length.")
    truncated = sum(int(np.sum(part.pop("truncated", 0))) for part in parts)
    if truncated:
        lengths = " and ".join(f"{name} {getattr(task, name)}" for name in task.length_options)
        logger.warning(
            "%s of %s training examples were cut to fit %s. Allow more tokens to keep more of them.",
            *(f"{truncated:,}", f"{len(rows):,}", lengths),
        )
    arrays = joined(parts)
    task.review(arrays, tokenizer.vocabulary)
    return task.packed(arrays), truncated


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


class BucketedBatches:
    """Every epoch has each entry once. What is left over in a bucket moves up, so only one batch is ever not full."""

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        token_fields: Sequence[str],
        *,
        batch_size: int,
        epochs: int,
        seed: int,
        one_shape: bool = False,
        shape_cost: float = _TINY_SHAPE_COST,
    ) -> None:
        self._arrays, self._token_fields, self._batch_size, self._seed = arrays, token_fields, batch_size, seed
        mask = arrays["input_mask"]
        lengths = np.count_nonzero(mask, axis=-1).reshape(len(mask), -1).max(axis=1)
        passes = epochs * int(np.prod(mask.shape[1:-1]))
        self.widths = bucket_widths(lengths, passes, shape_cost, 1 if one_shape else _MOST_BUCKETS)
        self._buckets = np.searchsorted(self.widths, lengths)
        self.steps_per_epoch = -(-len(mask) // batch_size)
        self.steps = epochs * self.steps_per_epoch
        token_ids = np.union1d(np.unique(arrays["input_ids"]), [0])  # 0 fills short batches.
        self.known = Foreknowledge(token_ids, several_shapes=len(self.widths) > 1)

    def _epoch(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self._seed, epoch])
        order = random.permutation(len(self._buckets))
        order = order[np.argsort(self._buckets[order], kind="stable")]
        return [
            order[index * self._batch_size :][: self._batch_size] for index in random.permutation(self.steps_per_epoch)
        ]

    def _share(self, entries: np.ndarray, worker: Worker) -> list[np.ndarray]:
        """One worker's rows of each array. Rows of zeros fill up the one short batch."""
        share = self._batch_size // worker[1]
        width, own = self.widths[self._buckets[entries].max()], entries[worker[0] * share :][:share]
        batch = []
        for name, values in self._arrays.items():
            chosen = values[own, ..., :width] if name in self._token_fields else values[own]
            batch.append(np.zeros((share, *chosen.shape[1:]), chosen.dtype))
            batch[-1][: len(own)] = chosen
        return batch

    def dataset(self, step: int, worker: Worker) -> tf.data.Dataset:
        """One worker's rows of each batch from `step` on, without end."""
        share, width = self._batch_size // worker[1], self.widths[0] if len(self.widths) == 1 else None
        order = functools.lru_cache(1)(self._epoch)

        def assemble(step: np.ndarray) -> list[np.ndarray]:
            epoch, index = divmod(int(step), self.steps_per_epoch)
            return self._share(order(epoch)[index], worker)

        def fetch(step: tf.Tensor) -> dict[str, tf.Tensor]:
            parts = tf.numpy_function(assemble, [step], [tf.as_dtype(one.dtype) for one in self._arrays.values()])
            for part, (name, values) in zip(parts, self._arrays.items(), strict=True):
                axes = (*values.shape[1:-1], width) if name in self._token_fields else values.shape[1:]
                part.set_shape((share, *axes))
            return dict(zip(self._arrays, parts, strict=True))

        # Not `from_generator`: its iterator calls Python as it is destroyed, when the callback may be gone already.
        return tf.data.Dataset.range(step, np.iinfo(np.int64).max // 2).map(fetch).prefetch(4)
