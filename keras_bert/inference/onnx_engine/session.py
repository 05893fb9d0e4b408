"""Runs the encoder's graph on ONNX Runtime."""

import joblib
import numpy as np
import onnx
import onnxruntime

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.inference.engine import Run, skipping_empty_batches
from keras_bert.inference.onnx_engine.encoder import Encoder
from keras_bert.inference.onnx_engine.nodes import Nodes, floats
from keras_bert.models.stack import TOKEN_INPUTS

_ERRORS_ONLY = 3


def open_session(model: bytes | str) -> onnxruntime.InferenceSession:
    """Several calls may run at once. Waiting threads sleep, so that they leave the cores to those and to TensorFlow."""
    options = onnxruntime.SessionOptions()
    # Each caller computes too.
    options.intra_op_num_threads = max(joblib.cpu_count(only_physical_cores=True) - 1, 1)
    options.log_severity_level = _ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def start_encoder(checkpoint: Checkpoint, with_positions: bool, every_layer: bool, *, int8: bool = True) -> Run:
    """A function from the token inputs, and perhaps the positions to compute, to the hidden states."""
    op, names = Nodes("encoder"), [*TOKEN_INPUTS, *["positions"] * with_positions]
    states = Encoder(op, checkpoint, int8).states(*names, every_layer=every_layer)
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT32, [None, None]) for name in names]
    session = open_session(op.model(inputs, list(map(floats, states)), "encoder").SerializeToString())

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        return list(session.run(None, dict(zip(names, arrays, strict=True))))

    return skipping_empty_batches(run, checkpoint.config, every_layer)
