"""Where a model comes from, as its folder, its exports and its reports say. Files go by name, never by path."""

import hashlib
import os
import posixpath
from collections.abc import Mapping
from typing import Any

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.storage import paths
from keras_bert.version import __version__

Provenance = Mapping[str, Any]


def _last_part(path: str) -> str:
    whole = os.path.abspath(path) if paths.is_local(path) else path.partition("?")[0]
    return posixpath.basename(whole.rstrip("/"))


def describe_data(source: paths.PathLike) -> dict[str, Any]:
    """The name of a file or a folder, or the kind of data in memory. A local file also has its SHA-256."""
    path = os.fspath(source)
    if kind := getattr(path, "kind", None):
        return {"name": kind}
    if not os.path.isfile(path):
        return {"name": ",".join(map(_last_part, [path] if os.path.isdir(path) else path.split(",")))}
    with open(path, "rb") as file:
        return {"name": _last_part(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def describe_model(model: Checkpoint) -> dict[str, Any] | None:
    """A model that a job starts from, with its own history. New weights have none."""
    if not model.source:
        return None
    name = model.source.partition("@")[0] if model.revision else _last_part(model.source)
    return {"name": name, "revision": model.revision, **({"provenance": model.provenance} if model.provenance else {})}


def provenance_of(model: Checkpoint) -> Provenance:
    """A model that another program or release 0.1.0 trained can only be named."""
    return model.provenance or {"version": __version__, "job": None, "started_from": describe_model(model)}


def first_pretraining(model: Checkpoint) -> Mapping[str, Any]:
    """The `pretrain` settings that took this model, or an ancestor, from new weights. Empty for any other model."""
    provenance = model.provenance or {}
    while start := provenance.get("started_from"):
        provenance = start.get("provenance") or {}
    return dict(provenance.get("settings", {}).get("pretrain", {}))
