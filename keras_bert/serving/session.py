"""Runs SavedModels through `TF_LoadSessionFromSavedModel`, the C loader that TensorFlow Serving is built on.

Python's `tf.saved_model.load` rebuilds objects and so hides faults that the server hits. This file is also a script,
and imports the standard library alone: it runs in a process where Keras, this project and even TensorFlow's Python
side cannot be imported. Its arguments are the shared libraries to load; it answers calls on standard input.
"""

import contextlib
import ctypes
import marshal
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

Value = tuple[int, list[int], bytes | list[bytes]]
"""A tensor: its `DataType` number, its shape, and its bytes or, for strings, a flat list of them."""

STRING = 7
_STRING_STRUCT_BYTES = 24

_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "Version": (c_char_p,),
    "NewStatus": (c_void_p,),
    "DeleteStatus": (None, c_void_p),
    "GetCode": (c_int, c_void_p),
    "Message": (c_char_p, c_void_p),
    "LoadLibrary": (c_void_p, c_char_p, c_void_p),
    "GetAllOpList": (c_void_p,),
    "NewGraph": (c_void_p,),
    "DeleteGraph": (None, c_void_p),
    "GraphOperationByName": (c_void_p, c_void_p, c_char_p),
    "NewSessionOptions": (c_void_p,),
    "DeleteSessionOptions": (None, c_void_p),
    "LoadSessionFromSavedModel": (c_void_p, c_void_p, c_void_p, c_char_p, c_void_p, c_int, *[c_void_p] * 3),
    "SessionRun": (None, *[c_void_p] * 4, c_int, c_void_p, c_void_p, c_int, c_void_p, c_int, c_void_p, c_void_p),
    "DeleteSession": (None, c_void_p, c_void_p),
    "AllocateTensor": (c_void_p, c_int, c_void_p, c_int, c_size_t),
    "DeleteTensor": (None, c_void_p),
    "TensorData": (c_void_p, c_void_p),
    "TensorByteSize": (c_size_t, c_void_p),
    "TensorType": (c_int, c_void_p),
    "NumDims": (c_int, c_void_p),
    "Dim": (c_int64, c_void_p, c_int),
    "StringInit": (None, c_void_p),
    "StringAssignView": (None, c_void_p, c_char_p, c_size_t),
    "StringGetDataPointer": (c_void_p, c_void_p),
    "StringGetSize": (c_size_t, c_void_p),
}


class SessionError(RuntimeError):
    """TensorFlow refused to load or to run a SavedModel."""


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class _Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class Runtime:
    """TensorFlow's C library, with the kernels of `op_libraries` registered in it."""

    def __init__(self, library: str, op_libraries: Sequence[str]) -> None:
        self.c = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        for name, (result, *arguments) in _PROTOTYPES.items():
            function = getattr(self.c, f"TF_{name}")
            function.restype, function.argtypes = result, arguments
        for path in op_libraries:
            with self.status() as status:
                self.c.TF_LoadLibrary(os.fsencode(path), status)

    @contextlib.contextmanager
    def status(self) -> Iterator[int]:
        status = self.c.TF_NewStatus()
        try:
            yield status
            if self.c.TF_GetCode(status):
                raise SessionError(self.c.TF_Message(status).decode(errors="replace"))
        finally:
            self.c.TF_DeleteStatus(status)

    def describe(self) -> tuple[str, bytes]:
        """The version, and every registered op as a serialised `OpList`."""
        ops = _Buffer.from_address(self.c.TF_GetAllOpList())
        return self.c.TF_Version().decode(), ctypes.string_at(ops.data, ops.length)

    def new_tensor(self, value: Value) -> int:
        """Strings are views, so `value` must outlive the tensor."""
        dtype, shape, content = value
        size = len(content) * (1 if isinstance(content, bytes) else _STRING_STRUCT_BYTES)
        tensor: int = self.c.TF_AllocateTensor(dtype, (c_int64 * len(shape))(*shape), len(shape), size)
        data = self.c.TF_TensorData(tensor)
        if isinstance(content, list):
            for index, text in enumerate(content):
                self.c.TF_StringInit(data + index * _STRING_STRUCT_BYTES)
                self.c.TF_StringAssignView(data + index * _STRING_STRUCT_BYTES, text, len(text))
        elif size:
            ctypes.memmove(data, content, size)
        return tensor

    def read_tensor(self, tensor: int) -> Value:
        c = self.c
        dtype, data = c.TF_TensorType(tensor), c.TF_TensorData(tensor)
        shape = [c.TF_Dim(tensor, axis) for axis in range(c.TF_NumDims(tensor))]
        if dtype != STRING:
            return dtype, shape, ctypes.string_at(data, c.TF_TensorByteSize(tensor))
        texts = (data + index * _STRING_STRUCT_BYTES for index in range(math.prod(shape)))
        return dtype, shape, [ctypes.string_at(c.TF_StringGetDataPointer(t), c.TF_StringGetSize(t)) for t in texts]


