"""ONNX. tf2onnx converts the task's head, and the encoder is the graph of `onnx_engine`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import tf2onnx

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.errors import InputError
from keras_bert.inference.engine import delegated
from keras_bert.inference.onnx_engine.encoder import Encoder
from keras_bert.inference.onnx_engine.nodes import OPSET, Nodes
from keras_bert.inference.onnx_engine.session import open_session, start_encoder
from keras_bert.inference.predictor import Predictor
from keras_bert.serving.runtimes.runtime import Run, Runtime, on_token_ids, outputs_of

_DELEGATED = "PyFuncStateless"
"""The op that stands for the encoder in the traced head."""


def _described(name: str, dtype: Any, shape: tuple[int | None, ...]) -> onnx.ValueInfoProto:
    axes = ["batch", *(f"{name}_{axis}" if size is None else size for axis, size in enumerate(shape[1:], 1))]
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), axes)


def convert(predictor: Predictor, checkpoint: Checkpoint, int8: bool) -> bytes:
    task, op = predictor.task, Nodes("encoder")
    # A head may need the encoder to be built, as when it is made from the embeddings of labels.
    model = delegated(task, checkpoint, lambda *variant: start_encoder(*variant, int8=int8))
    specs, outputs = task.request_specs(model), outputs_of(task, model)
    function = on_token_ids(task, model, task.answering(model, checkpoint.vocabulary))
    head, _ = tf2onnx.convert.from_function(
        function, list(specs.values()), OPSET, custom_ops={_DELEGATED: "keras_bert"}
    )
    op.constants |= {one.name: onnx.numpy_helper.to_array(one) for one in head.graph.initializer}
    for node in head.graph.node:
        if node.op_type == _DELEGATED:
            states = Encoder(op, checkpoint, int8).states(*node.input, every_layer=len(node.output) > 1)
            op.rename(states, node.output)
        elif node.op_type == "Erfc":  # Of TensorFlow's own GELU.
            op.rename([op("Sub", 1.0, op("Erf", *node.input))], node.output)
        elif onnx.defs.has(node.op_type, node.domain):
            op.nodes.append(node)
        else:
            raise InputError(f"this task's head uses {node.op_type}, which ONNX lacks. Export it as a SavedModel.")
    inputs = [_described(name, spec.dtype.as_numpy_dtype, tuple(spec.shape)) for name, spec in specs.items()]
    results = [_described(name, model.output[name].dtype, model.output[name].shape) for name in outputs]
    return bytes(op.model(inputs, results, task.name).SerializeToString())


def open_file(path: str) -> Run:
    session = open_session(path)
    names = [output.name for output in session.get_outputs()]

    def run(inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(names, session.run(names, dict(inputs)), strict=True))

    return run


RUNTIME = Runtime("model.onnx", convert, open_file)
