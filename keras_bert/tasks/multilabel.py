"""Any number of labels for a text or a pair of texts."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
from pydantic import Field

from keras_bert.readers import Columns, Examples, read_multilabel
from keras_bert.tasks import lists
from keras_bert.tasks.labelled import LabelledTask
from keras_bert.tasks.metrics import best_cut
from keras_bert.tasks.objective import Objective, Tensors
from keras_bert.tasks.sequence import SequenceTask
from keras_bert.tasks.task import Answer, Outcome, Row, Verdict
from keras_bert.text.tokenizer import Tokenizer


def _measure(batch: Tensors, outputs: Tensors) -> Tensors:
    losses = tf.nn.sigmoid_cross_entropy_with_logits(batch["labels"], outputs["logits"])
    return {"loss": tf.reduce_mean(losses * batch["label_weights"], axis=-1)}


class Multilabel(LabelledTask, SequenceTask):
    name = "multilabel"
    main_metric = "micro_f1"
    objective = Objective(_measure, {"loss": "weights"})
    label_field = "labels"

    threshold: float = Field(0.5, ge=0, le=1, description="A label applies if its score is above this.")
    tune_threshold: bool = Field(True, description="Unless a threshold is given, choose the best one on dev.")

    @classmethod
    def read(cls, path: str, columns: Columns) -> Examples:
        return read_multilabel(path, columns)

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return {"tune_threshold": False} if "threshold" in given else {}

    @staticmethod
    def balancing_weight(counts: collections.Counter[str], label: str, examples: int) -> float:
        """A label's examples count as much as all those without it."""
        return max(examples - counts[label], 1) / counts[label]

    def stratum(self, row: Row) -> str:
        return str(min(row["labels"], default=""))

    def _flags(self, rows: Sequence[Row]) -> np.ndarray:
        flags = np.zeros((len(rows), self.units), bool)
        owners = [index for index, row in enumerate(rows) for _ in row["labels"]]
        flags[owners, self.label_ids([label for row in rows for label in row["labels"]])] = True
        return flags

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        flags = self._flags(rows)
        return self.features_of(tokenizer, rows) | {
            "labels": flags.astype(np.float32),
            "label_weights": np.where(flags, self.loss_weights, np.float32(1)),
            "weights": np.ones(len(rows), np.float32),
        }

    def decode(
        self, tokenizer: Tokenizer, inputs: Tensors, features: Tensors, outputs: Tensors
    ) -> dict[str, tf.Tensor]:
        scores = tf.sigmoid(outputs["logits"])
        ranked, order = tf.math.top_k(scores, self.units)
        applies = ranked > self.threshold
        return {
            "labels": tf.where(applies, tf.gather(self.labels, order), ""),
            "labels_count": tf.reduce_sum(tf.cast(applies, tf.int32), axis=1),
            "scores": scores,
        }

    def present(self, row: Row, answer: Answer) -> Answer:
        return lists.fold(answer, "labels") | {"scores": dict(zip(self.labels, answer["scores"], strict=True))}

    def verdict(self, row: Row, answer: Answer) -> Verdict:
        expected, found = set(row["labels"]), set(answer["labels"])
        outcomes: list[Outcome] = [
            (label if label in expected else None, label if label in found else None)
            for label in sorted(expected | found)
        ]
        error = sum(abs((label in expected) - answer["scores"][label]) for label in expected ^ found)
        return Verdict(row["labels"], answer["labels"], error, outcomes)

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        expected, found = self._flags(rows), self._flags(answers)
        right, both = (expected & found).sum(axis=0), expected.sum(axis=0) + found.sum(axis=0)
        return {
            "micro_f1": float(2 * right.sum() / max(both.sum(), 1)),
            "macro_f1": float(np.mean(2 * right / np.maximum(both, 1))),
        }

    def calibrate(self, rows: Sequence[Row], answers: Sequence[Answer]) -> tuple[Self, Sequence[Answer]]:
        """One threshold for all labels: a small dev set has too few examples of a rare label to tune its own."""
        expected = self._flags(rows).ravel()
        if not self.tune_threshold or not expected.any():
            return self, answers
        scores = np.array([[answer["scores"][label] for label in self.labels] for answer in answers]).ravel()
        order = np.argsort(scores)
        right = expected.sum() - np.concatenate([[0], np.cumsum(expected[order])])
        f1 = 2 * right / (expected.sum() + np.arange(len(scores), -1, -1))
        threshold = min(max(best_cut(scores[order], f1, margin=1e-3), 0.0), 1.0)

        def chosen(scores: dict[str, float]) -> list[str]:
            return sorted((label for label in scores if scores[label] > threshold), key=lambda label: -scores[label])

        tuned = self.model_copy(update={"threshold": threshold})
        return tuned, [answer | {"labels": chosen(answer["scores"])} for answer in answers]