class Session:
    """One loaded SavedModel. Several threads may `run` at once."""

    def __init__(self, runtime: Runtime, folder: str) -> None:
        c, self._runtime = runtime.c, runtime
        self._graph, options = c.TF_NewGraph(), c.TF_NewSessionOptions()
        try:
            with runtime.status() as status:
                tags = (c_char_p * 1)(b"serve")
                self._session = c.TF_LoadSessionFromSavedModel(
                    options, None, os.fsencode(folder), tags, 1, self._graph, None, status
                )
        finally:
            c.TF_DeleteSessionOptions(options)

    def run(self, feeds: Mapping[str, Value], fetches: Sequence[str]) -> list[Value]:
        """Tensors go by their names in the graph, such as `serving_default_text:0`."""
        runtime = self._runtime
        fed, fetched = self._outputs(list(feeds)), self._outputs(fetches)
        inputs = (c_void_p * len(feeds))(*map(runtime.new_tensor, feeds.values()))
        outputs = (c_void_p * len(fetches))()
        try:
            with runtime.status() as status:
                runtime.c.TF_SessionRun(
                    self._session, None, fed, inputs, len(fed), fetched, outputs, len(fetched), None, 0, None, status
                )
            return [runtime.read_tensor(tensor) for tensor in filter(None, outputs)]
        finally:
            for tensor in filter(None, [*inputs, *outputs]):
                runtime.c.TF_DeleteTensor(tensor)

    def close(self) -> None:
        with self._runtime.status() as status:
            self._runtime.c.TF_DeleteSession(self._session, status)
        self._runtime.c.TF_DeleteGraph(self._graph)

    def _outputs(self, names: Sequence[str]) -> Any:
        outputs = (_Output * len(names))()
        for output, name in zip(outputs, names, strict=True):
            node, _, index = name.partition(":")
            output.operation = self._runtime.c.TF_GraphOperationByName(self._graph, node.encode())
            output.index = int(index or 0)
            if not output.operation:
                raise SessionError(f"the graph has no tensor {name}")
        return outputs


def main(library: str, *op_libraries: str) -> None:
    """Answer each `(call, *arguments)` with `(result, None)` or `(None, message)`, until standard input ends."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever the libraries print stays out of the replies.
    runtime = Runtime(library, op_libraries)
    sessions: dict[int, Session] = {}
    calls: dict[str, Any] = {
        "describe": runtime.describe,
        "load": lambda key, folder: sessions.update({key: Session(runtime, folder)}),
        "run": lambda key, feeds, fetches: sessions[key].run(feeds, fetches),
        "close": lambda key: sessions.pop(key).close(),
    }
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        call, *arguments = marshal.load(sys.stdin.buffer)
        try:
            marshal.dump((calls[call](*arguments), None), replies)
        except SessionError as error:
            marshal.dump((None, str(error)), replies)
        replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
