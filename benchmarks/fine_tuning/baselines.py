"""For each task, answers that need no model. They are scored as a model's are."""

import collections
import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from runs import RUNS, resolved

from keras_bert.readers import Columns
from keras_bert.tasks.catalogue import task_class
from keras_bert.tasks.rouge import words_of
from keras_bert.tasks.task import Answer, Row

Rows = Sequence[Row]
Guess = tuple[str, Callable[[Row], Answer]]


def _commonest(values: Iterable[Hashable]) -> Any:
    return collections.Counter(values).most_common(1)[0][0]


def _label(train: Rows) -> Guess:
    label = _commonest(row["label"] for row in train if row["label"] != "Other")
    return "commonest class", lambda row: {"label": label}


def _labels(train: Rows) -> Guess:
    label = _commonest(label for row in train for label in row["labels"])
    return "commonest label", lambda row: {"labels": [label]}


def _choice(train: Rows) -> Guess:
    choice = _commonest(row["choice"] for row in train)
    return "commonest position", lambda row: {"choice": choice}


def _overlap(train: Rows) -> Guess:
    def guess(row: Row) -> Answer:
        first, second = (set(words_of(row[name])) for name in ("text", "text_pair"))
        return dict.fromkeys(("value", "similarity"), len(first & second) / len(first | second))

    return "share of common words", guess


def _tags(train: Rows) -> Guess:
    seen = collections.defaultdict(list)
    for row in train:
        for word, tag in zip(row["words"], row["tags"], strict=True):
            seen[word.lower()].append(tag)
    usual = {word: _commonest(tags) for word, tags in seen.items()}
    other = _commonest(tag for row in train for tag in row["tags"])
    return "each word's commonest tag", lambda row: {"tags": [usual.get(word.lower(), other) for word in row["words"]]}


def _answer(train: Rows) -> Guess:
    if not all(row["answers"] for row in train):
        return "never answers", lambda row: {"answer": ""}

    def guess(row: Row) -> Answer:
        asked = set(words_of(row["question"]))
        nearest = max(map(words_of, row["context"].split(". ")), key=lambda words: len(asked.intersection(words)))
        return {"answer": " ".join(word for word in nearest if word not in asked)}

    return "the nearest sentence's other words", guess


def _lead(train: Rows) -> Guess:
    return "first sentence", lambda row: {"sentences": row["sentences"][:1]}


GUESSES = {
    "classify": _label,
    "relation": _label,
    "multilabel": _labels,
    "choice": _choice,
    "regress": _overlap,
    "embed": _overlap,
    "tag": _tags,
    "qa": _answer,
    "extract": _lead,
}


def _commonest_token(model: str, test: Rows) -> tuple[str, float]:
    from keras_bert import Tokenizer, Vocabulary

    ids = Tokenizer(Vocabulary.load(model)).tokenize([row["text"] for row in test]).values.numpy().tolist()
    return "commonest token", ids.count(_commonest(ids)) / len(ids)


def baseline(name: str) -> tuple[str, float]:
    """What the baseline of a run does, and its score. It is stored beside the run."""
    if not (stored := Path(f"{name}.baseline.json")).exists():
        run = RUNS[name]
        cls = task_class(run.task)
        train, test = (cls.read(resolved(path), Columns()) for path in (run.train or run.test, run.test))
        if run.task == "fill-mask":
            found = _commonest_token(run.start["model"], test.rows)
        else:
            task, (description, guess) = cls(**cls.infer(train)), GUESSES[run.task](train.rows)
            rows = task.conform(test).rows[: run.limit]
            found = description, task.score(rows, [guess(row) for row in rows])[run.metric]
        stored.write_text(json.dumps(found))
    description, score = json.loads(stored.read_text())
    return description, score
