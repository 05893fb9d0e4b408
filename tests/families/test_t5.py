"""What T5's record reads from its config files, without weights."""

import pytest

from keras_bert.errors import InputError
from keras_bert.families import generation_config
from keras_bert.families.catalogue import family_for
from keras_bert.families.t5 import T5
from keras_bert.layers.config import BertConfig

FLAN = {"feed_forward_proj": "gated-gelu", "num_heads": 6}


def head(generation=None, **stored):
    return T5.whole_head(stored, {"generation_config.json": generation or {}}, "model")


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({}, ("relu", False, True)),
        (FLAN | {"tie_word_embeddings": False}, ("gelu_tanh", True, False)),
        (FLAN | {"tie_word_embeddings": True, "scale_decoder_outputs": False}, ("gelu_tanh", True, False)),
        ({"feed_forward_proj": "gated-gelu", "dense_act_fn": "gelu"}, ("gelu", True, True)),
    ],
)
def test_the_keys_of_both_versions_of_transformers_are_read(stored, expected):
    config = T5.read_config(stored, "model")
    assert (config.activation, config.gated, config.scale_output) == expected


def test_what_would_compute_otherwise_here_is_refused(vocabulary):
    with pytest.raises(InputError, match="activation is 'silu'"):
        T5.read_config({"feed_forward_proj": "gated-silu"}, "model")
    with pytest.raises(InputError, match="is a 'T5ForSequenceClassification'"):
        head(architectures=["T5ForSequenceClassification"])
    with pytest.raises(InputError, match="has eos_token_id 99, where its tokenizer has 3"):
        T5.check_vocabulary({"eos_token_id": 99}, vocabulary, "model")
    with pytest.raises(InputError, match="num_beams cannot be 'four'"):
        head({"num_beams": "four"})


def test_the_search_comes_from_the_generation_config_or_else_from_the_config():
    old = head(num_beams=3, max_length=50, min_length=5, prefix="summarize: ")
    assert [old[key] for key in ("beams", "max_target_length", "min_target_length")] == [3, 49, 5]
    assert old["prefix"] == "summarize: "
    new = head({"max_new_tokens": 50, "min_new_tokens": 5, "do_sample": True, "top_p": 0.9}, num_beams=3)
    assert [new[key] for key in ("beams", "max_target_length", "min_target_length", "top_k")] == [1, 50, 6, 50]
    for one in (old, new):
        assert generation_config.read(generation_config.write(one), "model").items() <= one.items()


def test_a_setting_that_the_search_lacks_is_refused_by_name():
    assert head({"repetition_penalty": 1.0, "suppress_tokens": [], "forced_bos_token_id": None}) == head({})
    with pytest.raises(InputError, match="asks for repetition_penalty, forced_bos_token_id"):
        head({"repetition_penalty": 1.2, "forced_bos_token_id": 0})


@pytest.mark.parametrize(
    ("config", "kind", "message"),
    [
        (BertConfig(), "text_to_text", "no class of transformers can hold"),
        (T5.read_config({}, "model"), "single_label", "T5, has no place for a model without a decoder"),
    ],
)
def test_only_a_whole_t5_goes_back_to_transformers(config, kind, message, vocabulary):
    with pytest.raises(InputError, match=message):
        family_for(config, vocabulary, {"kind": kind}, "model")
