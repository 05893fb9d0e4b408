"""Adam for one NumPy matrix. The probes' gradients are a few lines each, and need no graph."""

import numpy as np

_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.99


class Adam:
    """Changes `weights` in place, at a rate that falls to zero over `steps`."""

    def __init__(self, weights: np.ndarray, rate: float, steps: int, weight_decay: float = 0.0) -> None:
        self._weights, self._rate, self._steps, self._weight_decay = weights, rate, steps, weight_decay
        self._first, self._second = np.zeros_like(weights), np.zeros_like(weights)
        self._done = 0

    def step(self, gradient: np.ndarray) -> None:
        rate = self._rate * (1 - self._done / self._steps)
        self._done += 1
        self._first += (1 - _FIRST_DECAY) * (gradient - self._first)
        self._second += (1 - _SECOND_DECAY) * (gradient * gradient - self._second)
        correction = (1 - _SECOND_DECAY**self._done) ** 0.5 / (1 - _FIRST_DECAY**self._done)
        self._weights *= 1 - rate * self._weight_decay
        self._weights -= rate * correction * self._first / (np.sqrt(self._second) + 1e-10)
