"""Runs the encoder's graph on LiteRT."""

import queue

import joblib
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.inference.engine import Run, skipping_empty_batches
from keras_bert.inference.litert_engine.encoder import Encoder
from keras_bert.inference.litert_engine.feeds import Batch

_STREAMS = 2
"""Batches that are computed at once. That is faster than all cores on one, but each holds the kernels again."""


class _Stream:
    """An interpreter, started on first use. It serves one thread at a time."""

    def __init__(self, model: bytes, threads: int) -> None:
        self._model, self._threads = model, threads
        self._interpreter: Interpreter | None = None

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        if self._interpreter is None:
            self._interpreter = Interpreter(model_content=self._model, num_threads=self._threads)
            details = self._interpreter.get_input_details(), self._interpreter.get_output_details()
            self._inputs, self._outputs = ([one["index"] for one in side] for side in details)
        interpreter = self._interpreter
        for index, array in zip(self._inputs, inputs, strict=True):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in zip(self._inputs, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in self._outputs]


def start_encoder(checkpoint: Checkpoint, with_positions: bool, every_layer: bool, *, int8: bool = True) -> Run:
    """A function from the token inputs, and perhaps the positions to compute, to the hidden states."""
    model, feeds = Encoder(checkpoint, int8).write(with_positions, every_layer)
    cores = joblib.cpu_count(only_physical_cores=True)
    idle: queue.LifoQueue[_Stream] = queue.LifoQueue()  # So a lone caller never starts a second.
    for _ in range(min(_STREAMS, cores)):
        idle.put(_Stream(model, max(cores // _STREAMS, 1)))

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        inputs, stream = [feed(Batch(*arrays)) for feed in feeds], idle.get()
        try:
            return stream(inputs)
        finally:
            idle.put(stream)

    return skipping_empty_batches(run, checkpoint.config, every_layer)
