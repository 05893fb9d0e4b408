"""One label for a text or a pair of texts."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from pydantic import Field

from keras_bert.errors import InputError
from keras_bert.readers import Columns, Examples, match_labels, read_classification
from keras_bert.tasks.objective import CLASSIFICATION, Tensors
from keras_bert.tasks.sequence import SequenceTask
from keras_bert.tasks.task import Answer, Row
from keras_bert.text.tokenizer import Tokenizer


class Classify(SequenceTask):
    name = "classify"
    main_metric = "accuracy"
    objective = CLASSIFICATION

    labels: tuple[str, ...] = Field(description="The classes, in the order of the scores. The training file decides.")
    class_weights: bool = Field(False, description="Weigh examples so that every class counts the same in the loss.")
    label_weights: tuple[float, ...] | None = Field(None, description="With `class_weights`: the weight of each class.")

    @classmethod
    def read(cls, path: str, columns: Columns) -> Examples:
        return read_classification(path, columns)

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        counts = collections.Counter(row["label"] for row in examples.rows)
        if len(counts) < 2:
            raise InputError(
                f"every example has the label '{examples.rows[0]['label']}'. "
                "Add examples of another class, or name the right column with --label-column.",
                path=examples.path,
                line=examples.lines[0],
            )
        labels = sorted(counts)
        balanced = [len(examples.rows) / (len(labels) * counts[label]) for label in labels]
        return super().infer(examples) | {"labels": labels, "label_weights": balanced}

    def conform(self, examples: Examples) -> Examples:
        return match_labels(super().conform(examples), self.labels, "label")

    def stratum(self, row: Row) -> str:
        return str(row["label"])

    @property
    def units(self) -> int:
        return len(self.labels)

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        index = {label: number for number, label in enumerate(self.labels)}
        labels = np.array([index[row["label"]] for row in rows], np.int32)
        weights = self.label_weights if self.class_weights and self.label_weights else np.ones(self.units)
        return self.features_of(tokenizer, rows) | {"labels": labels, "weights": np.float32(weights)[labels]}

    def decode(
        self, tokenizer: Tokenizer, inputs: Tensors, features: Tensors, outputs: Tensors
    ) -> dict[str, tf.Tensor]:
        scores = tf.nn.softmax(outputs["logits"])
        label = tf.gather(self.labels, tf.argmax(scores, axis=-1))
        return {"label": label, "score": tf.reduce_max(scores, axis=-1), "scores": scores}

    def present(self, row: Row, answer: Answer) -> Answer:
        return answer | {"scores": dict(zip(self.labels, answer["scores"], strict=True))}

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        from sklearn import metrics

        gold, found = [row["label"] for row in rows], [answer["label"] for answer in answers]
        return {
            "accuracy": float(metrics.accuracy_score(gold, found)),
            "macro_f1": float(metrics.f1_score(gold, found, average="macro", zero_division=0)),
            "mcc": float(metrics.matthews_corrcoef(gold, found)) if len({*gold, *found}) > 1 else 0.0,
        }
