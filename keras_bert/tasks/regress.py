"""One number for a text or a pair of texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from pydantic import Field

from keras_bert.readers import Columns, Examples, read_regression
from keras_bert.tasks.metrics import correlations
from keras_bert.tasks.objective import Objective, Tensors
from keras_bert.tasks.sequence import SequenceTask
from keras_bert.tasks.task import Answer, Row, Verdict
from keras_bert.text.tokenizer import Tokenizer


def _measure(batch: Tensors, outputs: Tensors) -> Tensors:
    return {"loss": tf.square(outputs["logits"][:, 0] - batch["values"])}


class Regress(SequenceTask):
    """The head learns standardised values, so prices in the thousands train as well as scores from 0 to 1."""

    name = "regress"
    main_metric = "spearman"
    objective = Objective(_measure, {"loss": "weights"})

    offset: float = Field(0.0, description="The value is `offset + scale * logit`. The training values' mean.")
    scale: float = Field(1.0, gt=0, description="The training values' standard deviation.")

    @classmethod
    def read(cls, path: str, columns: Columns) -> Examples:
        return read_regression(path, columns)

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        values = np.array([row["value"] for row in examples.rows])
        if not np.ptp(values):
            raise examples.error(0, f"every row has the value {values[0]:g}. Name another column with --label-column.")
        return super().infer(examples) | {"offset": float(values.mean()), "scale": float(values.std())}

    @property
    def units(self) -> int:
        return 1

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        values = np.array([(row["value"] - self.offset) / self.scale for row in rows], np.float32)
        return self.features_of(tokenizer, rows) | {"values": values, "weights": np.ones_like(values)}

    def decode(
        self, tokenizer: Tokenizer, inputs: Tensors, features: Tensors, outputs: Tensors
    ) -> dict[str, tf.Tensor]:
        return {"value": self.offset + self.scale * outputs["logits"][:, 0]}

    def verdict(self, row: Row, answer: Answer) -> Verdict:
        return Verdict(row["value"], answer["value"], abs(row["value"] - answer["value"]))

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        expected, found = [row["value"] for row in rows], [answer["value"] for answer in answers]
        return correlations(expected, found) | {"rmse": float(np.sqrt(np.mean(np.subtract(expected, found) ** 2)))}
