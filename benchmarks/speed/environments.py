"""An environment for each peer. PyTorch is the release that the tests compare with; the rest are the newest."""

import subprocess
import sys
from pathlib import Path

_PINS = (Path(__file__).parents[2] / "constraints.txt").read_text().splitlines()
_TORCH = next(pin for pin in _PINS if pin.startswith("torch=="))

REQUIREMENTS = {
    "transformers": [_TORCH, "transformers"],
    "sentence_transformers": [_TORCH, "sentence-transformers"],
    # Its optimiser knows the attention that this release of transformers exports, and not that of the newest.
    "onnxruntime": [_TORCH, "onnxruntime", "onnx", "sympy", "transformers==4.46.3"],
    # The tokenizer that transformers installs for the other peers.
    "openvino": ["openvino", "nncf", "tokenizers<1"],
    "ctranslate2": [_TORCH, "ctranslate2", "transformers"],
    # keras-hub uses private modules that Keras 3.16 has moved.
    "keras_hub": ["keras-hub", "keras<3.16", "tensorflow", "tensorflow-text"],
}


def python_of(name: str, folder: Path) -> str:
    """The environment's interpreter. It is installed under `folder` on first use."""
    if name == "ours":
        return sys.executable
    home = folder / "environments" / name
    python, done = str(home / "bin" / "python"), home / "installed"
    if not done.exists():
        print(f"Installing {name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
        pip = [sys.executable, "-m", "pip", "--python", python]
        subprocess.run([*pip, "install", "--quiet", *REQUIREMENTS[name]], check=True)
        # It would report the benchmark to Intel. OpenVINO and NNCF work without it.
        subprocess.run([*pip, "uninstall", "--quiet", "--yes", "openvino-telemetry"], check=True)
        done.touch()
    return python
