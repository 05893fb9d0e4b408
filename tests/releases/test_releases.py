"""What each release wrote must open in this one, and give the answers that it gave there.

`scripts/release_samples.py` wrote the samples. If one fails, mend the code: users have such folders.
"""

import contextlib
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from served_tasks import assert_same
from training_runs import weights_of

import keras_bert
from keras_bert.serving.loader import read_saved_model
from keras_bert.storage.arrays import read_arrays

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
JOBS = {
    "pretrain": lambda output, **given: keras_bert.pretrain("records", output, **given),
    "finetune": lambda output, **given: keras_bert.finetune(
        "classify", "labelled.jsonl", output, model="encoder", **given
    ),
    "distill": lambda output, **given: keras_bert.distill("classifier", "labelled.jsonl", output, **given),
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """The answers of a release, in a copy of its samples as the working folder."""
    with contextlib.chdir(shutil.copytree(request.param, tmp_path / "samples")):
        yield json.loads(Path("answers.json").read_text(encoding="utf-8"))


@pytest.fixture
def batches_of_the_release(stored, monkeypatch):
    """0.1.0 read its records in another order. Given its batches, all else must lead to its weights."""
    if (path := Path("pretrain-batches.safetensors")).exists():
        batches = tf.data.Dataset.from_tensor_slices(read_arrays(path))
        job = importlib.import_module("keras_bert.training.jobs.pretrain")
        monkeypatch.setattr(job, "training_batches", lambda *_, start_step, **__: batches.skip(start_step))


def assert_holds(found, expected):
    """A later release may add fields to an answer."""
    assert_same({key: found[key] for key in expected}, expected)


def promises_of(version):
    """What a client of an export relies on. The names of tensors inside the graph are not among it."""
    found = json.loads(Path(version, "assets.extra/export.json").read_text())["task"]
    for name, signature in read_saved_model(version).meta_graphs[0].signature_def.items():
        if name.startswith("__"):
            continue
        found[name] = signature.method_name, sorted(signature.inputs)
        for side, tensors in (("input", signature.inputs), ("output", signature.outputs)):
            for key, tensor in tensors.items():
                found[name, side, key] = tensor.dtype, [axis.size for axis in tensor.tensor_shape.dim]
    return found


def run_again(job, output):
    return JOBS[job](output, config=f"{output}/settings.yaml")


def test_this_release_has_its_samples():
    assert keras_bert.__version__ in [path.name for path in RELEASES], "run scripts/release_samples.py"


def test_a_vocabulary_keeps_its_ids_and_its_normalisation(stored):
    found = list(keras_bert.tokenize(stored["texts"], "vocabulary"))
    assert "café" in found[0]["tokens"] and found[2]["tokens"] == ["the", "[UNK]"]
    for one, expected in zip(found, stored["tokenize"], strict=True):
        assert_holds(one, expected)
    for name, answers in stored.get("subwords", {}).items():
        for one, expected in zip(keras_bert.tokenize(stored["texts"], name), answers, strict=True):
            assert_holds(one, expected)


def test_an_encoder_scores_the_same_on_its_records(stored):
    assert_holds(keras_bert.evaluate("encoder", "records", split="train"), stored["evaluate"])


@pytest.mark.parametrize("model", ["classifier", "generator"])
def test_a_model_gives_the_same_answers(stored, model):
    for found, expected in zip(keras_bert.load(model).predict(stored["texts"]), stored["predict"][model], strict=True):
        assert_holds(found, expected)


@pytest.mark.parametrize(
    ("job", "stopped", "finished"),
    [
        ("pretrain", "stopped-pretrain", "encoder"),
        ("pretrain", "stopped-modern", "modern"),
        ("finetune", "stopped-finetune", "classifier"),
        ("finetune", "stopped-bucketed", "bucketed"),
    ],
)
@pytest.mark.usefixtures("batches_of_the_release")
def test_a_stopped_run_continues_to_the_weights_of_one_that_never_stopped(stored, job, stopped, finished, caplog):
    if finished == "modern" and not Path(finished).exists():
        pytest.skip("0.1.0 had no such blocks")
    caplog.set_level("INFO")
    run_again(job, stopped)
    assert "Continuing from step" in caplog.text
    found = weights_of(stopped)
    for name, expected in weights_of(finished).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    ("job", "output"), [("pretrain", "encoder"), ("finetune", "classifier"), ("distill", "student")]
)
def test_a_finished_run_is_still_the_run_of_its_settings_file(stored, job, output):
    """So the checksums of records, examples, starting models and teachers are what they were."""
    written = json.loads(Path(output, "result.json").read_text())
    assert run_again(job, output)["tokens_per_second"] == written["tokens_per_second"]


def test_a_syntax_probe_parses_the_same(stored):
    result = keras_bert.probe_syntax("encoder", "report", syntax_probe="syntax-probe", texts=stored["texts"])
    assert result["parses"] == stored["parses"]


def test_an_export_gives_the_same_answers_and_its_clients_can_ask_a_new_one(stored):
    shutil.unpack_archive("export.tar.xz", filter="data")
    for found, expected in zip(keras_bert.query("export", stored["texts"]), stored["query"], strict=True):
        assert_holds(found, expected)
    old, new = promises_of("export/1"), promises_of(keras_bert.export("classifier", "export")["output"])
    assert old["serving_default", "output", "scores"] == (1, [-1, 2])  # Two labels, in float32.
    assert {key: new.get(key) for key in old} == old


def test_the_stopped_runs_cover_both_ways_of_batching(stored):
    packed, bucketed = weights_of("classifier"), weights_of("bucketed")
    assert max(np.abs(packed[name] - bucketed[name]).max() for name in packed) > 0.01
