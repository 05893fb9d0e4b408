import hashlib

import numpy as np
import tensorflow as tf
from record_folders import random_features

from keras_bert.records.shards import write_shard


def test_the_original_tools_way_of_reading_gives_back_the_arrays(records, stored):
    spec = {
        "input_ids": tf.io.FixedLenFeature([32], tf.int64),
        "input_mask": tf.io.FixedLenFeature([32], tf.int64),
        "segment_ids": tf.io.FixedLenFeature([32], tf.int64),
        "masked_lm_positions": tf.io.FixedLenFeature([5], tf.int64),
        "masked_lm_ids": tf.io.FixedLenFeature([5], tf.int64),
        "masked_lm_weights": tf.io.FixedLenFeature([5], tf.float32),
        "next_sentence_labels": tf.io.FixedLenFeature([1], tf.int64),
    }
    dataset = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(f"{records.path}/train*")))
    (read,) = dataset.map(lambda record: tf.io.parse_single_example(record, spec)).batch(1000)
    for name in spec:
        np.testing.assert_array_equal(read[name], stored[name])


def test_the_files_do_not_depend_on_batching_and_the_entry_describes_them(tmp_path, vocabulary):
    features = random_features(vocabulary, 300)
    pieces = [{name: values[a:b] for name, values in features.items()} for a, b in [(0, 1), (1, 1), (1, 300)]]

    entry = write_shard(tmp_path / "whole", "a.tfrecord", [features])
    write_shard(tmp_path / "pieces", "a.tfrecord", pieces)

    for name in ("a.tfrecord", "index/a.tfrecord.index"):
        assert (tmp_path / "whole" / name).read_bytes() == (tmp_path / "pieces" / name).read_bytes()
    data = (tmp_path / "whole/a.tfrecord").read_bytes()
    assert (entry.records, entry.bytes, entry.sha256) == (300, len(data), hashlib.sha256(data).hexdigest())


def test_a_shard_may_be_empty(tmp_path):
    assert write_shard(tmp_path, "a.tfrecord", []).records == 0
    assert (tmp_path / "a.tfrecord").read_bytes() == b""
