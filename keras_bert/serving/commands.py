"""The shell lines that serve and query an export."""

import csv
import io
import json
import os
import shlex
from collections.abc import Mapping
from typing import Any

from keras_bert.serving.versions import versions
from keras_bert.storage import paths


def docker_line(output: paths.PathLike, version: int, name: str) -> str:
    """Ports are published on this host alone, because the server has no authentication."""
    run = [
        "docker",
        "run",
        "--rm",
        "-p",
        "127.0.0.1:8500:8500",
        "-p",
        "127.0.0.1:8501:8501",
        "-e",
        f"MODEL_NAME={name}",
    ]
    if not paths.is_local(output):
        return shlex.join([*run, "tensorflow/serving", f"--model_base_path={os.fspath(output)}"])
    folders = versions(output)
    source, target = os.fspath(output), f"/models/{name}"
    if version != max(folders):  # The server would choose the newest.
        source, target = folders[version], f"{target}/{version}"
    mount = io.StringIO()  # Docker reads this option as a line of CSV.
    csv.writer(mount).writerow(["type=bind", f"source={os.path.abspath(source)}", f"target={target}", "readonly"])
    return shlex.join([*run, "--mount", mount.getvalue().removesuffix("\r\n"), "tensorflow/serving"])


def curl_line(name: str, row: Mapping[str, Any]) -> str:
    address = f"http://localhost:8501/v1/models/{name}:predict"
    return shlex.join(["curl", "-d", json.dumps({"instances": [row]}), address])
