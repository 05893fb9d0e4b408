import dataclasses
import gzip
import shutil

import numpy as np
import pytest
import tensorflow as tf
from record_folders import write_records

from keras_bert.errors import InputError
from keras_bert.records.folder import Records
from keras_bert.records.reader import evaluation_batches, training_batches


def write_examples(path, *rows):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            feature = {name: tf.train.Feature(int64_list=tf.train.Int64List(value=row[name])) for name in row}
            writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
    return path


def unmasked(**changes):
    return {"input_ids": [2, 40, 41, 42, 3, 0], "input_mask": [1, 1, 1, 1, 1, 0], "segment_ids": [0] * 6, **changes}


@pytest.mark.parametrize("compressed", [False, True])
def test_a_pass_gives_the_instances_of_googles_builder(original, vocabulary, tmp_path, compressed):
    folder, vocab, instances = original
    if compressed:
        for shard in folder.iterdir():
            (tmp_path / shard.name).write_bytes(gzip.compress(shard.read_bytes()))
        (tmp_path / "README").write_text("Shards of the corpus.")
    records = Records.open(tmp_path if compressed else folder, vocab)

    (batch,) = training_batches(records, batch_size=len(instances), seed=0).take(1).as_numpy_iterator()

    def read(row):
        real, used = batch["input_mask"][row] > 0, batch["masked_lm_weights"][row] > 0
        return (
            [vocabulary.tokens[id_] for id_ in batch["input_ids"][row][real]],
            batch["segment_ids"][row][real].tolist(),
            batch["masked_lm_positions"][row][used].tolist(),
            [vocabulary.tokens[id_] for id_ in batch["masked_lm_ids"][row][used]],
            bool(batch["next_sentence_labels"][row, 0]),
        )

    expected = [
        (i.tokens, i.segment_ids, i.masked_lm_positions, i.masked_lm_labels, i.is_random_next) for i in instances
    ]
    assert records.count("train") == len(instances) > 256
    assert sorted(map(read, range(len(instances)))) == sorted(expected)


def test_googles_records_can_be_packed(original):
    folder, vocab, instances = original
    dataset = training_batches(Records.open(folder, vocab), batch_size=len(instances), seed=0, pack=True)
    (batch,) = dataset.take(1).as_numpy_iterator()
    rows = np.cumsum(batch["input_mask"].max(axis=1)).tolist().index(len(instances)) + 1
    assert rows < len(instances)
    assert np.count_nonzero(batch["input_mask"][:rows]) == sum(len(i.tokens) for i in instances)
    assert batch["masked_lm_weights"][:rows].sum() == sum(len(i.masked_lm_labels) for i in instances)


def test_the_vocabulary_is_asked_for(original):
    with pytest.raises(InputError, match="--vocab"):
        Records.open(original[0] / "part-*")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tokens: tokens[:60], "has 60 tokens"),
        (lambda tokens: ("zebra", *tokens), r"\[CLS\] is 3"),
        (lambda tokens: (*tokens[:4], "zebra", *tokens[5:], "[MASK]"), r"\[MASK\]"),
    ],
)
def test_a_vocabulary_that_cannot_be_theirs_is_refused(original, vocabulary, change, message):
    with pytest.raises(InputError, match=f"{message}.* built with"):
        Records.open(original[0], dataclasses.replace(vocabulary, tokens=change(vocabulary.tokens)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-3],
        lambda data: gzip.compress(data)[:-30],
        lambda data: data[:-9] + b"\xff" + data[-8:],
        lambda data: b"\xff" + data[1:],
    ],
)
def test_a_damaged_shard_is_named_on_opening(original, tmp_path, damage):
    shard = shutil.copytree(original[0], tmp_path / "copy") / "tf_examples.tf_record"
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(InputError, match=r"tf_examples\.tf_record: "):
        Records.open(shard.parent, original[1])


def test_shards_of_two_lengths_are_refused(original, tmp_path):
    write_examples(shutil.copytree(original[0], tmp_path / "copy") / "short", unmasked())
    with pytest.raises(InputError, match="short: its max_seq_length is 6"):
        Records.open(tmp_path / "copy", original[1])


def test_records_with_only_tokens_get_fresh_masks_and_no_sentence_label(tmp_path, vocabulary):
    records = Records.open(write_examples(tmp_path / "shard", unmasked()), vocabulary)
    (batch,), _ = evaluation_batches(records, "train", batch_size=1)
    assert int(batch["masked_lm_ids"][0, 0]) == 39 + int(batch["masked_lm_positions"][0, 0])
    np.testing.assert_array_equal([batch["masked_lm_weights"], batch["next_sentence_weights"]], [[[1]], [[0]]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"image": [1]}, "not BERT pre-training records: they have image"),
        (unmasked(segment_ids=[0] * 5), "5 values of segment_ids"),
        (unmasked(segment_ids=[0, 0, 2, 2, 2, 0]), "segment_ids holds"),
        (unmasked(input_mask=[1, 0, 1, 1, 1, 0]), "padding before a token"),
        (unmasked(input_ids=[2, -1, 41, 42, 3, 0]), "negative"),
    ],
)
def test_records_that_would_train_wrongly_are_refused(tmp_path, vocabulary, row, message):
    with pytest.raises(InputError, match=f"shard: .*{message}"):
        Records.open(write_examples(tmp_path / "shard", row), vocabulary)


def test_our_shards_keep_their_split_without_the_manifest(tmp_path, vocabulary):
    (write_records(tmp_path, vocabulary) / "manifest.json").unlink()
    records = Records.open(tmp_path, vocabulary)
    assert (records.count("train"), records.count("heldout")) == (64, 16)
