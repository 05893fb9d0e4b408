import json
import signal

import numpy as np
import pytest
from task_samples import SAMPLES, untrained_model

import keras_bert
from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.layers.config import BertConfig
from keras_bert.tasks.classify import Classify
from keras_bert.tasks.regress import Regress
from keras_bert.training.engine.loop import DivergedError
from keras_bert.training.jobs import finetune as job
from keras_bert.training.jobs.recipe import default_rate
from keras_bert.training.jobs.task_run import default_epochs

QUICK = {"xla": False, "precision": "float32", "batch_size": 16, "learning_rate": 5e-3, "epochs": 2}
FLAGS = ("--set", "xla=false", "--set", "precision=float32", "--batch-size", 16)


@pytest.fixture(scope="module")
def start(tmp_path_factory, vocabulary):
    return untrained_model("classify", tmp_path_factory.mktemp("start"), vocabulary, depth=1)


@pytest.fixture(scope="module")
def train(start):
    return start.parent / "train.jsonl"


@pytest.fixture
def finetune(start, train, tmp_path):
    def run(output="model", task="classify", train=train, model=start, **settings):
        result = keras_bert.finetune(task, train, tmp_path / output, model=model, **QUICK | settings)
        return result, load_checkpoint(tmp_path / output)

    return run


@pytest.fixture
def dev_scores(monkeypatch):
    """Dictates the development score of one epoch after another. A function among them is called for its score."""

    def dictate(*scores):
        remaining = iter(scores)
        monkeypatch.setattr(Classify, "examine", lambda *_: [])
        monkeypatch.setattr(
            Classify, "score", lambda *_: {"accuracy": one() if callable(one := next(remaining)) else one}
        )

    return dictate


@pytest.fixture
def untrained(monkeypatch):
    """Runs end at once with their starting model. The score is the rate, and a rate above 1 diverges."""
    tasks = []

    def train(run, folder, settings):
        tasks.append(run.task)
        if settings.learning_rate > 1:
            raise DivergedError("the loss is not finite")
        result = {"output": folder.path, "learning_rate": settings.learning_rate, "seed": settings.seed}
        result["dev"] = {"accuracy": settings.learning_rate}
        folder.begin()
        folder.finish(run.start, result)
        return result

    monkeypatch.setattr(job._Job, "_train", train)
    return tasks


def moved(start, trained):
    before = load_checkpoint(start).weights
    return {name: np.abs(value - before[name]).max() for name, value in trained.weights.items() if name in before}


def test_the_command_learns_prints_the_dev_score_of_its_model_and_is_not_repeated(start, train, tmp_path, run_cli):
    command = ["finetune", "classify", "--model", start, "--train", train, "--dev", train, "--output", tmp_path]
    result = run_cli(*command, *FLAGS, "--epochs", 12, "--learning-rate", 0.01, "--set", "dropout=0").json
    assert (result["train_examples"], result["dev_examples"], result["steps"]) == (80, 80, 60)
    assert result["dev"]["accuracy"] > 0.9
    assert keras_bert.evaluate(tmp_path, train) == result["dev"] | {"examples": 80, "truncated": 0}
    assert run_cli(*command, "--config", tmp_path / "settings.yaml").json == result
    refusal = run_cli(*command, "--config", tmp_path / "settings.yaml", "--seed", 1)
    assert refusal.status == 2 and "seed was 0 and is now 1" in refusal.stderr


def test_patience_stops_the_run_and_the_best_epoch_is_kept_across_a_restart(finetune, dev_scores):
    settings = {"schedule": "constant", "warmup": 0}

    def interrupt():
        signal.raise_signal(signal.SIGINT)
        return 0.5

    dev_scores(0.1, interrupt)
    with pytest.raises(KeyboardInterrupt):  # In the last validation, it lets the run finish first.
        finetune("two", **settings)
    _, two_epochs = finetune("two", **settings)

    dev_scores(0.1, 0.6, interrupt, 0.4, 0.6)
    with pytest.raises(KeyboardInterrupt):
        finetune(epochs=9, patience=2, overwrite=True, **settings)
    result, kept = finetune(epochs=9, patience=2, overwrite=True, **settings)
    assert (result["best_epoch"], result["steps"], result["dev_examples"]) == (2, 4 * 5, 8)
    np.testing.assert_equal(kept.weights, two_epochs.weights)


@pytest.mark.integration
@pytest.mark.parametrize(("scores", "warns"), [((0.5, 0.6), True), ((0.6, 0.601), False), ((0.6, 0.5), False)])
def test_a_run_says_if_it_ends_while_it_still_improves(scores, warns, finetune, dev_scores, caplog):
    dev_scores(*scores)
    finetune()
    assert ("still improved" in caplog.text and "epochs=4" in caplog.text) == warns


