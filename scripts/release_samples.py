"""Writes toy samples of the stored formats into tests/releases/VERSION, with the answers that this release gives.

python scripts/release_samples.py

Run it once for each release. Later releases must open the samples as they are, so it replaces none.
"""

import contextlib
import itertools
import json
import shutil
import signal
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import keras_bert
import keras_bert_pipelines
from keras_bert.training.engine.callbacks import Monitor

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / "tests" / "releases" / keras_bert.__version__

ANIMALS, VERBS, THINGS = ("cat", "dog", "owl"), ("likes", "fears"), ("rain", "snow", "café")
FACTS = list(itertools.product(ANIMALS, VERBS, THINGS))
TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "the", "##s", "like", "fear", *ANIMALS, *THINGS)
TEXTS = ["The owl likes the café.", "Dogs fear snow", "The cafe"]
SUBWORDS = {"bpe": 280, "unigram": 36}

SIZES = {"num_layers": 1, "hidden_size": 8, "num_heads": 2, "intermediate_size": 16, "max_positions": 16}
# Without dropout, whose masks a release may draw differently. Large weights make the answers differ from text to text.
MODEL = SIZES | {"dropout": 0, "attention_dropout": 0, "initializer_range": 0.3}
TRAINING = {"batch_size": 6, "learning_rate": 0.02, "steps_per_execution": 1, "xla": False, "precision": "float32"}


def write_lines(name: str, rows: list[dict[str, str]]) -> None:
    Path(name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def write_trees(name: str) -> None:
    with open(name, "w", encoding="utf-8") as file:
        for animal, verb, thing in FACTS:
            words = [("the", "DET", 2, "det"), (animal, "NOUN", 3, "nsubj"), (verb, "VERB", 0, "root")]
            words += [("the", "DET", 5, "det"), (thing, "NOUN", 3, "obj")]
            for number, (word, tag, head, label) in enumerate(words, 1):
                print(number, word, word, tag, "_", "_", head, label, "_", "_", sep="\t", file=file)
            print(file=file)


def stopped_and_finished(train: Callable[[str], Any], step: int, stopped: str, finished: str) -> None:
    """One run twice: as Ctrl-C leaves it after `step`, and to its end without a stop."""
    original = Monitor.on_train_batch_end

    def press(monitor: Monitor, batch: int, logs: dict[str, float]) -> None:
        original(monitor, batch, logs)
        if monitor.model.step == step:
            signal.raise_signal(signal.SIGINT)

    with mock.patch.object(Monitor, "on_train_batch_end", press), contextlib.suppress(KeyboardInterrupt):
        train(stopped)
    train(finished)


def write_export() -> list[dict[str, Any]]:
    """The classifier's export and its answers. Even a toy's graph is half a megabyte, so it is stored compressed."""
    keras_bert.export("classifier", "export")
    own_folders = (ROOT, Path.cwd(), sys.prefix)
    with tarfile.open("export.tar.xz", "w:xz", preset=9) as archive:
        for file in sorted(filter(Path.is_file, Path("export").rglob("*"))):
            if held := [folder for folder in own_folders if str(folder).encode() in file.read_bytes()]:
                raise SystemExit(f"{file} holds the local path {held[0]}.")
            entry = tarfile.TarInfo(str(file))  # Without the owner and the time.
            entry.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(entry, content)
    return keras_bert.query("export", TEXTS)


def write_samples() -> None:
    """Into the working folder, by relative paths: some formats store the paths that they were given."""
    sentences = [f"The {animal} {verb} the {thing}." for animal, verb, thing in FACTS]
    write_lines("corpus.jsonl", [{"text": " ".join(sentences[start::6])} for start in range(6)])
    # Of several lengths, so that fine-tuning packs them by default.
    labelled = [{"text": f"{a} {verb}{f' {b}' * (9 if a == 'owl' else 1)}", "label": verb} for a, verb, b in FACTS]
    write_lines("labelled.jsonl", labelled)
    write_lines("pairs.jsonl", [{"source": f"the {a} {verb} the {b}", "target": f"{b} {a}"} for a, verb, b in FACTS])
    write_trees("trees.conllu")

    keras_bert.Vocabulary(TOKENS, lowercase=True, strip_accents=False).save("vocabulary")
    for algorithm, size in SUBWORDS.items():
        keras_bert_pipelines.learn_vocabulary("corpus.jsonl", f"{algorithm}/vocab.txt", algorithm=algorithm, size=size)
    keras_bert_pipelines.prepare("corpus.jsonl", "vocabulary", "records", max_seq_length=16, dupe_factor=3)

    def pretrain(output: str, config: str | None = None) -> None:
        keras_bert.pretrain("records", output, config=config, steps=8, **MODEL, **TRAINING)

    def finetune(output: str, pack: bool | None = None) -> None:
        keras_bert.finetune("classify", "labelled.jsonl", output, model="encoder", epochs=4, pack=pack, **TRAINING)

    stopped_and_finished(pretrain, 4, "stopped-pretrain", "encoder")
    stopped_and_finished(lambda output: pretrain(output, "modern-tiny"), 4, "stopped-modern", "modern")
    stopped_and_finished(finetune, 7, "stopped-finetune", "classifier")
    stopped_and_finished(lambda output: finetune(output, pack=False), 7, "stopped-bucketed", "bucketed")
    keras_bert.distill("classifier", "labelled.jsonl", "student", epochs=2, **MODEL, **TRAINING)
    settings = {"epochs": 40, "dev_share": 0, "max_target_length": 4, "pack": False, **TRAINING}
    keras_bert.finetune("generate", "pairs.jsonl", "generator", model="encoder", **settings)
    keras_bert.probe_syntax("encoder", "report", train="trees.conllu", test="trees.conllu", rank=4)
    Path("syntax-probe").mkdir()
    for file in Path("report").glob("probe.*"):
        shutil.copy(file, "syntax-probe")

    parsed = keras_bert.probe_syntax("encoder", "report", syntax_probe="syntax-probe", texts=TEXTS, overwrite=True)
    answers = {
        "texts": TEXTS,
        "tokenize": list(keras_bert.tokenize(TEXTS, "vocabulary")),
        "subwords": {name: list(keras_bert.tokenize(TEXTS, name)) for name in SUBWORDS},
        "evaluate": keras_bert.evaluate("encoder", "records", split="train"),
        "predict": {name: keras_bert.load(name).predict(TEXTS) for name in ("classifier", "generator")},
        "parses": parsed["parses"],
        "query": write_export(),
    }
    Path("answers.json").write_text(json.dumps(answers, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if TARGET.exists():
        raise SystemExit(f"{TARGET} exists. Delete it only if that version has not been released.")
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        write_samples()
        # TensorBoard's files are not a format of ours, and name the host.
        unwanted = ("tensorboard", "report", "export", "corpus.jsonl", "pairs.jsonl", "trees.conllu")
        shutil.copytree(work, TARGET, ignore=shutil.ignore_patterns(*unwanted))
