"""BERT for TensorFlow and Keras 3.

The names in `__all__` are the public API; the Beam jobs are in `keras_bert_pipelines`. Each name is imported when it is
first used, so importing this package does not load TensorFlow.
"""

import pkgutil
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "BertConfig": "layers.config",
    "BertEncoder": "models.bert",
    "BertPretrainer": "models.bert",
    "Columns": "readers.examples",
    "InputError": "errors",
    "Predictor": "tasks.predictor",
    "Tokenizer": "text.tokenizer",
    "Transformer": "models.transformer",
    "Vocabulary": "text.vocabulary",
    "distill": "training.distill",
    "evaluate": "training.evaluate",
    "explain": "probing.explain",
    "export": "serving.export",
    "finetune": "training.finetune",
    "inspect_records": "records.inspection",
    "load": "tasks.loading",
    "load_encoder": "checkpoints.loading",
    "pack_segments": "text.segments",
    "pretrain": "training.pretrain",
    "probe_attention": "probing.attention",
    "probe_senses": "probing.senses",
    "probe_syntax": "probing.syntax",
    "query": "serving.export",
    "tokenize": "text.streaming",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'keras_bert' has no attribute '{name}'")
    return pkgutil.resolve_name(f"keras_bert.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
