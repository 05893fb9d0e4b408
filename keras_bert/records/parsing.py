"""From serialised records to arrays, with every value checked.

Under XLA an id that is out of range does not fail: it reads some other row. So it has to be caught here.
"""

from collections.abc import Sequence

import numpy as np

from keras_bert.records.framing import DamageError
from keras_bert.records.manifest import Layout
from keras_bert.records.schema import LABEL_FEATURE, MASK_FEATURES, TOKEN_FEATURES, Array, empty_masks
from keras_bert.text.vocabulary import Vocabulary


class VocabularyError(Exception):
    """Sound records whose ids come from another vocabulary."""


def widths_of(record: bytes) -> dict[str, int]:
    """The features of one record, and how many values each has."""
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    try:
        features = tf.train.Example.FromString(record).features.feature
    except DecodeError as error:
        raise DamageError("a record is not a tf.train.Example") from error
    return {name: len(getattr(f, f.WhichOneof("kind") or "int64_list").value) for name, f in features.items()}


def parse(records: Sequence[bytes], layout: Layout, vocabulary: Vocabulary) -> dict[str, Array]:
    """All seven features. Those that the layout says are unused are zeros, and the records need not have them."""
    import tensorflow as tf

    widths = dict.fromkeys(TOKEN_FEATURES, layout.max_seq_length)
    if layout.masks_written:
        widths |= dict.fromkeys(MASK_FEATURES, layout.max_predictions_per_seq)
    if layout.objective != "none":
        widths[LABEL_FEATURE] = 1
    spec = {
        name: tf.io.FixedLenFeature([width], tf.float32 if name == "masked_lm_weights" else tf.int64)
        for name, width in widths.items()
    }
    try:
        with tf.device("/CPU:0"):
            parsed = tf.io.parse_example(tf.constant(np.array(records, object)), spec)
    except (tf.errors.InvalidArgumentError, UnicodeDecodeError) as error:  # The message may quote the record.
        raise DamageError(_misfit(records, widths)) from error
    features = empty_masks(len(records), layout.max_predictions_per_seq)
    features[LABEL_FEATURE] = np.zeros((len(records), 1), np.int32)
    features |= {name: np.asarray(values) for name, values in parsed.items()}
    _check(features, vocabulary)
    return {name: values if values.dtype.kind == "f" else values.astype(np.int32) for name, values in features.items()}


def _misfit(records: Sequence[bytes], widths: dict[str, int]) -> str:
    for found in map(widths_of, records):
        for name, width in widths.items():
            if found.get(name) != width:
                return f"a record has {found.get(name, 'no')} values of {name}, where the others have {width}"
    return "a record's features have the wrong types: masked_lm_weights must be floats and the rest integers"


def _check(features: dict[str, Array], vocabulary: Vocabulary) -> None:
    for name in ("input_mask", "segment_ids", "masked_lm_weights", LABEL_FEATURE):
        if not ((features[name] == 0) | (features[name] == 1)).all():
            raise DamageError(f"a record's {name} holds something other than 0 and 1")
    mask, positions = features["input_mask"], features["masked_lm_positions"]
    if not mask[:, 0].all() or (mask[:, 1:] > mask[:, :-1]).any():
        raise DamageError("a record is empty, or has padding before a token")
    if positions.min() < 0 or (positions >= mask.sum(axis=1, keepdims=True)).any():
        raise DamageError("a record's masked_lm_positions point outside its tokens")
    for ids in (features["input_ids"], features["masked_lm_ids"]):
        if ids.min() < 0:
            raise DamageError("a record holds a negative id")
        if ids.max() >= vocabulary.size:
            raise VocabularyError(f"a record holds the id {ids.max()}, and the vocabulary has {vocabulary.size} tokens")
