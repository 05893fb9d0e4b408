"""What the tasks share that choose among labels."""

import collections
import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf
from pydantic import Field, model_validator

from keras_bert.readers import Examples, match_labels, training_labels
from keras_bert.tasks.contract.distillation import Distillable, softmax_divergence
from keras_bert.tasks.contract.optional import Smoothable
from keras_bert.tasks.contract.recipe import Circumstances
from keras_bert.tasks.objective import CLASSIFICATION, Objective, Tensors, classification
from keras_bert.tasks.shared.confidence import Abstaining, confidence_scores, is_out_of_scope, log_scores
from keras_bert.tasks.shared.metrics import label_scores
from keras_bert.tasks.shared.out_of_scope import conform_in_scope
from keras_bert.tasks.task import Answer, Predicting, Row, Task, Verdict
from keras_bert.text.tokenizer import Tokenizer

FEW = 16
"""Up to this many examples of the average class are few."""
_NARROW = 256
"""A model up to this wide brings little along for telling many classes apart, and has to move further."""
_MANY_CLASSES = 8
_HEAD_FACTOR, _HEAD_MOST = 10, 6e-3
_STEPS_NARROW, _STEPS_WIDE = 250, 150
"""Times the root of the number of classes."""


def as_words(label: str) -> str:
    """`card_arrival` and `cardArrival` with a space."""
    return re.sub(r"[\s_./-]+|(?<=[a-z])(?=[A-Z])", " ", label)


@functools.lru_cache(maxsize=4)
def _numbered(labels: tuple[str, ...]) -> dict[str, int]:
    return {label: number for number, label in enumerate(labels)}


