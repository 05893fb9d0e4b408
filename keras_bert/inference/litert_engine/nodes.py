"""Collects the operators and constants of a LiteRT graph, and writes its file."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32, "int8": schema.TensorType.INT8}
_OPTIONS = {
    "BATCH_MATMUL": "BatchMatMulOptions",
    "CONCATENATION": "ConcatenationOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "GELU": "GeluOptions",
    "MEAN": "ReducerOptions",
    "SOFTMAX": "SoftmaxOptions",
}
_VERSIONS = {"FULLY_CONNECTED": 12}
"""From 12, each unit of a kernel can have a scale."""
_SLACK = bytes(128)
"""XNNPACK may read a little past the end of a constant."""


class Tensor(int):
    """Its place in the graph."""


class Nodes:
    """All tensors but constants are float32, with three axes whose sizes follow from the inputs."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._buffers: list[Any] = [schema.BufferT()]
        self._names: dict[str, int] = {}

    def tensor(self, shape: Sequence[int] = (1, 1, 1), **fields: Any) -> Tensor:
        self._tensors.append(schema.TensorT(shape=list(shape), name=str(len(self._tensors)), **fields))
        return Tensor(len(self._tensors) - 1)

    def constant(self, value: Any, scales: np.ndarray | None = None) -> Tensor:
        """Python's own numbers become float32 or int32. `scales` are those of the rows of an int8 matrix."""
        array = np.asarray(value)
        array = array.astype({"float64": "float32", "int64": "int32"}.get(array.dtype.name, array.dtype), copy=False)
        self._buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        fields = {"type": _TYPES[array.dtype.name], "buffer": len(self._buffers) - 1}
        if scales is not None:
            zeros = np.zeros(len(scales), np.int64)
            fields["quantization"] = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros)
        return self.tensor(array.shape, **fields)

    def __call__(self, name: str, *inputs: Any, **options: Any) -> Tensor:
        """An input that is not a `Tensor` becomes a constant."""
        given = [one if isinstance(one, Tensor) else self.constant(one) for one in inputs]
        output, code = self.tensor(), self._names.setdefault(name, len(self._names))
        self._operators.append(operator := schema.OperatorT(opcodeIndex=code, inputs=given, outputs=[output]))
        if kind := _OPTIONS.get(name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = getattr(schema, f"{kind}T")(**options)
        return output

    def model(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
        codes = [
            schema.OperatorCodeT(builtinCode=getattr(schema.BuiltinOperator, name), version=_VERSIONS.get(name, 1))
            for name in self._names
        ]
        graph = schema.SubGraphT(tensors=self._tensors, inputs=inputs, outputs=outputs, operators=self._operators)
        model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[graph], buffers=self._buffers)
        builder = flatbuffers.Builder(sum(len(one.data) for one in self._buffers[1:]) + (2 << 20))
        builder.CreateByteVector(_SLACK)  # The file is written from its end.
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(memoryview(builder.Bytes)[builder.Head() :])
