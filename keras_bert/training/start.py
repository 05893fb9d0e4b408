"""The model that a run starts from: a stored one, or a config and a vocabulary."""

import dataclasses
import os
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.settings import validate
from keras_bert.storage import paths
from keras_bert.text.vocabulary import Vocabulary

_FREE_TO_CHANGE = ("dropout", "attention_dropout", "causal", "initializer_range")


def new_model(vocabulary: Vocabulary, values: Mapping[str, Any]) -> Checkpoint:
    """A description without weights."""
    config = validate(BertConfig, {"vocab_size": vocabulary.size, **values})
    if config.vocab_size < vocabulary.size:
        raise InputError(f"vocab_size is {config.vocab_size}, but there are {vocabulary.size} tokens. Leave it unset.")
    return Checkpoint(config, vocabulary, {})


def stored_model(model: paths.PathLike, values: Mapping[str, Any], output: paths.PathLike) -> Checkpoint:
    source, target = os.path.realpath(model), os.path.realpath(output)
    if source == target or source.startswith((f"{target}/checkpoints/", f"{target}/sweep/")):
        raise InputError("training would replace the model that it starts from. Choose another output.", path=output)
    start = load_checkpoint(model)
    config = validate(BertConfig, start.config.model_dump() | dict(values))
    for key in values:
        if key not in _FREE_TO_CHANGE and getattr(config, key) != getattr(start.config, key):
            raise InputError(
                f"this model has {key} {getattr(start.config, key)}, and the settings ask for {getattr(config, key)}. "
                "Drop that setting, or train from scratch without --model.",
                path=model,
            )
    return dataclasses.replace(start, config=config)


def model_identity(start: Checkpoint) -> dict[str, Any]:
    """What a resumed run must find unchanged. It goes by content, so folders may move."""
    checksum = 0
    for name in sorted(start.weights):
        checksum = zlib.crc32(np.ascontiguousarray(start.weights[name]).view(np.uint8).data, checksum)
    return {
        "the vocabulary": f"{start.vocabulary.sha256[:12]} {'uncased' if start.vocabulary.lowercase else 'cased'}",
        "the starting model": f"checksum {checksum:08x}" if start.weights else "new",
        **start.config.model_dump(),
    }
