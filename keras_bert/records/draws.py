"""Random numbers as a pure function of a seed and a counter.

A row's draws then depend neither on the batch that it is in, nor on the worker, nor on NumPy's release.
"""

import numpy as np
from numpy.typing import ArrayLike

from keras_bert.records.schema import Array


def _unsigned(values: ArrayLike) -> Array:
    # At least one dimension: NumPy warns when a scalar wraps around, and not when an array does.
    return np.atleast_1d(values % 2**64 if isinstance(values, int) else values).astype(np.uint64, copy=False)


def draw(seed: ArrayLike, *counters: ArrayLike) -> Array:
    """Uniform uint64s from integers that broadcast together (SplitMix64). A result can be the seed of further draws."""
    state = _unsigned(seed)
    for counter in counters:
        state = state + (_unsigned(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(30)
        state *= np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(27)
        state *= np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def permutation(size: int, seed: ArrayLike) -> Array:
    return np.argsort(draw(seed, np.arange(size)))
