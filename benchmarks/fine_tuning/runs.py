"""The runs that measure each task. Each is a `finetune` and an `evaluate` on data that chose nothing."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

TINY = "google/bert_uncased_L-2_H-128_A-2"
DATA = "$KERAS_BERT_DATA"
SEEDS = (0, 1, 2)
_FLAGS = ("model", "vocab", "config", "dev", "epochs", "learning_rate", "max_seq_length", "shots", "seed", "limit")


@dataclass(frozen=True)
class Run:
    """Files that are not under `DATA` are made by `splits`. Without `train`, the published model is scored."""

    task: str
    train: str | None
    test: str
    metric: str
    settings: dict[str, Any] = field(default_factory=dict)
    start: dict[str, str] = field(default_factory=lambda: {"model": TINY})
    limit: int | None = None

    def commands(self, name: str) -> list[list[str]]:
        evaluate = ["evaluate", "--data", self.test, *_options({"limit": self.limit} if self.limit else {})]
        if self.train is None:
            return [[*evaluate, "--task", self.task, *_options(self.start | self.settings)]]
        finetune = ["finetune", self.task, "--train", self.train, *_options(self.start | self.settings)]
        return [[*finetune, "--output", name], [*evaluate, "--model", name]]

    def changed(self, **settings: Any) -> "Run":
        return replace(self, settings=self.settings | settings)


def _options(values: dict[str, Any]) -> list[str]:
    pairs = (
        (f"--{key.replace('_', '-')}", str(value)) if key in _FLAGS else ("--set", f"{key}={str(value).lower()}")
        for key, value in values.items()
    )
    return [word for pair in pairs for word in pair]


def resolved(word: str) -> str:
    return word.replace(DATA, os.environ["KERAS_BERT_DATA"])


def _files(folder: str, train: str = "train.tsv", test: str = "dev.tsv") -> tuple[str, str]:
    return f"{DATA}/{folder}/{train}", f"{DATA}/{folder}/{test}"


def _fixed(epochs: int, rate: float) -> dict[str, Any]:
    """All of the file trains and the last epoch is kept, as in a plain loop."""
    return {"epochs": epochs, "learning_rate": rate, "dev_share": 0}


_ONE_EPOCH = _fixed(1, 3e-5) | {"batch_size": 16}
_RANDOM_HEAD = {"pooling": "pooler", "fit_head": "never"}
_SST2, _STSB = _files("glue/SST-2"), _files("glue/STS-B")
_BANKING = _files("intent/banking77", "train.csv", "test.csv")
_WNUT = _files("ner/wnut17", "wnut17train.conll", "emerging.test.annotated")
_SQUAD = _files("qa/squad1", "train-v1.1-slice.json.gz", "dev-v1.1.json.gz")
_EWT = _files("syntax/ud_english_ewt", "en_ewt-ud-train.conllu.gz", "en_ewt-ud-test.conllu")
_SEMEVAL = _files("relation/semeval2010_task8", "TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT")
_SCITLDR = _files("summarization/scitldr", "train.jsonl.gz", "test.jsonl.gz")

COMPARED = {
    "mrpc-plain": Run("classify", *_files("glue/MRPC"), "accuracy", _fixed(2, 3e-4)),
    **{
        f"mrpc-{name}": Run("classify", *_files("glue/MRPC"), "accuracy", _ONE_EPOCH, start={"model": model})
        for name, model in (("distilroberta", "distilbert/distilroberta-base"), ("albert", "albert/albert-base-v2"))
    },
    "stsb-plain": Run("regress", *_STSB, "spearman", _fixed(2, 3e-4)),
    "banking77-plain": Run("classify", *_BANKING, "accuracy", _fixed(2, 1e-3) | _RANDOM_HEAD),
    "wnut17-plain": Run("tag", *_WNUT, "f1", _fixed(3, 1e-3)),
    "sst2-plain": Run("classify", *_SST2, "accuracy", _fixed(1, 3e-4) | _RANDOM_HEAD),
    "squad-plain": Run("qa", *_SQUAD, "f1", _fixed(1, 5e-4), limit=3000),
}
"""Both this toolkit and transformers train these, once with each of the `SEEDS`."""

_DISTILBERT = "distilbert/distilbert-base"
PUBLISHED = {
    "distilbert-sst2": Run(
        "classify", None, _SST2[1], "accuracy", start={"model": f"{_DISTILBERT}-uncased-finetuned-sst-2-english"}
    ),
    "distilbert-squad": Run(
        "qa", None, _SQUAD[1], "f1", start={"model": f"{_DISTILBERT}-cased-distilled-squad"}, limit=2000
    ),
}
"""Both score these models as they were published."""

_MINILM = {"model": "sentence-transformers/all-MiniLM-L6-v2"}
_CLINC = ("clinc150-train.jsonl", "clinc150-test.jsonl")
_CODAH = _files("multiple_choice/codah", test="test.tsv")

DEFAULTS = {
    "banking77": Run("classify", *_BANKING, "accuracy"),
    "banking77-minilm": Run("classify", *_BANKING, "accuracy", start=_MINILM),
    "banking77-shots": Run("classify", *_BANKING, "accuracy", {"shots": 8}),
    "banking77-shots-minilm": Run("classify", *_BANKING, "accuracy", {"shots": 8}, start=_MINILM),
    "clinc150": Run("classify", *_CLINC, "accuracy"),
    "clinc150-minilm": Run("classify", *_CLINC, "accuracy", start=_MINILM),
    "clinc150-shots-minilm": Run("classify", *_CLINC, "accuracy", {"shots": 8}, start=_MINILM),
    "sst2": Run("classify", *_SST2, "accuracy"),
    "sst2-shots-minilm": Run("classify", *_SST2, "accuracy", {"shots": 8}, start=_MINILM),
    "imdb": Run("classify", "imdb-train.jsonl", "imdb-test.jsonl", "accuracy"),
    "mrpc": Run("classify", *_files("glue/MRPC"), "accuracy"),
    "goemotions": Run("multilabel", *_files("multilabel/goemotions", "train.tsv.gz"), "micro_f1"),
    "stsb": Run("regress", *_STSB, "spearman"),
    "wnut17": Run("tag", *_WNUT, "f1"),
    "ewt": Run("tag", *_EWT, "accuracy"),
    "squad": Run("qa", *_SQUAD, "f1", limit=3000),
    "codah": Run("choice", *_CODAH, "accuracy"),
    "semeval": Run("relation", *_SEMEVAL, "macro_f1"),
    "scitldr": Run("extract", *_SCITLDR, "rouge1"),
}
"""What a user gets who gives no setting of training, once with each of the `SEEDS`."""

STATED = {
    "banking77-minilm-lora": Run("classify", *_BANKING, "accuracy", {"lora_rank": 8}, start=_MINILM),
    "ewt-frozen": Run("tag", *_EWT, "accuracy", {"epochs": 2, "frozen": True}),
    "codah-brief": Run("choice", *_CODAH, "accuracy", {"epochs": 3}),
    "scitldr-brief": Run("extract", *_SCITLDR, "rouge1", {"epochs": 4}),
    "stsb-embed": Run("embed", *_STSB, "spearman", {"epochs": 2}),
    "stsb-embed-untrained": Run("embed", None, _STSB[1], "spearman"),
    "stsb-embed-minilm": Run("embed", None, _STSB[1], "spearman", start=_MINILM),
    "wikitext": Run("fill-mask", "wikitext-train.jsonl", "wikitext-test.jsonl", "accuracy", {"epochs": 2}),
    "wikitext-untrained": Run("fill-mask", None, "wikitext-test.jsonl", "accuracy"),
    "chnsenticorp": Run(
        "classify",
        *_files("classification/chnsenticorp"),
        "accuracy",
        {"epochs": 2, "max_seq_length": 128},
        start={"vocab": "google-bert/bert-base-chinese", "config": "tiny"},
    ),
    "squad2": Run(
        "qa", "squad2-train.jsonl", "squad2-test.jsonl", "f1", {"epochs": 1}, start={"model": "squad-plain-0"}
    ),
}
"""Single runs with a few settings."""

RUNS = {f"{name}-{seed}": run.changed(seed=seed) for name, run in (DEFAULTS | COMPARED).items() for seed in SEEDS}
RUNS |= PUBLISHED | STATED