@pytest.mark.integration
def test_a_sweep_tries_every_rate_with_every_seed_and_keeps_the_best(start, train, tmp_path, run_cli, dev_scores):
    dev_scores(0.1, 0.2, 0.9, 0.3)
    command = ["finetune", "classify", "--model", start, "--train", train, "--output", tmp_path, *FLAGS, "--epochs", 1]
    result = run_cli(*command, "--sweep-rates", "1e-3,2e-3", "--sweep-seeds", "4,5").json
    trials = [(trial["learning_rate"], trial["seed"]) for trial in result["sweep"]]
    assert (
        trials == [(1e-3, 4), (1e-3, 5), (2e-3, 4), (2e-3, 5)]
        and (result["learning_rate"], result["seed"]) == trials[2]
    )
    best = load_checkpoint(tmp_path / "sweep" / "rate-0.002-seed-4")
    np.testing.assert_equal(load_checkpoint(tmp_path).weights, best.weights)


def test_a_sweep_goes_on_past_a_rate_that_diverges(finetune, untrained):
    result, _ = finetune(sweep_rates=[0.1, 9, 0.2])
    assert [trial["dev"] for trial in result["sweep"]] == [{"accuracy": 0.1}, None, {"accuracy": 0.2}]
    assert result["learning_rate"] == 0.2
    with pytest.raises(keras_bert.InputError, match="not finite in any trial"):
        finetune("other", sweep_rates=[8, 9])


def test_overwrite_repeats_the_trials_of_a_finished_sweep_and_not_of_a_stopped_one(finetune, untrained, tmp_path):
    finetune(sweep_seeds=[0, 1])
    finetune(sweep_seeds=[0, 1], overwrite=True)
    assert len(untrained) == 4
    for folder in ("model", "model/sweep/rate-0.005-seed-1"):
        (tmp_path / folder / "model.json").unlink()
    finetune(sweep_seeds=[0, 1], overwrite=True)
    assert len(untrained) == 5


@pytest.mark.parametrize(("task", "option"), [("multilabel", "threshold"), ("qa", "no_answer_threshold")])
def test_a_given_threshold_is_tuned_only_on_request(task, option, finetune, untrained, tmp_path):
    for name, given in enumerate([{}, {option: 0.3}, {option: 0.3, "tune_threshold": True}]):
        finetune(str(name), task, SAMPLES[task].write(tmp_path), **given)
    assert [one.tune_threshold for one in untrained] == [True, False, True]


def test_embed_needs_rivals_in_its_batch(finetune, untrained, tmp_path):
    with pytest.raises(keras_bert.InputError, match="comparing the examples of a batch"):
        finetune("single", "embed", SAMPLES["embed"].write(tmp_path), batch_size=1)


def test_another_keras_backend_is_refused_with_the_way_out(start, finetune, monkeypatch):
    monkeypatch.setattr("keras.config.backend", lambda: "jax")
    for call in (finetune, lambda: keras_bert.load(start)):
        with pytest.raises(keras_bert.InputError, match=r"runs on jax.*KERAS_BACKEND=tensorflow"):
            call()


def test_a_frozen_encoder_stays_under_a_new_head_on_its_layers(start, finetune, tmp_path):
    result, trained = finetune(frozen=True, shots=3, dev_share=0)
    assert result["train_examples"] == 6
    assert trained.weights.pop("head/dense/kernel").shape == (2 * 32, 2)
    assert [name for name, change in moved(start, trained).items() if change] == ["head/dense/bias"]
    assert keras_bert.load(tmp_path / "model").task.frozen


def test_layer_decay_slows_each_layer_below_the_head(start, finetune):
    # Adam's first step moves every weight with a gradient by the rate.
    _, trained = finetune(layer_decay=0.5, epochs=1, batch_size=80, dev_share=0, weight_decay=0, epsilon=1e-12)
    changes = moved(start, trained)
    names = ("head/dense/kernel", "block_0/feed_forward/expansion/kernel", "token_embedding/table")
    assert [changes[name] for name in names] == pytest.approx([5e-3, 2.5e-3, 1.25e-3], rel=1e-2)


@pytest.mark.parametrize(("rename", "keeps"), [({}, True), ({"pos": "good", "neg": "bad"}, False)])
def test_a_trained_head_stays_only_for_its_own_labels_in_their_order(rename, keeps, finetune, tmp_path, vocabulary):
    start = untrained_model("classify", tmp_path / "start", vocabulary, depth=1, labels=("pos", "neg"))
    rows = [row | {"label": rename.get(row["label"], row["label"])} for row in SAMPLES["classify"].rows()]
    (tmp_path / "new.json").write_text(json.dumps(rows))
    _, trained = finetune(train=tmp_path / "new.json", model=start, learning_rate=1e-9, epochs=1, dev_share=0, seed=1)
    assert (moved(start, trained)["head/dense/kernel"] < 1e-6) == keeps
    assert trained.task["labels"] == (["pos", "neg"] if keeps else ["bad", "good"])


