import random

import pytest
from record_folders import random_features, write_records

from keras_bert.records.folder import Records


@pytest.fixture(scope="session")
def stored(vocabulary):
    """The training features of `records`: a prime number of them, in shards of a few blocks."""
    return random_features(vocabulary, 701, length=32, max_predictions=5, shortest=9)


@pytest.fixture(scope="session")
def records(tmp_path_factory, vocabulary, stored):
    return Records.open(write_records(tmp_path_factory.mktemp("records"), vocabulary, train=stored, shard_size=300))


@pytest.fixture(scope="session")
def original(tmp_path_factory, vocabulary):
    """Google's own builder at work: the folder of its shards, its vocab.txt, and the instances that it wrote."""
    from absl import flags
    from bert import create_pretraining_data, tokenization

    flags.FLAGS.mark_as_parsed()
    inputs, folder, rng = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("original"), random.Random(0)
    words = [token for token in vocabulary.tokens if token.isalpha() and len(token) > 1] + ["cats", "working"]
    documents = ["\n".join(" ".join(rng.choices(words, k=7)) for _ in range(20)) for _ in range(12)]
    (inputs / "corpus.txt").write_text("\n\n".join(documents))
    (inputs / "vocab.txt").write_text("\n".join(vocabulary.tokens) + "\n")
    tokenizer = tokenization.FullTokenizer(str(inputs / "vocab.txt"))
    instances = create_pretraining_data.create_training_instances(
        [str(inputs / "corpus.txt")], tokenizer, 40, 5, 0.1, 0.15, 6, rng
    )
    shards = [str(folder / name) for name in ("tf_examples.tf_record", "part-1")]
    create_pretraining_data.write_instance_to_example_files(instances, tokenizer, 40, 6, shards)
    return folder, inputs / "vocab.txt", instances
