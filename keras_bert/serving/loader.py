"""Drives exports as the server does: Serving's requests, on the session loader, in a clean process."""

import contextlib
import itertools
import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Self, cast

import numpy as np
import tensorflow as tf
import tensorflow_text
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import predict_pb2

from keras_bert.serving import session
from keras_bert.serving.requests import METHODS, Request
from keras_bert.serving.session import SessionError, Value
from keras_bert.storage import paths

Arrays = dict[str, np.ndarray]


def libraries(packages: paths.PathLike | None = None) -> list[str]:
    """TensorFlow's C library and then tensorflow-text's kernels: our own, or those in another `site-packages`."""
    core, text = (
        Path(packages, module.__name__) if packages else Path(module.__file__).parent
        for module in (tf, tensorflow_text)
    )
    kernels = sorted(path for path in text.glob("python/ops/_*") if path.suffix in (".so", ".dylib"))
    return [str(path) for path in (min(core.glob("libtensorflow_cc.*")), *kernels)]


def read_saved_model(folder: paths.PathLike) -> Any:
    return saved_model_pb2.SavedModel.FromString(paths.read_bytes(paths.join(folder, "saved_model.pb")))


def to_value(array: np.ndarray) -> Value:
    if array.dtype == object:
        return session.STRING, list(array.shape), array.ravel().tolist()
    return tf.as_dtype(array.dtype).as_datatype_enum, list(array.shape), array.tobytes()


def to_array(value: Value) -> np.ndarray:
    dtype, shape, content = value
    if isinstance(content, list):
        return np.array(content, object).reshape(shape)
    return np.frombuffer(content, tf.as_dtype(dtype).as_numpy_dtype).reshape(shape)


def to_rows(outputs: Arrays) -> list[dict[str, Any]]:
    """Outputs as REST gives them: Python values, by row."""
    decode = np.vectorize(bytes.decode, [object])
    columns = [(decode(array) if array.dtype == object else array).tolist() for array in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]


class Loader:
    """A process that loads SavedModels. It starts at once, so that it is ready by the time there is one to load."""

    def __init__(self, packages: paths.PathLike | None = None) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        self._keys = itertools.count()
        # Isolated and without site-packages. On the CPU, since this process may hold all of a GPU's memory.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", session.__file__, *libraries(packages)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
        )
        self._calls, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._calls, self._replies, self._log):
            with contextlib.suppress(BrokenPipeError):
                file.close()

    @property
    def pid(self) -> int:
        return self._process.pid

    def call(self, *call: Any) -> Any:
        try:
            marshal.dump(call, self._calls)
            self._calls.flush()
            result, error = marshal.load(self._replies)
        except (BrokenPipeError, EOFError) as broken:
            status = self._process.wait()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace")[-2000:]
            raise SessionError(f"the loader process ended with status {status}.\n{log}") from broken
        if error is not None:
            raise SessionError(error)
        return result

    @contextlib.contextmanager
    def load(self, folder: paths.PathLike) -> Iterator["Servable"]:
        """Load one version from a local folder."""
        key = next(self._keys)
        self.call("load", key, os.fspath(folder))
        yield Servable(self, key, read_saved_model(folder).meta_graphs[0].signature_def)
        self.call("close", key)


class Servable:
    """A loaded version."""

    def __init__(self, loader: Loader, key: int, signatures: Mapping[str, Any]) -> None:
        self._loader, self._key, self.signatures = loader, key, signatures

    def answer(self, request: Request) -> Arrays:
        """The outputs for a Predict, Classify or Regress request. What the server would refuse is refused."""
        name = request.model_spec.signature_name or "serving_default"
        if name not in self.signatures:
            raise SessionError(f"there is no signature {name}")
        signature = self.signatures[name]
        if isinstance(request, predict_pb2.PredictRequest):
            inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
        elif signature.method_name == METHODS[type(request)]:
            examples = request.input.example_list.examples
            inputs = {"inputs": np.array([example.SerializeToString() for example in examples], object)}
        else:
            raise SessionError(f"the signature {name} has the method {signature.method_name}")
        if inputs.keys() != set(signature.inputs):
            raise SessionError(f"the signature {name} takes {', '.join(sorted(signature.inputs))}")
        feeds = {signature.inputs[key].name: to_value(array) for key, array in inputs.items()}
        names = sorted(signature.outputs)
        values = self._loader.call("run", self._key, feeds, [signature.outputs[key].name for key in names])
        return dict(zip(names, map(to_array, values), strict=True))
