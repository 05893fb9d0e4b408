"""Reads Hugging Face BERT and DistilBERT checkpoints. Whatever can refuse one is read before its weights are."""

import dataclasses
import logging
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from keras_bert.checkpoints import sentence_transformers
from keras_bert.checkpoints.checkpoint import Checkpoint, listed
from keras_bert.checkpoints.conversion import check_vocabulary, convert
from keras_bert.checkpoints.foreign_config import from_foreign, model_type
from keras_bert.checkpoints.huggingface_heads import read_head
from keras_bert.checkpoints.layout import BERT, DISTILBERT
from keras_bert.errors import InputError
from keras_bert.storage import hub, paths
from keras_bert.storage.arrays import read_arrays
from keras_bert.storage.stamped import read_object
from keras_bert.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

CONFIG = "config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
WEIGHTS = "model.safetensors"
LAYOUTS = {"bert": BERT, "distilbert": DISTILBERT}
SETTINGS_FILES = (
    CONFIG,
    "vocab.txt",
    "tokenizer.json",
    TOKENIZER_CONFIG,
    "added_tokens.json",
    *sentence_transformers.FILES,
)

INDEX = "model.safetensors.index.json"
_BUFFERS = ("embeddings.position_ids", "embeddings.token_type_ids")
_DECODERS = {"bert": "cls.predictions.decoder", "distilbert": "vocab_projector"}
# These cut text into words by other rules than BERT's, though their vocab.txt looks the same.
_OTHER_TOKENIZERS = ("BertJapanese", "RoFormer", "RoCBert")


def holds_checkpoint(names: Collection[str]) -> bool:
    return CONFIG in names or sentence_transformers.MODULES in names


def read_huggingface(source: str, root: str) -> Checkpoint:
    """`source` is the name or folder as the user gave it, and `root` the folder that holds its `SETTINGS_FILES`."""
    modules = sentence_transformers.read_modules(root)
    within = modules[0].path if modules else ""

    def fetch(*names: str) -> str:
        found = hub.locate(source, [paths.join(within, name) for name in names])
        return paths.join(found, within) if within else found

    folder = fetch(*SETTINGS_FILES) if within else root
    if not paths.exists(paths.join(folder, CONFIG)):
        raise InputError(f"this model has no {CONFIG}. Use a checkpoint that transformers saved.", path=source)
    stored = read_object(paths.join(folder, CONFIG))
    family = model_type(stored, source)
    config = from_foreign(stored, family, source)
    tokenizer = _optional_object(folder, TOKENIZER_CONFIG)
    vocabulary = _read_vocabulary(folder, tokenizer.get("tokenizer_class") or stored.get("tokenizer_class"), source)
    check_vocabulary(config, vocabulary, source)
    sentence_settings = _optional_object(folder, sentence_transformers.SETTINGS)
    if sentence_settings.get("do_lower_case"):
        vocabulary = dataclasses.replace(vocabulary, lowercase=True)

    arrays: dict[str, np.ndarray] = {}
    shards = _weight_files(fetch(WEIGHTS, INDEX), source)
    folder = folder if shards == [WEIGHTS] else fetch(*shards)
    for shard in shards:
        arrays |= {_modern(name, family): array for name, array in read_arrays(paths.join(folder, shard)).items()}
    arrays = {name: array for name, array in arrays.items() if not name.endswith(_BUFFERS)}
    _resolve_ties(arrays, family, source)

    layout = LAYOUTS[family]
    task, head = read_head(stored, config, layout, arrays, source)
    task = task or sentence_transformers.read_task(source, root, modules)
    if task and task["name"] not in ("tag", "qa"):  # Those two read a long text through windows.
        limits = (sentence_settings.get("max_seq_length"), tokenizer.get("model_max_length"), config.max_positions)
        task["max_seq_length"] = min(next(limit for limit in limits if isinstance(limit, int)), config.max_positions)
    return convert(arrays, [*layout.slots(config), *head], config, vocabulary, task, source)


def _optional_object(folder: str, name: str) -> dict[str, Any]:
    return read_object(paths.join(folder, name)) if paths.exists(paths.join(folder, name)) else {}


def _read_vocabulary(folder: str, tokenizer_class: object, source: str) -> Vocabulary:
    if str(tokenizer_class).startswith(_OTHER_TOKENIZERS):
        raise InputError(f"this model needs {tokenizer_class}. Use a model with BERT's own tokenizer.", path=source)
    vocabulary = Vocabulary.load(folder)
    added = set(_optional_object(folder, "added_tokens.json"))
    entries = _optional_object(folder, "tokenizer.json").get("added_tokens") or []
    added.update(str(entry.get("content")) for entry in entries if isinstance(entry, Mapping))
    if added := added - {vocabulary.tokens[index] for index in vocabulary.special_ids}:
        logger.warning(
            "The tokenizer of %s has %d added tokens, which are read here as ordinary text: %s",
            source,
            len(added),
            listed(sorted(added)[:20]),
        )
    return vocabulary


def _weight_files(folder: str, source: str) -> list[str]:
    if paths.exists(paths.join(folder, WEIGHTS)):
        return [WEIGHTS]
    index = paths.join(folder, INDEX)
    if not paths.exists(index):
        raise InputError(
            f"this model has no {WEIGHTS}. A pytorch_model.bin is a pickle, which can run code, so it is never read. "
            "If you trust it, load it in transformers and call `save_pretrained`, which writes safetensors.",
            path=source,
        )
    shards = read_object(index).get("weight_map")
    if not isinstance(shards, dict) or not all(re.fullmatch(r"[\w.-]+", str(name)) for name in shards.values()):
        raise InputError("weight_map must name files in this folder. Restore it from a good copy.", path=index)
    return sorted({str(name) for name in shards.values()})


def _modern(name: str, family: str) -> str:
    """A name as today's transformers gives it under a head: with the encoder's prefix, and no gamma or beta."""
    if name.startswith(("embeddings.", "encoder.", "pooler.", "transformer.")):
        name = f"{family}.{name}"
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


def _resolve_ties(arrays: dict[str, np.ndarray], family: str, source: str) -> None:
    """A file may hold either name of a tied weight, or both. If the two differ, our tied head would be wrong."""
    layers, decoder = LAYOUTS[family].layers, _DECODERS[family]
    table, bias = layers["token_embedding/table"], layers["masked_lm_output/bias"]
    if f"{decoder}.bias" in arrays:  # The one that transformers computes with, should the two differ.
        arrays[bias] = arrays.pop(f"{decoder}.bias")
    if (matrix := arrays.pop(f"{decoder}.weight", None)) is None:
        return
    if not np.array_equal(arrays.setdefault(table, matrix), matrix):
        head = (bias, layers["masked_lm_transform/dense"], layers["masked_lm_transform/norm"])
        dropped = [name for name in arrays if name.startswith(head)]
        for name in dropped:
            del arrays[name]
        logger.warning(
            "The masked-LM head of %s is not tied to its embeddings, so it cannot be used here. The encoder can. "
            "Unused weights: %s",
            source,
            listed([f"{decoder}.weight", *dropped]),
        )
