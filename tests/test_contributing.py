"""The task that the contributor's guide adds, taken from the guide's own text."""

import ast
import csv
import itertools
import re
import sys
import types
from pathlib import Path

import pytest

import keras_bert
from keras_bert.tasks.catalogue import TASKS

GUIDE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text(encoding="utf-8")
COUNTS = {"one": 1, "two": 2, "three": 3}


@pytest.fixture(autouse=True)
def with_the_guides_task(monkeypatch, tmp_path):
    source, line = (re.search(rf"```{kind}\n(.*?)```", GUIDE, re.S)[1] for kind in ("python", "text"))
    module = types.ModuleType(re.search(r"Save it as `(.+)\.py`", GUIDE)[1].replace("/", "."))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, vars(module))
    monkeypatch.setitem(TASKS, *ast.literal_eval(f"{{{line}}}").popitem())
    monkeypatch.chdir(tmp_path)


def write_counts(rows):
    with open("counts.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "value"), *rows])


def test_the_guides_task_refuses_what_is_no_count(run_cli):
    write_counts([("one cat", 1), ("half a cat", 0.5)])
    outcome = run_cli("finetune", "count", "--train", "counts.csv", "--vocab", "vocab.txt", "--output", "model")
    assert outcome.status == 2 and "counts.csv, line 3: 0.5 is not a count" in outcome.stderr


@pytest.mark.integration
def test_the_guides_task_is_learned_scored_and_served(run_cli, vocabulary):
    phrases = itertools.product(COUNTS, ("red", "green", "blue", "good"), ("cat", "dog", "book", "film"))
    write_counts([(" ".join(words), COUNTS[words[0]]) for words in phrases])
    vocabulary.save(".")
    model = {"hidden_size": 32, "num_layers": 1, "num_heads": 2, "intermediate_size": 64, "initializer_range": 0.1}
    training = {"epochs": 30, "batch_size": 16, "learning_rate": 5e-3, "xla": False, "dev_share": 0}
    settings = [f"--set={key}={value}" for key, value in (model | training).items()]
    trained = run_cli("finetune", "count", "--train=counts.csv", "--vocab=vocab.txt", "--output=model", *settings)
    assert trained.json["train_examples"] == 48
    assert run_cli("evaluate", "--model", "model", "--data", "counts.csv", "--report", "report").json["accuracy"] > 0.9

    texts = ["three red cat", "one good film"]
    means = [answer["mean"] for answer in run_cli("predict", "--model", "model", stdin="\n".join(texts)).rows]
    assert means == pytest.approx([3, 1], abs=0.5)
    assert run_cli("export", "--model", "model", "--output", "served").json["task"] == "count"
    assert [answer["mean"] for answer in keras_bert.query("served", texts)] == pytest.approx(means, abs=1e-4)
