"""Hands the encoder of any task's model to another runtime. The task's head stays a Keras model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_bert.checkpoints.checkpoint import ENCODER_LAYERS, Checkpoint
from keras_bert.errors import InputError
from keras_bert.layers.base import Tensor
from keras_bert.layers.config import BertConfig
from keras_bert.models.stack import TOKEN_INPUTS, EncoderStack
from keras_bert.tasks.contract.optional import Generative
from keras_bert.tasks.task import Task

Run = Callable[..., list[np.ndarray]]
"""From the token inputs, and perhaps the positions to compute, to hidden states."""
Start = Callable[[Checkpoint, bool, bool], Run]
"""Makes a `Run`, given whether it takes positions, and whether it gives every layer or only the last."""


def skipping_empty_batches(run: Run, config: BertConfig, every_layer: bool) -> Run:
    """A batch without tokens gets its empty states without a call to the runtime."""

    def guarded(*arrays: np.ndarray) -> list[np.ndarray]:
        if arrays[0].size:
            return run(*arrays)
        shapes = [*[arrays[0].shape] * (config.num_layers * every_layer), arrays[-1].shape]
        return [np.zeros((*shape, config.hidden_size), np.float32) for shape in shapes]

    return guarded


def has_norm(config: BertConfig, depth: int, part: str, placement: str) -> bool:
    """Whether a block normalises before (`pre`) or after (`post`) its `attention` or its `feed_forward`."""
    return config.norm_placement == placement and (part != "attention" or config.has_attention_norm(depth))


class _Delegated(keras.layers.Layer):
    def __init__(self, run: Run, config: BertConfig, count: int) -> None:
        super().__init__(dtype="float32")
        self._run, self._width, self._count = run, config.hidden_size, count

    def _shapes(self, inputs: list[Tensor]) -> list[tuple[int | None, ...]]:
        return [(*one.shape, self._width) for one in (*[inputs[0]] * (self._count - 1), inputs[-1])]

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        states = tf.numpy_function(self._run, inputs, [tf.float32] * self._count, stateful=False)
        return list(map(tf.ensure_shape, tf.nest.flatten(states), self._shapes(inputs)))

    def compute_output_spec(self, inputs: list[Tensor]) -> list[keras.KerasTensor]:
        return [keras.KerasTensor(shape, "float32") for shape in self._shapes(inputs)]


class _DelegatingStack(EncoderStack):
    """Its own blocks are never built, so the model holds none of their weights."""

    def __init__(self, checkpoint: Checkpoint, start: Start, **options: Any) -> None:
        super().__init__(checkpoint.config, **options)
        self._checkpoint, self._start = checkpoint, start

    def _states(self, inputs: Mapping[str, Tensor], positions: Tensor | None, every_layer: bool) -> list[Tensor]:
        run = self._start(self._checkpoint, positions is not None, every_layer)
        layer = _Delegated(run, self.config, self.config.num_layers + 1 if every_layer else 1)
        return list(layer([*(inputs[name] for name in TOKEN_INPUTS), *([] if positions is None else [positions])]))

    def hidden_states(self, inputs: Mapping[str, Tensor], positions: Tensor | None = None) -> list[Tensor]:
        return self._states(inputs, positions, every_layer=True)

    def last_state(self, inputs: Mapping[str, Tensor], positions: Tensor | None = None) -> Tensor:
        return self._states(inputs, positions, every_layer=False)[0]


def is_delegated(model: keras.Model) -> bool:
    return any(isinstance(layer, _Delegated) for layer in model.layers)


def refuse_decoders(task: Task, what: str) -> None:
    if isinstance(task, Generative):
        raise InputError(f"{what} is for encoders, and a model for {task.name} has a decoder. Leave it out.")


def delegated(task: Task, checkpoint: Checkpoint, start: Start) -> keras.Model:
    """As `task.restored`. The model's weights are those of the head, and the token table if the head is tied to it."""
    outside = tuple(name for name in ENCODER_LAYERS if not name.startswith("token_embedding"))
    weights = {name: value for name, value in checkpoint.weights.items() if not name.startswith(outside)}
    stack = _DelegatingStack(checkpoint, start, frozen=task.frozen)
    return task.restored(dataclasses.replace(checkpoint, weights=weights), stack)
