"""What continues a run, and what `overwrite` may delete. Nothing here trains."""

import dataclasses
import json

import numpy as np
import pytest

from keras_bert import BertConfig, InputError
from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.settings import Settings
from keras_bert.training.identity import Identity, model_checksums
from keras_bert.training.run_folder import RunFolder
from keras_bert.training.settings import Training
from keras_bert.training.start import refuse_replacing


class LaterTraining(Training):
    """As a later release might have it."""

    cooldown: tuple[int, ...] = (1, 2)


class Options(Settings):
    seed: int = 0
    xla: bool = True


def identity(training=None, task=None, job="finetune tag", **inputs):
    sections = {"model": BertConfig(), "task": task or Options(), "training": training or Training()}
    return Identity(job, {"train": "a", **inputs}, sections)


@pytest.fixture
def model(vocabulary):
    return Checkpoint(BertConfig(), vocabulary, {"weight": np.ones(2, np.float32)})


@pytest.fixture
def reopen(tmp_path, model):
    """Opens a folder again in which a run has saved its first step."""

    def begin(*arguments, overwrite=False, **keywords):
        folder = RunFolder(tmp_path / "run", identity(*arguments, **keywords), chief=True, overwrite=overwrite)
        if not folder.finished_result():
            folder.begin()
        return folder

    begin().save(1, model, {"step": np.array(1)}, keep=1)
    return begin


def test_overwrite_keeps_the_progress_of_the_same_run_and_discards_another(reopen, tmp_path):
    assert reopen(overwrite=True).latest()[1]["step"] == 1
    assert reopen(Training(seed=1), overwrite=True).latest() is None
    assert not (tmp_path / "run/checkpoints").exists()


def test_a_finished_run_answers_from_where_it_lies_now_until_it_is_overwritten(reopen, model, tmp_path):
    reopen().finish(model, {"output": str(tmp_path / "run"), "steps": 1})
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    result = RunFolder(moved, identity(), chief=True, overwrite=False).finished_result()
    assert result == {"output": str(moved), "steps": 1}
    stored = json.loads((moved / "result.json").read_text())
    assert stored == {"format": "keras-bert-kit/result", "format_version": 1, "steps": 1}
    assert RunFolder(moved, identity(), chief=True, overwrite=True).finished_result() is None


@pytest.mark.parametrize("name", ["checkpoints/mine", "tensorboard/mine", "vocab.txt", "settings.yaml", "run.json"])
def test_overwrite_never_replaces_what_no_run_wrote(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name.partition("/")[0]) as refusal:
        RunFolder(tmp_path, identity(), chief=True, overwrite=True)
    assert "--overwrite" not in str(refusal.value)


def test_overwrite_writes_beside_files_of_other_names_but_not_over_a_file(tmp_path):
    (tmp_path / "job.log").write_text("mine")
    RunFolder(tmp_path, identity(), chief=True, overwrite=True).begin()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.log", "run.json", "settings.yaml"]
    with pytest.raises(InputError, match="this is a file"):
        RunFolder(tmp_path / "job.log", identity(), chief=True, overwrite=True)


@pytest.mark.parametrize("inside", ["", "checkpoints/step-000000001", "sweep/rate-0.1-seed-0"])
def test_an_output_may_not_hold_the_model_that_the_run_reads(inside, tmp_path):
    refuse_replacing(tmp_path / "run/beside", tmp_path / "run", "its teacher")
    with pytest.raises(InputError, match="replace its teacher"):
        refuse_replacing(tmp_path / "run" / inside, tmp_path / "run", "its teacher")


def test_a_later_release_continues_a_run_while_its_new_settings_have_their_defaults(reopen):
    assert reopen(LaterTraining(xla=False)).latest()
    with pytest.raises(InputError, match=r"cooldown was \[1, 2\] and is now \[3\]"):
        reopen(LaterTraining(cooldown=(3,)))


def test_a_run_of_a_later_release_asks_for_that_release(reopen):
    reopen(LaterTraining(seed=1), overwrite=True)
    with pytest.raises(InputError, match=r"run\.json: .*'cooldown'.*Upgrade"):
        reopen(Training(seed=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": Options(seed=5)}, "seed was 0 and is now 5"),
        ({"task": Options(xla=False)}, "xla was true and is now false"),
        ({"dev": "b"}, 'development examples was null and is now "b"'),
        ({"job": "distill tag"}, 'the job was "finetune tag" and is now "distill tag"'),
    ],
)
def test_no_change_hides_behind_a_namesake_or_a_missing_key(reopen, change, message):
    with pytest.raises(InputError, match=message):
        reopen(**change)


@pytest.mark.parametrize("setting", ["lowercase", "strip_accents", "split_chinese"])
def test_a_model_that_normalises_text_differently_is_another(model, setting):
    other = dataclasses.replace(model, vocabulary=dataclasses.replace(model.vocabulary, **{setting: False}))
    assert model_checksums(other) != model_checksums(model)