class LabelledTask(Task, Distillable):
    teachers_options = ("labels",)
    label_field: ClassVar[str] = "label"
    """The field of an example that holds its label, or its list of labels."""

    labels: tuple[str, ...] = Field(
        min_length=1, description="The classes, in the order of the scores. The training file decides."
    )
    class_weights: bool = Field(False, description="Weigh examples so that every class counts the same in the loss.")
    label_weights: tuple[float, ...] | None = Field(None, description="Class weights of your own, in that order.")

    @model_validator(mode="after")
    def _one_weight_a_label(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("labels must all differ")
        if self.label_weights and (len(self.label_weights) != len(self.labels) or min(self.label_weights) < 0):
            raise ValueError(f"label_weights needs a number of 0 or more for each of the {len(self.labels)} labels")
        return self

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        return super().infer(examples) | {"labels": training_labels(examples, cls.label_field)}

    @classmethod
    def inherit(cls, stored: Mapping[str, Any], inferred: Mapping[str, Any]) -> dict[str, Any]:
        """The same labels in the stored order let the trained head stay."""
        return {"labels": stored["labels"]} if set(stored["labels"]) == set(inferred["labels"]) else {}

    def weighed(self, rows: Sequence[Row]) -> Self:
        if self.label_weights:
            return self.model_copy(update={"class_weights": True})
        if not self.class_weights:
            return self
        values = (row[self.label_field] for row in rows)
        counts = collections.Counter(one for value in values for one in ([value] if isinstance(value, str) else value))
        weights = (self.balancing_weight(counts, label, len(rows)) if counts[label] else 1.0 for label in self.labels)
        return self.model_copy(update={"label_weights": tuple(weights)})

    @staticmethod
    def balancing_weight(counts: collections.Counter[str], label: str, examples: int) -> float:
        return counts.total() / (len(counts) * counts[label])

    def conform(self, examples: Examples) -> Examples:
        return match_labels(super().conform(examples), self.labels, self.label_field)

    def has_new_head(self, run: Circumstances) -> bool:
        """Whether a head for single texts starts from nothing, on an encoder that is trained and trains on."""
        return bool(run.start.weights) and not (run.keeps_head or self.frozen or "text_pair" in self.inputs)

    def recipe(self, run: Circumstances) -> dict[str, Any]:
        """A new head with many outputs has far to go, and a rate that suits the encoder does not get it there."""
        chosen, is_narrow = super().recipe(run), run.start.config.hidden_size <= _NARROW
        if not self.has_new_head(run):
            return chosen
        if not (run.settings["learning_rate"] or run.settings["sweep_rates"]):  # A given rate is that of every weight.
            rate = run.rate * (2 if is_narrow and self.units >= _MANY_CLASSES else 1)
            chosen |= {"learning_rate": rate, "new_learning_rate": float(f"{min(_HEAD_FACTOR * rate, _HEAD_MOST):g}")}
        if run.count > FEW * self.units:
            steps = round((_STEPS_NARROW if is_narrow else _STEPS_WIDE) * math.sqrt(self.units))
            chosen["min_steps"] = max(steps, run.settings["min_steps"])
        return chosen

    @property
    def units(self) -> int:
        return len(self.labels)

    @property
    def loss_weights(self) -> np.ndarray:
        """The weight of each label in the loss."""
        return np.array(self.label_weights if self.class_weights and self.label_weights else [1] * self.units, "f4")

    def label_ids(self, labels: Sequence[str]) -> np.ndarray:
        index = _numbered(self.labels)
        return np.array([index[label] for label in labels], np.int32)


class SingleLabelTask(LabelledTask, Abstaining, Smoothable):
    """Each example has exactly one label, chosen by a softmax over `logits`."""

    objective = CLASSIFICATION
    score_field = "score"

    @model_validator(mode="after")
    def _out_of_scope_is_no_class(self) -> Self:
        if self.out_of_scope_label in self.labels:
            raise ValueError(f"out_of_scope_label is '{self.out_of_scope_label}', which is a class here. Drop it")
        return self

    def conform(self, examples: Examples) -> Examples:
        return conform_in_scope(examples, super().conform, self.out_of_scope_label, self.labels)

    def stratum(self, row: Row) -> str:
        return str(row["label"])

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        labels = self.label_ids([row["label"] for row in rows])
        return self.features_of(tokenizer, rows) | {"labels": labels, "weights": self.loss_weights[labels]}

    def smoothed(self, share: float) -> Objective:
        return classification(share)

    def divergence(self, batch: Tensors, logits: tf.Tensor, temperature: float) -> tf.Tensor:
        return softmax_divergence(logits, batch["teacher_logits"], temperature)

    def placeholder(self, row: Row) -> Row:
        return {"label": self.labels[0]}

    def decode(
        self, tokenizer: Tokenizer, inputs: Tensors, features: Tensors, outputs: Tensors
    ) -> dict[str, tf.Tensor]:
        scores = tf.nn.softmax(outputs["logits"])
        label = tf.gather(self.labels, tf.argmax(scores, axis=-1))
        answer = {"label": label, "score": tf.reduce_max(scores, axis=-1), "scores": scores}
        if self.abstain_below is None:
            return answer
        abstained = answer["score"] < self.abstain_below
        return answer | {"label": tf.where(abstained, "", label), "abstained": abstained}

    def present(self, row: Row, answer: Answer) -> Answer:
        return answer | {"scores": dict(zip(self.labels, answer["scores"], strict=True))}

    def examine(self, predictor: Predicting, rows: Sequence[Row], description: str) -> list[Answer]:
        """Of the scores, which may be thousands for each row, only that of the expected label is kept.

        The `label` is the best one, even where the model abstains.
        """
        index = _numbered(self.labels)

        def kept(row: Row, answer: Answer) -> Answer:
            scores = {} if is_out_of_scope(row) else {row["label"]: answer["scores"][index[row["label"]]]}
            return answer | {"label": answer["label"] or self.labels[np.argmax(answer["scores"])], "scores": scores}

        return predictor.collect(rows, kept, description)

    def verdict(self, row: Row, answer: Answer) -> Verdict:
        expected, found = row["label"], answer["label"]
        if is_out_of_scope(row):
            return Verdict("(out of scope)", found, 0 if answer.get("abstained") else answer["score"])
        return Verdict(expected, found, 0 if expected == found else 1 - answer["scores"][expected], [(expected, found)])

    def decisions(self, row: Row, outputs: Answer) -> tuple[np.ndarray, np.ndarray]:
        return log_scores(outputs["scores"])[None], self.label_ids([row["label"]])

    def best_guess(self, row: Row, answer: Answer) -> tuple[float, bool]:
        return answer["score"], answer["label"] == row["label"]

    def label_scores(self, expected: Sequence[str], found: Sequence[str]) -> dict[str, float]:
        return label_scores(expected, found)

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        """The scores of the labels are those of the rows in scope, as if the model never abstained."""
        pairs = [
            (row["label"], one["label"]) for row, one in zip(rows, answers, strict=True) if not is_out_of_scope(row)
        ]
        scores = self.label_scores(*zip(*pairs, strict=True)) if pairs else {}
        return scores | confidence_scores(self.confidences(rows, answers), self.abstain_below)
