"""The encoder as an ONNX graph, which ONNX Runtime computes in 8 bits. It needs the `onnx` or `int8` extra."""

import os

# ONNX Runtime reports its use to Microsoft, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
