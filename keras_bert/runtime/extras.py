"""The optional packages."""

import importlib.util

from keras_bert.errors import InputError

_MODULES = {
    "onnx": ("onnx", "onnxruntime", "tf2onnx"),
    "litert": ("ai_edge_litert",),
    "int8": ("ai_edge_litert", "joblib", "onnx", "onnxruntime"),
}


def require_extra(extra: str, what: str) -> None:
    if not all(map(importlib.util.find_spec, _MODULES[extra])):
        raise InputError(f"{what} needs the `{extra}` extra of this package: pip install '.[{extra}]'")
