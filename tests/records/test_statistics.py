import numpy as np
import pytest
from record_folders import random_features

from keras_bert.records.statistics import Statistics


def test_the_summary_of_two_small_records(vocabulary):
    cls, sep, mask, unk = vocabulary.cls_id, vocabulary.sep_id, vocabulary.mask_id, vocabulary.unk_id
    features = {
        "input_ids": np.array([[cls, mask, 51, sep, 99, unk, mask, sep], [cls, 60, sep, 61, sep, 0, 0, 0]]),
        "input_mask": np.array([[1] * 8, [1] * 5 + [0] * 3]),
        "masked_lm_positions": np.array([[1, 4, 6], [3, 0, 0]]),
        "masked_lm_ids": np.array([[50, 52, 53], [61, 0, 0]]),
        "masked_lm_weights": np.array([[1.0, 1, 1], [1, 0, 0]]),
        "next_sentence_labels": np.array([[1], [0]]),
    }
    assert Statistics.of(features, vocabulary).summary("next_sentence") == {
        "records": 2,
        "tokens": 13,
        "unknown_rate": round(1 / 7, 5),
        "lengths": {"min": 5, "p5": 5, "median": 5, "p95": 8, "max": 8, "mean": 6.5},
        "padding": 3 / 16,
        "random_label_rate": 0.5,
        "masking": {"predictions": 4, "rate": round(4 / 13, 5), "mask": 0.5, "random": 0.25, "kept": 0.25},
    }


def test_parts_add_up_to_the_whole(stored, vocabulary):
    parts = [{name: values[start : start + 250] for name, values in stored.items()} for start in (0, 250, 500, 750)]
    assert sum((Statistics.of(part, vocabulary) for part in parts), Statistics()) == Statistics.of(stored, vocabulary)


@pytest.mark.parametrize(
    ("options", "spoil", "expected"),
    [
        ({}, None, []),
        ({"masks": False}, lambda f, v: f["input_ids"][:, 1:9].fill(v.unk_id), ["[UNK]"]),
        ({"shortest": 20}, None, ["padding"]),
        ({}, lambda f, v: f["next_sentence_labels"].fill(1), ["100% of the pairs"]),
        ({"max_predictions": 9}, None, ["masked, not 15.0%"]),
        ({}, lambda f, v: np.put_along_axis(f["input_ids"], f["masked_lm_positions"], v.mask_id, 1), ["100/0/0"]),
    ],
)
def test_each_fault_gets_its_own_warning_and_no_other(vocabulary, options, spoil, expected):
    features = random_features(vocabulary, 500, **{"length": 128, "shortest": 110, "max_predictions": 20, **options})
    if spoil:
        spoil(features, vocabulary)
    warnings = Statistics.of(features, vocabulary).warnings("next_sentence", 0.15)
    assert len(warnings) == len(expected)
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


def test_a_small_sample_is_not_blamed_for_its_noise():
    assert Statistics(records=6, random_labels=5).warnings("next_sentence", 0.15) == []
