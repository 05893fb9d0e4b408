"""A stored model in memory, whatever format it came from."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)

ENCODER_LAYERS = ("token_embedding/", "input_embedding/", "relative_bias/", "block_", "final_norm/")


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


@dataclass(frozen=True)
class Checkpoint:
    """`weights` go by our names. `task` holds the `name` and the options of the task that the head serves, if any."""

    config: BertConfig
    vocabulary: Vocabulary
    weights: Mapping[str, np.ndarray] = field(repr=False)
    task: Mapping[str, Any] | None = None
    source: str = ""
    untrained: frozenset[str] = frozenset()
    """The weights that are only a task's first guess."""
    other_tasks: tuple[Mapping[str, Any], ...] = ()
    """The tasks that the head may have been trained for in place of `task`, where its files do not tell."""
    revision: str | None = None
    """The commit of a model from the Hugging Face Hub."""
    provenance: Mapping[str, Any] | None = None
    """How this package made it."""

    def serving(self, name: str | None) -> "Checkpoint":
        """This model under the task of that name, if it is one of the `other_tasks`."""
        return next((replace(self, task=task) for task in self.other_tasks if task["name"] == name), self)

    def weight(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in self.weights:
            raise self._lacks([name])
        if self.weights[name].shape != shape:
            raise InputError(
                f"{name} has the shape {self.weights[name].shape}, but the config asks for {shape}. "
                "Keep the model's own sizes.",
                path=self.source or None,
            )
        return self.weights[name]

    def _lacks(self, names: Iterable[str]) -> InputError:
        message = f"this model has no weights for {listed(names)}. Use a model that was trained for this job."
        return InputError(message, path=self.source or None)

    def restore(self, model: "keras.Model", *, complete: bool = False) -> None:
        """Copy the weights into a model, and report each that is missing or unused.

        The encoder's own must all be there. A head may be new, unless the model has to be `complete`.
        """
        from keras_bert.models.weights import named_weights

        variables = named_weights(model)
        missing = [name for name in variables if name not in self.weights]
        if needed := [name for name in missing if complete or name.startswith(ENCODER_LAYERS)]:
            raise self._lacks(needed)
        for name, variable in variables.items():
            if name in self.weights:
                variable.assign(np.asarray(self.weight(name, tuple(variable.shape)), variable.dtype))
        if missing:
            logger.info("New weights, not in %s: %s", self.source, listed(missing))
        # A model lacks the token table only when another runtime computes its encoder, and that runtime uses it.
        if unused := self.weights.keys() - variables.keys() - {"token_embedding/table"}:
            logger.info("Unused weights of %s: %s", self.source, listed(unused))
