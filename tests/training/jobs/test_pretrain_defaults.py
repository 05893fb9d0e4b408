"""What a run chooses for itself, and what it tells of its progress."""

import dataclasses
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from record_folders import random_features, write_records
from training_runs import QUICK

from keras_bert import BertConfig, InputError, pretrain
from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.checkpoints.provenance import describe_model
from keras_bert.records.folder import Records
from keras_bert.records.frequencies import frequency_loss, token_frequencies
from keras_bert.records.reader import training_batches
from keras_bert.settings import gather
from keras_bert.training.engine import heldout
from keras_bert.training.jobs.pretrain_defaults import choices
from keras_bert.training.jobs.recipe import default_rate
from keras_bert.training.settings import PretrainSettings

RELEASE = Path(__file__).parents[2] / "releases/0.1.0"


def settled(records, config, weights=None, of_keras=None, **settings):
    values = gather(config, settings, model=BertConfig, pretrain=PretrainSettings)
    model, job, opened = BertConfig(**values["model"]), PretrainSettings(**values["pretrain"]), Records.open(records)
    start = Checkpoint(model, opened.vocabulary, weights or {})
    chosen = choices(start, job, [opened], {*values["model"], *values["pretrain"]}, of_keras)
    return model.model_dump() | job.model_dump() | chosen


def holds(found, **expected):
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize("recipe", ["paper-base", "paper-large"])
def test_the_papers_recipes_keep_the_papers_settings(records, recipe):
    found = settled(records, recipe)
    holds(found, optimizer="bert_adam", learning_rate=1e-4, schedule="linear", warmup=0.01, weight_decay=0.01)
    holds(found, beta_1=0.9, beta_2=0.999, epsilon=1e-6, clip_norm=1, softmax_samples=None, masking_rates=())
    holds(found, initialization="random", initializer_range=0.02, use_dropout=True, dropout=0.1)


def test_only_new_weights_get_the_quick_start(records):
    holds(settled(records, "tiny", steps=50), optimizer="muon", initialization="informed", softmax_samples=2000)
    holds(settled(records, "tiny", {"trained": 1}), optimizer="adamw", softmax_samples=None, learning_rate=2e-4)
    holds(settled(records, "base"), optimizer="muon", softmax_samples=None, initializer_range=0.02)


def test_dropout_is_on_in_a_run_of_many_passes_or_where_it_is_asked_for(records):
    for settings, expected in (({"steps": 50}, False), ({"steps": 500}, True), ({"steps": 50, "dropout": 0.2}, True)):
        assert settled(records, "tiny", **settings)["use_dropout"] is expected


def test_what_a_user_gives_is_kept(records):
    found = settled(records, "tiny", optimizer="adamw", warmup=0.2, softmax_samples=None)
    holds(found, optimizer="adamw", learning_rate=6e-4, warmup=0.2, softmax_samples=None)


def test_lamb_starts_from_random_weights_since_it_hardly_moves_zeros(records):
    holds(settled(records, "tiny", optimizer="lamb"), initialization="random", initializer_range=0.02)
    found = settled(records, "tiny", of_keras=keras.optimizers.Lamb(), optimizer="keras")
    holds(found, initialization="random", initializer_range=0.02)


def test_a_model_that_trained_without_dropout_keeps_it_for_fine_tuning(records, tmp_path):
    pretrain(records, tmp_path, **QUICK)
    assert json.loads((tmp_path / "run.json").read_text())["training"]["use_dropout"] is False
    assert json.loads((tmp_path / "model.json").read_text())["config"]["dropout"] == 0.1


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_of_the_first_release_continues_under_the_command_that_started_it(tmp_path, caplog, overwrite):
    """That command named neither the optimiser nor the schedule, whose defaults have changed."""
    caplog.set_level("INFO")
    output = shutil.copytree(RELEASE / "stopped-pretrain", tmp_path / "run")
    sizes = {"hidden_size": 8, "num_layers": 1, "num_heads": 2, "intermediate_size": 16, "max_positions": 16}
    given = {"dropout": 0, "attention_dropout": 0, "initializer_range": 0.3, "batch_size": 6, "learning_rate": 0.02}
    result = pretrain(RELEASE / "records", output, steps=8, xla=False, overwrite=overwrite, **sizes, **given)
    assert "Continuing from step" in caplog.text
    expected = json.loads((RELEASE / "encoder/result.json").read_text())
    assert all(result[key] == pytest.approx(expected[key], abs=1e-3) for key in expected if key.endswith("_loss"))
    assert json.loads((output / "run.json").read_text())["training"]["optimizer"] == "adamw"


def test_the_loss_of_token_frequencies_is_their_entropy(vocabulary, tmp_path):
    features = random_features(vocabulary, 2000, masks=False)
    tokens = np.random.default_rng(0).choice([10, 11, 12], features["input_ids"].shape, p=[0.5, 0.25, 0.25])
    features["input_ids"] = np.where(features["input_ids"] > 4, tokens, features["input_ids"]).astype(np.int32)
    records = Records.open(write_records(tmp_path, vocabulary, train=features, heldout=features))
    loss = frequency_loss(token_frequencies(records, vocabulary.size), records, "heldout")
    assert loss == pytest.approx(1.5 * np.log(2), abs=0.02)


def test_a_run_that_cannot_beat_the_token_frequencies_says_so(records, vocabulary, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(heldout, "_STEPS_TO_BEGIN", 4)
    result = pretrain(records, tmp_path, **QUICK)
    assert result["token_frequency_loss"] == pytest.approx(np.log(vocabulary.size - 5), abs=0.1)
    assert "hardly uses context" in caplog.text


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize("rate", [0.1, 0.4])
def test_fresh_masks_cover_the_share_that_is_asked_for(records, rate, pack):
    batches = training_batches(
        Records.open(records), batch_size=50, seed=0, masking="fresh", masking_rate=rate, pack=pack
    )
    batch = next(batches.as_numpy_iterator())
    assert batch["masked_lm_weights"].sum() / np.count_nonzero(batch["input_mask"]) == pytest.approx(rate, abs=0.02)


def test_steps_and_minutes_exclude_each_other(records, tmp_path):
    with pytest.raises(InputError, match="Give one of them"):
        pretrain(records, tmp_path, minutes=1, **QUICK)


def test_an_encoder_that_muon_made_is_fine_tuned_at_a_fifth_of_its_rate_and_so_are_its_descendants(records, tmp_path):
    def rate_after(**provenance):
        return default_rate(dataclasses.replace(encoder, provenance=provenance), frozen=False)

    pretrain(records, tmp_path / "encoder", **QUICK | {"steps": 1, "learning_rate": 1e-2})
    encoder = load_checkpoint(tmp_path / "encoder")
    assert (
        default_rate(encoder, frozen=False) == rate_after(job="finetune", started_from=describe_model(encoder)) == 2e-3
    )
    assert rate_after(**encoder.provenance | {"started_from": {"name": "published"}}) == 3e-4
    for other in ({"optimizer": "lamb", "learning_rate": 1e-2}, {"optimizer": "muon", "learning_rate": None}):
        assert rate_after(settings={"pretrain": other}) == 3e-4
