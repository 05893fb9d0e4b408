import numpy as np
import pytest

from keras_bert.tasks.fill_mask import FillMask


def test_a_typed_mask_is_one_token_on_an_uncased_model(tokenizer, spelled):
    features = FillMask().features_of(tokenizer, [{"text": "Paris is the [MASK] of France."}])
    assert spelled(features) == ["[CLS] paris is the [MASK] of france . [SEP]"]
    assert features["masked_lm_positions"].tolist() == [[4]]


def test_each_mask_gets_its_best_tokens_and_masks_past_the_limit_are_reported(answer_by, vocabulary):
    logits = np.full((3, 2, vocabulary.size), -50.0)
    logits[:, 0, vocabulary.ids["cat"]], logits[:, 1, vocabulary.ids["dog"]] = np.log(3), np.log(3)
    logits[:, :, vocabulary.ids["red"]] = 0
    rows = [{"text": text} for text in ("a [MASK].", "no mask", "[MASK][MASK] [MASK]")]
    answers = answer_by(FillMask(n_best=2, max_masks=2), rows, lambda _: logits)
    assert [[mask["token"] for mask in one["masks"]] for one in answers] == [["cat"], [], ["cat", "dog"]]
    assert [one["truncated"] for one in answers] == [False, False, True]
    candidates = {one["token"]: one["score"] for one in answers[0]["masks"][0]["candidates"]}
    assert candidates == pytest.approx({"cat": 0.75, "red": 0.25})


def test_training_reads_all_of_a_long_text_with_new_masks_in_each_copy(tokenizer, vocabulary):
    text = " ".join(np.random.default_rng(0).choice(["cat", "dog", "red"], 200))
    arrays = FillMask(max_seq_length=42, dupe_factor=2).training_arrays(tokenizer, [{"text": text}])
    assert arrays["masked_lm_weights"].sum(axis=1).tolist() == [6] * 10
    assert not np.array_equal(*np.split(arrays["masked_lm_positions"], 2))
    np.put_along_axis(arrays["input_ids"], arrays["masked_lm_positions"], arrays["masked_lm_ids"], axis=1)
    assert vocabulary.decode(arrays["input_ids"][:, 1:-1].ravel()) == f"{text} {text}"


def test_perplexity_is_over_tokens_and_not_over_texts():
    answers = [
        {"hidden": ["a"], "guesses": ["a"], "losses": [0.0]},
        {"hidden": ["a", "b"], "guesses": ["b", "a"], "losses": [np.log(8)] * 2},
    ]
    assert FillMask().score([{}, {}], answers) == pytest.approx({"accuracy": 1 / 3, "perplexity": 4})
