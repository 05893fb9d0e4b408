"""What `finetune` chooses where the user gave nothing, and that it leaves alone what was given."""

import json
from pathlib import Path

import numpy as np
import pytest

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.storage.stamped import write_stamped
from keras_bert.tasks.classify import Classify
from keras_bert.tasks.embed.task import Embed
from keras_bert.tasks.multilabel import Multilabel
from keras_bert.tasks.regress import Regress
from keras_bert.training.jobs.planning import make_plan
from keras_bert.training.jobs.recipe import refuse_misplaced
from keras_bert.training.settings import FinetuneSettings

EMBEDDING = {"name": "embed", "pooling": "cls"}


@pytest.fixture
def plan(vocabulary, tmp_path):
    def make(
        classes, each, stored=None, weights=("pooler/dense/bias",), dev=None, options=(), overwrite=False, **given
    ):
        labels = tuple(map(str, range(classes)))
        rows = [{"text": f"{label} {index}", "label": label} for label in labels for index in range(each)]
        config = BertConfig(hidden_size=128, num_heads=2)
        start = Checkpoint(config, vocabulary, {name: np.zeros(2) for name in weights}, stored)
        task = Classify(labels=labels, **dict(options))
        return make_plan(task, start, rows, dev, FinetuneSettings(**given), given | dict(options), tmp_path, overwrite)

    return make


def test_many_classes_get_more_steps_and_a_higher_rate_and_the_head_a_higher_one_still(plan):
    two, many = plan(2, 500).settings, plan(50, 20).settings
    assert many.min_steps > two.min_steps and many.new_learning_rate > many.learning_rate > two.learning_rate


def test_plenty_of_examples_take_two_epochs_only_if_those_are_steps_enough(plan):
    assert (plan(2, 25_000).settings.epochs, plan(2, 25_000, batch_size=512).settings.epochs) == (2, None)


def test_sentences_with_their_phrases_take_one_pass_and_are_held_out_together(vocabulary, tmp_path):
    phrases = [[f"{word}{index}" for word in "abcde"[:end]] for index in range(10_000) for end in range(1, 6)]
    rows = [{"text": " ".join(words), "label": "xy"[len(words) % 2]} for words in phrases]
    start = Checkpoint(BertConfig(), vocabulary, {"pooler/dense/bias": np.zeros(2)})
    found = make_plan(Classify(labels=("x", "y")), start, rows, None, FinetuneSettings(), {}, tmp_path, False)
    train, dev = ({row["text"].split()[0] for row in part} for part in (found.train, found.dev))
    assert found.settings.epochs == 1 and len(found.dev) == 2000 and train.isdisjoint(dev)


def test_settings_that_are_given_keep_their_meaning(plan):
    given = {"learning_rate": 1e-5, "epochs": 1, "dev_share": 0.5, "fit_head": "never", "calibrate": False}
    found = plan(50, 8, EMBEDDING, options={"pooling": "pooler"}, **given)
    assert found.settings.model_dump(include=set(given)) == given
    assert (found.settings.new_learning_rate, found.task.pooling, len(found.dev)) == (None, "pooler", 200)


@pytest.mark.parametrize(
    ("classes", "each", "stored", "given", "method", "holds_out"),
    [
        (50, 8, EMBEDDING, {}, "twice", False),
        (50, 100, EMBEDDING, {"shots": 8}, "twice", False),
        (100, 3, EMBEDDING, {}, "only", False),
        (10, 8, EMBEDDING, {}, "only", False),
        (50, 8, EMBEDDING, {"target_precision": 0.9}, "only", False),
        (50, 8, EMBEDDING, {"fit_head": "only"}, "only", False),
        (50, 100, EMBEDDING, {}, "first", True),
        (50, 8, EMBEDDING, {"epochs": 3}, "first", True),
        (50, 8, None, {}, "first", False),
        (50, 8, None, {"target_precision": 0.9}, "first", True),
        (2, 8, None, {}, "only", False),
        (1001, 2, EMBEDDING, {}, None, True),
        (2, 100, None, {"shots": 50}, "first", False),
    ],
)
def test_the_method_follows_the_model_and_the_labels(classes, each, stored, given, method, holds_out, plan):
    found = plan(classes, each, stored, **given)
    assert (found.settings.fit_head, bool(found.dev)) == (method, holds_out)
    assert found.task.pooling == ("cls" if stored else "mean")


@pytest.mark.parametrize("stored_pooling", [{}, {"pooling": "mean"}])
def test_a_trained_head_stays_with_its_pooling_and_is_not_fitted_again(stored_pooling, plan):
    stored = {"name": "classify", "labels": ["0", "1"], **stored_pooling}
    found = plan(2, 100, stored, ["head/dense/bias"])
    assert (found.task.pooling, found.settings.fit_head) == (stored.get("pooling", "pooler"), None)
    assert "head/dense/bias" in found.start.weights
    assert not plan(2, 100, stored, ["head/dense/bias"], options={"pooling": "cls"}).start.weights


@pytest.mark.parametrize("case", [{"weights": ()}, {"options": {"pair": True}}, {"options": {"frozen": True}}])
def test_new_weights_pairs_and_frozen_features_train_as_in_the_paper(case, plan):
    found = plan(50, 20, **case)
    assert (found.task.pooling, found.settings.fit_head, found.settings.new_learning_rate) == ("pooler", None, None)


@pytest.mark.parametrize(
    ("count", "given", "held_out", "epochs"),
    [(900, {}, 0, 4), (900, {"patience": 1}, 90, None), (900, {"dev_share": 0.2}, 180, None), (3000, {}, 300, None)],
)
def test_an_embedding_model_adapts_on_all_of_a_few_pairs(count, given, held_out, epochs, vocabulary, tmp_path):
    rows = [{"text": f"query {index}", "text_pair": f"passage {index}"} for index in range(count)]
    start = Checkpoint(BertConfig(), vocabulary, {"pooler/dense/bias": np.zeros(2)}, EMBEDDING)
    found = make_plan(Embed(), start, rows, None, FinetuneSettings(**given), given, tmp_path, False)
    assert (len(found.dev), found.settings.epochs) == (held_out, epochs)


def test_a_setting_of_another_task_is_refused():
    with pytest.raises(InputError, match="target_precision is for classify and relation"):
        refuse_misplaced(Regress, FinetuneSettings(target_precision=0.9))
    with pytest.raises(InputError, match="twice is for one label a text"):
        refuse_misplaced(Multilabel, FinetuneSettings(fit_head="twice"))


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_that_the_first_release_stopped_keeps_its_settings_and_what_it_held_out(overwrite, plan, tmp_path):
    old = plan(50, 20, EMBEDDING, shots=8, patience=2, dev_share=0.1, learning_rate=3e-4, options={"pooling": "pooler"})
    stored = old.identity(old.settings).stored()
    first_release = json.loads((Path(__file__).parents[2] / "releases/0.1.0/stopped-finetune/run.json").read_text())
    for name in ("task", "training"):
        stored[name] = {key: stored[name][key] for key in first_release[name]}
    write_stamped(tmp_path / "run.json", "run", 1, stored)
    found = plan(50, 20, EMBEDDING, shots=8, patience=2, overwrite=overwrite)
    assert not found.identity(found.settings).changes(stored, "run.json")
    assert (len(found.dev), found.settings.fit_head, found.settings.calibrate) == (100, None, None)
