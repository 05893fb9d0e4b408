"""What is measured, and who competes in it."""

from dataclasses import dataclass, field
from typing import Any

TINY = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BASE = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Contender:
    """`contenders/with_<environment>.py`, run in that environment with these options."""

    name: str
    environment: str
    options: dict[str, Any] = field(default_factory=dict)


OURS = Contender("keras-bert-kit", "ours")
PACKED = Contender("keras-bert-kit, packed", "ours", {"pack": True})
TRANSFORMERS = Contender("transformers", "transformers")
COMPILED = Contender("transformers, compiled", "transformers", {"compile": True})
KERAS_HUB = Contender("keras-hub", "keras_hub")
ONNX_RUNTIME = Contender("ONNX Runtime", "onnxruntime")
OPENVINO = Contender("OpenVINO", "openvino")
CTRANSLATE2 = Contender("CTranslate2", "ctranslate2")
SENTENCE_TRANSFORMERS = Contender("sentence-transformers", "sentence_transformers")


@dataclass(frozen=True)
class Row:
    """The first contender is compared with the fastest of the others that is not ours.

    Attributes:
        work: The function that each contender runs.
        seconds: How long each contender is timed once it is warm. None times whole runs, from the process's start.
        repeats: How many whole runs.
    """

    work: str
    options: dict[str, Any]
    contenders: tuple[Contender, ...]
    seconds: float | None = None
    repeats: int = 1


_TRAINERS = (OURS, TRANSFORMERS, KERAS_HUB)
_WITH_COMPILED = (*_TRAINERS, COMPILED)
"""`torch.compile` takes minutes to start, so it competes in only two rows."""
_IN_BOTH_PRECISIONS = (OURS, TRANSFORMERS, Contender("transformers, float32", "transformers", {"float32": True}))
"""A model as narrow as Tiny may gain nothing from bfloat16."""
_RUNTIMES = (OURS, ONNX_RUNTIME, OPENVINO, CTRANSLATE2)
_PREDICTORS = (*_RUNTIMES, TRANSFORMERS, SENTENCE_TRANSFORMERS, KERAS_HUB)
_IN_FLOAT32 = tuple(Contender(one.name, one.environment, {"float32": True}) for one in _PREDICTORS)
_IN_BFLOAT16 = (OURS, OPENVINO, TRANSFORMERS, SENTENCE_TRANSFORMERS, KERAS_HUB)
_IN_INT8 = (
    *(Contender(f"{one.name}, int8", one.environment, {"int8": True}) for one in _RUNTIMES),
    Contender("OpenVINO, int8 and float32", OPENVINO.environment, {"int8": True, "float32": True}),
    OPENVINO,
)
"""Between its 8-bit products OpenVINO computes in bfloat16 or in float32, and it is quick in bfloat16 alone too."""
_MINILM, _BASE = {"model": MINILM, "pooling": "mean"}, {"model": BASE, "pooling": "cls"}
_SENTENCES, _PASSAGES = {"passages": False, "batch_size": 32}, {"passages": True, "batch_size": 2}

ROWS = {
    "pretrain-tiny": Row("pretrain", {"size": "tiny", "length": 128, "batch_size": 32}, _WITH_COMPILED, 12),
    "pretrain-small": Row("pretrain", {"size": "small", "length": 128, "batch_size": 16}, _WITH_COMPILED, 15),
    "pretrain-base": Row("pretrain", {"size": "base", "length": 128, "batch_size": 8}, _TRAINERS, 30),
    "pretrain-packed": Row("pretrain", {"size": "small", "length": 512, "batch_size": 4}, (PACKED, *_TRAINERS), 25),
    "finetune-tiny": Row("finetune", {"model": TINY, "rate": 3e-4}, _IN_BOTH_PRECISIONS, repeats=3),
    "finetune-minilm": Row("finetune", {"model": MINILM, "rate": 1e-4}, _TRAINERS),
    "float32-minilm": Row("predict", _MINILM | _SENTENCES | {"count": 512}, _IN_FLOAT32, 10),
    "float32-base": Row("predict", _BASE | _SENTENCES | {"count": 256}, _IN_FLOAT32, 15),
    "bfloat16-minilm": Row("predict", _MINILM | _SENTENCES | {"count": 512}, _IN_BFLOAT16, 10),
    "bfloat16-base": Row("predict", _BASE | _SENTENCES | {"count": 256}, _IN_BFLOAT16, 15),
    "int8-minilm": Row("predict", _MINILM | _SENTENCES | {"count": 512}, _IN_INT8, 8),
    "int8-base": Row("predict", _BASE | _SENTENCES | {"count": 256}, _IN_INT8, 12),
    "int8-minilm-passages": Row("predict", _MINILM | _PASSAGES | {"count": 64}, _IN_INT8, 8),
    "int8-base-passages": Row("predict", _BASE | _PASSAGES | {"count": 16}, _IN_INT8, 12),
    "request-minilm": Row("request", _MINILM | _SENTENCES | {"count": 256}, (OURS, TRANSFORMERS), 8),
}
