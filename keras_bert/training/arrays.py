"""The examples of a task, as the arrays that batches are drawn from."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from keras_bert.errors import InputError
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2048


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