@pytest.mark.integration
def test_class_weights_move_the_scores_from_the_class_shares_to_even(finetune, tmp_path):
    (tmp_path / "skewed.csv").write_text("text,label\n" + "it,pos\n" * 2 + "it,neg\n" * 14)
    scores = []
    for weighted in (False, True):
        settings = {"epochs": 80, "dropout": 0, "attention_dropout": 0, "dev_share": 0, "overwrite": True}
        finetune(train=tmp_path / "skewed.csv", class_weights=weighted, **settings)
        scores.append(keras_bert.load(tmp_path / "model").predict("it")[0]["scores"]["pos"])
    assert scores == pytest.approx([2 / 16, 0.5], abs=0.04)


@pytest.mark.integration
def test_an_embedding_model_keeps_its_pooling_and_learns_from_plain_pairs(finetune, tmp_path, vocabulary):
    start = untrained_model("embed", tmp_path / "start", vocabulary, depth=1, pooling="cls", normalize=True)
    pairs = zip(["cat", "dog", "film", "book", "food", "bob"], ["red", "one", "bad", "two", "is", "of"], strict=True)
    (file := tmp_path / "pairs.csv").write_text("text,text_pair\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    result, trained = finetune(task="embed", train=file, dev=file, model=start, epochs=60, dropout=0)
    assert (trained.task["pooling"], trained.task["normalize"], result["dev"]["mrr"]) == ("cls", True, 1)


@pytest.mark.integration
def test_a_tuned_threshold_is_stored_and_gives_the_printed_score(finetune, tmp_path):
    file = SAMPLES["multilabel"].write(tmp_path)
    result, trained = finetune(task="multilabel", train=file, dev=file)
    assert trained.task["threshold"] != 0.5
    assert keras_bert.evaluate(tmp_path / "model", file)["micro_f1"] == result["dev"]["micro_f1"]


@pytest.mark.parametrize(
    ("dev", "flags", "message"),
    [
        ("good,pos\nso so,meh\n", [], "dev.csv, line 3: the label 'meh' is not among those of training"),
        (None, ["--set", "dev_share=0", "--set", "patience=1"], "needs development examples"),
        (None, ["--set", "dev_share=0", "--sweep-seeds", "1,2"], "needs development examples"),
        (None, ["--shots", 4, "--set", "target_precision=0.9"], "threshold needs development examples"),
        (None, ["--set", "target_precision=0.9", "--set", "abstain_below=0.5"], "only one of the two"),
        (None, ["--sweep-rates", "fast"], "sweep_rates cannot be 'fast'"),
        (None, ["--sweep-seeds", "-1"], "sweep_seeds cannot be '-1'"),
        (None, ["--max-seq-length", 65], "this model has 64 positions"),
        (None, ["--vocab", "vocab.txt"], "give either --model"),
        (None, ["--set", "hidden_size=8"], "this model has hidden_size 32"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(dev, flags, message, start, train, tmp_path, run_cli):
    if dev:
        (tmp_path / "dev.csv").write_text(f"text,label\n{dev}")
        flags = ["--dev", tmp_path / "dev.csv"]
    outcome = run_cli("finetune", "classify", "--model", start, "--train", train, "--output", tmp_path / "out", *flags)
    assert outcome.status == 2 and message in outcome.stderr and not (tmp_path / "out").exists()


def test_a_single_class_is_refused_with_its_line(finetune, tmp_path):
    (tmp_path / "one.csv").write_text("text,label\ngood,pos\ngreat,pos\n")
    with pytest.raises(keras_bert.InputError, match=r"one\.csv, line 2: every row .* 'pos'"):
        finetune(train=tmp_path / "one.csv")


def test_defaults_are_the_papers_for_base_and_give_a_small_file_more_epochs(vocabulary):
    base, tiny = (Checkpoint(BertConfig(hidden_size=width, num_heads=2), vocabulary, {}) for width in (768, 128))
    assert default_rate(base, frozen=False) in (2e-5, 3e-5, 5e-5)
    assert default_rate(tiny, frozen=False) == 3e-4
    assert [default_epochs(examples, 32) for examples in (67_349, 1600, 40)] == [3, 10, 30]


def test_a_task_with_nothing_to_calibrate_is_scored_once_an_epoch(finetune, tmp_path, monkeypatch):
    calls, examine = [], Regress.examine
    monkeypatch.setattr(Regress, "examine", lambda *given: calls.append(1) or examine(*given))
    file = SAMPLES["regress"].write(tmp_path)
    result, _ = finetune(task="regress", train=file, dev=file, epochs=2)
    assert len(calls) == 2 and "spearman" in result["dev"]
