"""What the tasks share that give one answer for a text or a pair of texts."""

import abc
from typing import Any

import keras
from pydantic import Field

from keras_bert.errors import InputError
from keras_bert.models.stack import SUMMARY_POSITIONS, TOKEN_INPUTS, EncoderStack, integer_inputs
from keras_bert.readers import Examples
from keras_bert.tasks.task import Task


def _has_pairs(examples: Examples) -> bool:
    return any("text_pair" in row for row in examples.rows)


class SequenceTask(Task):
    """A linear layer on the pooled [CLS] vector gives `logits` [batch, units]."""

    pair: bool = Field(False, description="Whether every input has a `text_pair`. The training file decides.")

    @property
    @abc.abstractmethod
    def units(self) -> int:
        """Scores for each example."""

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        return {"pair": _has_pairs(examples)}

    def conform(self, examples: Examples) -> Examples:
        if self.pair and not _has_pairs(examples):
            raise InputError(
                "this model reads pairs of texts, and this file has one text a row. "
                "Name the second column with --text-pair-column.",
                path=examples.path,
            )
        return examples

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("text", "text_pair") if self.pair else ("text",)

    @property
    def optional_inputs(self) -> tuple[str, ...]:
        return () if self.pair else ("text_pair",)

    def build(self, stack: EncoderStack, packed: bool = False) -> keras.Model:
        """For `packed` rows the logits are [batch, sequences, units]."""
        inputs = integer_inputs(*TOKEN_INPUTS, *([SUMMARY_POSITIONS] if packed else []))
        return keras.Model(inputs, {"logits": stack.linear_head(stack.pool(inputs), self.units)}, name=self.name)
