"""Keeping the epoch that scores best on the development examples."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from keras_bert.models.weights import named_weights
from keras_bert.tasks.predictor import Predictor
from keras_bert.tasks.task import Row, Task
from keras_bert.training.board import Board
from keras_bert.training.trainer import Logs

logger = logging.getLogger(__name__)


class BestEpoch:
    """Validation during fine-tuning. It scores the answers that `predict` would give."""

    def __init__(self, predictor: Predictor, rows: Sequence[Row], every: int, patience: int | None) -> None:
        self.every = every
        self.memory: dict[str, np.ndarray] = {}
        self._predictor, self._rows, self._patience = predictor, rows, patience
        self._trained = {name: weight for name, weight in named_weights(predictor.model).items() if weight.trainable}
        self._best_outcome: tuple[Task, Logs] | None = None
        self._step = 0

    def _outcome(self) -> tuple[Task, Logs]:
        found = self._predictor.task.examine(self._predictor, self._rows, "Evaluating")
        task, answers = self._predictor.task.calibrate(self._rows, found)
        return task, task.score(self._rows, answers)

    def score(self, step: int, board: Board) -> Logs:
        self._step = step
        if not self._rows:
            return {}
        task, scores = self._outcome()
        score = task.merit(scores) if math.isfinite(task.merit(scores)) else -math.inf
        # Of equal scores the later epoch wins, having trained longer, but it does not renew the patience.
        if not self.memory or score >= self.memory["score"]:
            improved = np.array(step) if not self.memory or score > self.memory["score"] else self.memory["improved"]
            weights = {f"weights/{name}": weight.numpy() for name, weight in self._trained.items()}
            self.memory = {"score": np.array(score), "step": np.array(step), "improved": improved, **weights}
            self._best_outcome = task, scores
        return scores

    def wants_to_stop(self) -> bool:
        if not (self._patience and self.memory) or self._step - self.memory["improved"] < self._patience * self.every:
            return False
        logger.info("Stopping early: no better score for %d epoch(s).", self._patience)
        return True

    def restore_best(self) -> tuple[Task, Logs, int]:
        """Put the best weights back. Returns the task with its thresholds tuned, the scores and the epoch."""
        if not self.memory:
            return self._predictor.task, {}, self._step // self.every
        for name, weight in self._trained.items():
            weight.assign(self.memory[f"weights/{name}"])
        return *(self._best_outcome or self._outcome()), int(self.memory["step"]) // self.every
