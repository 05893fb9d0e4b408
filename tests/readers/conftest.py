import io
import json
import logging
import sys

import pytest


@pytest.fixture(autouse=True)
def _reports(caplog):
    caplog.set_level(logging.INFO, "keras_bert")


@pytest.fixture
def write(tmp_path):
    """Saves bytes, a text, or a list of values as JSON lines, and gives the path."""

    def save(name, content, encoding="utf-8"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return save


@pytest.fixture
def stdin(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
