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
_PREDICTORS = (OURS, TRANSFORMERS, ONNX_RUNTIME, SENTENCE_TRANSFORMERS, KERAS_HUB)

ROWS = {
    "pretrain-tiny": Row("pretrain", {"size": "tiny", "length": 128, "batch_size": 32}, _WITH_COMPILED, 12),
    "pretrain-small": Row("pretrain", {"size": "small", "length": 128, "batch_size": 16}, _WITH_COMPILED, 15),
    "pretrain-base": Row("pretrain", {"size": "base", "length": 128, "batch_size": 8}, _TRAINERS, 30),
    "pretrain-packed": Row("pretrain", {"size": "small", "length": 512, "batch_size": 4}, (PACKED, *_TRAINERS), 25),
    "finetune-tiny": Row("finetune", {"model": TINY, "rate": 3e-4}, _TRAINERS, repeats=3),
    "finetune-minilm": Row("finetune", {"model": MINILM, "rate": 1e-4}, _TRAINERS),
    "predict-minilm": Row("predict", {"model": MINILM, "pooling": "mean", "sentences": 512}, _PREDICTORS, 10),
    "predict-base": Row("predict", {"model": BASE, "pooling": "cls", "sentences": 256}, _PREDICTORS, 25),
    "request-minilm": Row("request", {"model": MINILM, "pooling": "mean", "sentences": 256}, (OURS, TRANSFORMERS), 8),
}
