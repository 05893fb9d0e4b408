import subprocess
import sys

import keras
import numpy as np
import pytest
from training_runs import SIZES

from keras_bert import BertConfig, BertEncoder, BertPretrainer
from keras_bert.models.weights import named_weights, weight_values
from keras_bert.settings import load_settings

VARIANTS = {
    "plain": {},
    "sinusoidal-relu": {"position_embedding": "sinusoidal", "activation": "relu", "num_segments": 0},
    "albert": {"embedding_size": 8, "share_layers": True, "activation": "gelu_tanh"},
    "causal": {"causal": True},
}


def small(**changes):
    return BertConfig(vocab_size=50, initializer_range=0.3, **SIZES | changes)


@pytest.fixture
def batch():
    mask = np.int32(np.arange(9) < np.array([[9], [5], [7]]))
    return {
        "input_ids": np.random.default_rng(0).integers(1, 50, mask.shape, np.int32) * mask,
        "input_mask": mask,
        "segment_ids": np.int32(np.arange(9) > 2) * mask,
        "masked_lm_positions": np.int32([[1, 8], [2, 4], [3, 6]]),
        "next_sentence_positions": np.zeros((3, 1), np.int32),
    }


def run(model, batch, **options):
    return keras.tree.map_structure(np.asarray, model({name: batch[name] for name in model.input}, **options))


@pytest.mark.parametrize(("name", "parameters"), [("tiny", 4_385_920), ("base", 109_482_240)])
def test_sizes_have_the_published_number_of_parameters(name, parameters):
    assert BertEncoder(load_settings(BertConfig, "model", name, {})).count_params() == parameters


@pytest.mark.parametrize("cls", [BertEncoder, BertPretrainer])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_model_survives_a_keras_file(cls, variant, batch, tmp_path):
    model = cls(small(**VARIANTS[variant]))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert type(loaded) is cls and loaded.config == model.config
    np.testing.assert_equal(run(loaded, batch), run(model, batch))


def test_a_users_own_head_trains_and_loads_in_a_new_process(batch, tmp_path):
    encoder = BertEncoder(small(num_layers=1))
    model = keras.Model(encoder.input, keras.layers.Dense(3)(encoder.output["pooled_output"]))
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True), jit_compile=False)
    inputs = {name: batch[name] for name in model.input}
    model.fit(inputs, np.arange(3), epochs=25, verbose=0)
    assert run(model, batch).argmax(-1).tolist() == [0, 1, 2]
    model.save(tmp_path / "model.keras")
    script = "import sys, keras; from keras_bert import BertEncoder\n"
    script += "print(keras.saving.load_model(sys.argv[1]).count_params())"
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path / "model.keras"], capture_output=True, text=True)
    assert loaded.stdout.split() == [str(model.count_params())], loaded.stderr[-2000:]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_padded_row_gives_what_it_gives_alone(variant, batch):
    model = BertEncoder(small(**VARIANTS[variant]))
    together, alone = run(model, batch), run(model, {name: values[1:2, :5] for name, values in batch.items()})
    np.testing.assert_allclose(together["sequence_output"][1:2, :5], alone["sequence_output"], atol=1e-5)
    np.testing.assert_allclose(together["pooled_output"][1:2], alone["pooled_output"], atol=1e-5)


def test_the_masked_lm_scores_chosen_positions_against_the_token_table(batch):
    pretrainer, encoder = BertPretrainer(small(activation="relu")), BertEncoder(small(activation="relu"))
    weights = weight_values(pretrainer)
    for name, variable in named_weights(encoder).items():
        variable.assign(weights[name])
    hidden = np.take_along_axis(run(encoder, batch)["sequence_output"], batch["masked_lm_positions"][..., None], 1)
    vectors = np.maximum(hidden @ weights["masked_lm_transform/dense/kernel"], 0)
    vectors = (vectors - vectors.mean(-1, keepdims=True)) / vectors.std(-1, keepdims=True)
    expected = vectors @ weights["token_embedding/table"].T
    np.testing.assert_allclose(run(pretrainer, batch)["masked_lm_logits"], expected, atol=1e-4)


@pytest.mark.parametrize("causal", [True, False])
def test_only_the_left_to_right_model_cannot_see_ahead(causal, batch):
    model = BertPretrainer(small(causal=causal))
    row = {name: values[:1] for name, values in batch.items()} | {"masked_lm_positions": np.int32([range(9)])}
    before = run(model, row)["masked_lm_logits"][0]
    for position in range(1, 9):
        ids = np.where(np.arange(9) >= position, row["input_ids"] % 49 + 1, row["input_ids"])
        changed = (run(model, row | {"input_ids": ids})["masked_lm_logits"][0] != before).any(axis=-1)
        assert changed.tolist() == [not causal or index >= position for index in range(9)]


def test_dropout_acts_in_training_only_and_anew_each_time(batch):
    model = BertEncoder(small())
    first, second, third, fourth = (
        run(model, batch, training=on)["pooled_output"] for on in (True, True, False, False)
    )
    assert (first != second).any() and (first != third).any() and (third == fourth).all()


def test_no_two_matrices_start_alike():
    matrices = [
        value.ravel()[:8].tobytes() for value in weight_values(BertPretrainer(small())).values() if value.ndim > 1
    ]
    assert len(set(matrices)) == len(matrices) > 10
