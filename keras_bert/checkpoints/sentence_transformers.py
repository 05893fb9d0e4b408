"""The files in which sentence-transformers says how token vectors become one embedding."""

import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from keras_bert.errors import InputError
from keras_bert.storage import hub, paths
from keras_bert.storage.stamped import read_json, read_object

logger = logging.getLogger(__name__)

MODULES = "modules.json"
SETTINGS = "sentence_bert_config.json"
_PROMPTS = "config_sentence_transformers.json"
FILES = (MODULES, SETTINGS, _PROMPTS)
_POOLING_FLAGS = {"mean": "pooling_mode_mean_tokens", "cls": "pooling_mode_cls_token"}


class Module(NamedTuple):
    """One stage of the model: the name of its class, and the subfolder with its settings."""

    kind: str
    path: str


def read_modules(root: str) -> list[Module]:
    """The stages, of which the first is the encoder. None for a model of transformers alone."""
    path = paths.join(root, MODULES)
    if not paths.exists(path):
        return []
    entries = read_json(path)
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) and re.fullmatch(r"(\w[\w.-]*)?", str(entry.get("path", ""))) for entry in entries
    ):
        raise InputError("this is not a list of modules in this folder. Restore it from a good copy.", path=path)
    return [Module(str(entry.get("type")).rsplit(".", 1)[-1], str(entry.get("path", ""))) for entry in entries]


def read_task(source: str, root: str, modules: list[Module]) -> dict[str, Any] | None:
    """The `embed` task that gives this model's own embeddings, if there is one."""
    stages = [module.kind for module in modules[1:]]
    if not stages:
        return None
    if stages in (["Pooling"], ["Pooling", "Normalize"]):
        name = paths.join(modules[1].path, "config.json")
        stages = _pooling_modes(read_object(paths.join(hub.locate(source, [name]), name)))
        if len(stages) == 1 and stages[0] in _POOLING_FLAGS:
            _report_prompt(source, paths.join(root, _PROMPTS))
            return {"name": "embed", "pooling": stages[0], "normalize": modules[-1].kind == "Normalize"}
    logger.warning(
        "%s makes its embeddings with %s, and `embed` has mean or [CLS] pooling alone. Only its encoder is read: "
        "embeddings made here will differ from its own.",
        source,
        " + ".join(stages),
    )
    return None


def _pooling_modes(settings: Mapping[str, Any]) -> list[str]:
    if modes := settings.get("pooling_mode"):
        return [str(mode) for mode in modes] if isinstance(modes, list) else [str(modes)]
    names = {flag: name for name, flag in _POOLING_FLAGS.items()}
    flags = {_POOLING_FLAGS["mean"]: True} | dict(settings)
    return [names.get(flag, flag) for flag, value in flags.items() if flag.startswith("pooling_mode_") and value]


def _report_prompt(source: str, path: str) -> None:
    if paths.exists(path) and (name := read_object(path).get("default_prompt_name")):
        logger.warning("%s expects its prompt '%s' (see %s) before each text. Add it yourself.", source, name, _PROMPTS)


def files_for(task: Mapping[str, Any], width: int) -> dict[str, Any]:
    """The JSON files, by name, with which sentence-transformers gives the embeddings of an `embed` task."""
    stages = [Module("Transformer", ""), Module("Pooling", "1_Pooling")]
    if task.get("normalize"):
        stages.append(Module("Normalize", "2_Normalize"))
    pooling = {flag: name == task["pooling"] for name, flag in _POOLING_FLAGS.items()}
    return {
        MODULES: [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for index, (kind, path) in enumerate(stages)
        ],
        SETTINGS: {"max_seq_length": task.get("max_seq_length"), "do_lower_case": False},
        "1_Pooling/config.json": {"word_embedding_dimension": width, **pooling},
    }
