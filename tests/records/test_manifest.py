import pytest
from record_folders import write_records

from keras_bert.errors import InputError
from keras_bert.records.folder import Records
from keras_bert.records.manifest import start_folder


def test_finished_records_are_replaced_only_on_request(tmp_path, vocabulary):
    write_records(tmp_path, vocabulary)
    with pytest.raises(InputError, match="--overwrite"):
        start_folder(tmp_path)
    assert Records.open(tmp_path).count("train") == 64


def test_shards_of_other_tools_are_replaced_only_on_request(tmp_path):
    (tmp_path / "theirs.tfrecord").write_bytes(b"precious")
    with pytest.raises(InputError, match="--overwrite"):
        start_folder(tmp_path)


def test_a_new_job_clears_a_killed_ones_files_and_keeps_the_users(tmp_path, vocabulary):
    write_records(tmp_path, vocabulary, train=200)
    (tmp_path / "notes.txt").write_text("mine")
    start_folder(tmp_path, overwrite=True)
    (tmp_path / "train-00003-of-00009.tfrecord").write_bytes(b"stale")
    (tmp_path / ".train-00004-of-00009.tfrecord.0a1b.unfinished").write_bytes(b"half")

    write_records(tmp_path, vocabulary, train=10, heldout=0)

    assert sorted(file.name for file in tmp_path.rglob("*tfrecord*")) == [
        "train-00000-of-00001.tfrecord",
        "train-00000-of-00001.tfrecord.index",
    ]
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert Records.open(tmp_path).count("train") == 10
