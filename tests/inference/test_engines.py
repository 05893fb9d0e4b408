"""The encoder's ONNX and LiteRT graphs against the Keras layers, and `precision=int8` against float32."""

import concurrent.futures
import dataclasses
import importlib.util
import json
import pickle
import subprocess
import sys

import keras
import numpy as np
import pytest
from small_models import write_classifier
from task_samples import HARD_TEXTS, SAMPLES, tiny_config, untrained_model

import keras_bert
from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import read_model_folder, write_model_folder
from keras_bert.cli.app import run
from keras_bert.inference import loading
from keras_bert.inference.litert_engine import session as litert_session
from keras_bert.inference.onnx_engine import session as onnx_session
from keras_bert.inference.quantization import quantize
from keras_bert.models.stack import TOKEN_INPUTS, EncoderStack, integer_inputs
from keras_bert.models.weights import named_weights, weight_values

MODERN = {"position_embedding": "rotary", "norm_placement": "pre", "gated": True, "biases": False, "num_segments": 0}
ARCHITECTURES = {
    "bert": {},
    "albert": {"embedding_size": 8, "share_layers": True, "activation": "gelu_tanh", "num_segments": 1},
    "causal": {"causal": True, "position_embedding": "sinusoidal", "activation": "relu"},
    "modernbert": MODERN | {"local_window": 2, "local_rotary_base": 50, "max_positions": 2048},
    "mpnet": {"relative_buckets": 8, "relative_max_distance": 6},
    "t5": {
        **{"relative_buckets": 8, "position_embedding": "none", "norm_placement": "pre", "norm_kind": "rms"},
        **{"biases": False, "embedding_norm": False, "scale_scores": False, "head_size": 4, "max_positions": 2048},
    },
}
MASK = np.array([[1] * 9, [1, 1, 1, 1, 2, 2, 2, 0, 0], [1, 1, 0, 0, 0, 0, 0, 0, 0]], np.int32)
POSITIONS = np.array([[8, 0], [5, 2], [1, 1]], np.int32)
ENGINES = {"onnx": onnx_session.start_encoder, "litert": litert_session.start_encoder}
every_graph = pytest.mark.parametrize("start_encoder", ENGINES.values(), ids=ENGINES)


def random_encoder(vocabulary, **options):
    """Its checkpoint, some inputs, and Keras's hidden states of every layer for them."""
    config, random = tiny_config(vocabulary, **options), np.random.default_rng(0)
    inputs = integer_inputs(*TOKEN_INPUTS)
    model = keras.Model(inputs, EncoderStack(config).hidden_states(inputs))
    for name, weight in named_weights(model).items():
        weight.assign(random.normal(name.endswith("gamma"), 0.15, weight.shape))
    arrays = [random.integers(0, top, MASK.shape, np.int32) for top in (vocabulary.size, 1, 2)]
    arrays[1] = MASK
    states = [state.numpy() for state in model(dict(zip(TOKEN_INPUTS, arrays, strict=True)))]
    return Checkpoint(config, vocabulary, weight_values(model)), arrays, states


@every_graph
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_graph_computes_what_the_keras_layers_do(vocabulary, name, start_encoder):
    checkpoint, arrays, expected = random_encoder(vocabulary, **ARCHITECTURES[name])
    for found, wanted in zip(start_encoder(checkpoint, False, True, int8=False)(*arrays), expected, strict=True):
        np.testing.assert_allclose(found[MASK > 0], wanted[MASK > 0], atol=2e-5)
    (found,) = start_encoder(checkpoint, True, False, int8=False)(*arrays, POSITIONS)
    np.testing.assert_allclose(found, np.take_along_axis(expected[-1], POSITIONS[..., None], axis=1), atol=2e-5)
    (rounded,) = start_encoder(checkpoint, True, False)(*arrays, POSITIONS)
    assert 1e-3 < np.linalg.norm(rounded - found) / np.linalg.norm(found) < 0.06


@every_graph
def test_in_int8_a_text_is_rounded_whatever_else_is_in_its_batch(vocabulary, start_encoder):
    checkpoint, arrays, _ = random_encoder(vocabulary)
    encode = start_encoder(checkpoint, False, False)
    np.testing.assert_allclose(encode(*(one[:1] for one in arrays))[0][0], encode(*arrays)[0][0], atol=1e-5)
    assert encode(*(one[:0] for one in arrays))[0].shape == (0, 9, 32)


@every_graph
def test_batches_of_any_shape_from_several_threads_get_their_own_states(vocabulary, start_encoder):
    checkpoint, arrays, _ = random_encoder(vocabulary)
    encode = start_encoder(checkpoint, False, False)
    batches = [[one[rows, :length] for one in arrays] for length in (9, 1, 5) for rows in ([0], [0, 1, 2], [2, 0])]
    expected = [start_encoder(checkpoint, False, False)(*batch)[0] for batch in batches]
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        for (found,), wanted in zip(threads.map(lambda batch: encode(*batch), batches * 5), expected * 5, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_rounding_is_off_by_at_most_half_a_step():
    matrix = np.random.default_rng(0).normal(size=(5000, 3)).astype("float32") * [1, 100, 0]
    values, scales = quantize(matrix, 0, levels=63)
    assert np.abs(values).max(0).tolist() == [63, 63, 0]
    assert (np.abs(values * scales - matrix) <= scales * 0.5001).all()


@pytest.fixture(scope="module")
def classifier(tmp_path_factory, vocabulary):
    return write_classifier(tmp_path_factory.mktemp("int8") / "model", vocabulary)


@pytest.fixture(params=ENGINES)
def engine(request, monkeypatch):
    monkeypatch.setattr(loading, "cpu_lacks_vnni", lambda: request.param == "onnx")
    return request.param


def test_the_engine_suits_the_processor(engine):
    assert loading._int8_engine() is ENGINES[engine]


def scores_of(predictor, texts):
    return np.array([list(answer["scores"].values()) for answer in predictor.predict(texts)])


def test_int8_gives_nearly_the_scores_of_float32_without_its_weights(classifier, engine):
    texts, predictor = ["the film is good", "a bad book", *HARD_TEXTS], keras_bert.load(classifier, precision="int8")
    found = scores_of(predictor, texts)
    assert 1e-5 < np.abs(found - scores_of(keras_bert.load(classifier), texts)).max() < 0.1
    assert {name.split("/")[0] for name in named_weights(predictor.model)} == {"pooler", "head"}
    np.testing.assert_array_equal(scores_of(pickle.loads(pickle.dumps(predictor)), texts), found)
    with pytest.raises(keras_bert.InputError, match="holds no weights to store"):
        keras_bert.save(predictor.model, classifier.parent / "saved")


def test_int8_does_not_call_the_weights_that_its_engine_holds_unused(classifier, caplog):
    with caplog.at_level("INFO", "keras_bert"):
        keras_bert.load(classifier, precision="int8")
    assert "Unused weights" not in caplog.text


def test_the_commands_take_int8(classifier, tmp_path, capsys):
    (data := tmp_path / "rows.csv").write_text("text,label\nthe film is good,good\na bad book,bad\n")
    expected = keras_bert.load(classifier, precision="int8").predict(["the film is good", "a bad book"])
    assert run(["predict", f"--model={classifier}", f"--input={data}", "--set=precision=int8"]) == 0
    printed = [json.loads(line)["score"] for line in capsys.readouterr().out.splitlines()]
    assert printed == pytest.approx([answer["score"] for answer in expected], abs=1e-6)
    right = np.mean([answer["label"] == label for answer, label in zip(expected, ["good", "bad"], strict=True)])
    assert keras_bert.evaluate(classifier, data, precision="int8")["accuracy"] == right


@pytest.mark.integration
@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"generate"}))
def test_every_encoder_task_answers_in_int8(tmp_path, vocabulary, name):
    model, sample = untrained_model(name, tmp_path, vocabulary), SAMPLES[name]
    rounded, exact = keras_bert.load(model, precision="int8"), keras_bert.load(model)
    rows = [*sample.requests, *map(sample.request, HARD_TEXTS)]
    assert [one.keys() for one in rounded.predict(rows)] == [one.keys() for one in exact.predict(rows)]
    features = exact.task.features(exact.tokenizer, exact.task.tensors(sample.requests))
    inputs = {key: features[key] for key in exact.task.request_specs(exact.model)}
    found, expected = (one.task.answering(one.model, vocabulary)(inputs) for one in (rounded, exact))
    for key, wanted in expected.items():
        assert np.linalg.norm(found[key] - wanted) <= 0.2 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weight: None, "has no weights for block_1/feed_forward/expansion/kernel"),
        (lambda weight: weight[:-1], "but the config asks for"),
        (lambda weight: weight * np.nan, "is not a finite number"),
    ],
)
def test_damaged_weights_are_named_in_int8_too(tmp_path, vocabulary, change, message, engine):
    stored, name = (
        read_model_folder(untrained_model("classify", tmp_path, vocabulary)),
        "block_1/feed_forward/expansion/kernel",
    )
    weights = {
        key: value for key, value in {**stored.weights, name: change(stored.weights[name])}.items() if value is not None
    }
    write_model_folder(tmp_path / "damaged", dataclasses.replace(stored, weights=weights))
    with pytest.raises(keras_bert.InputError, match=message):
        keras_bert.load(tmp_path / "damaged", precision="int8").predict(["a film"])


def test_int8_is_refused_for_a_decoder_and_without_its_extra(classifier, tmp_path, vocabulary, monkeypatch):
    with pytest.raises(keras_bert.InputError, match="precision=int8 is for encoders"):
        keras_bert.load(untrained_model("generate", tmp_path, vocabulary), precision="int8")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(keras_bert.InputError, match=r"pip install '\.\[int8\]'"):
        keras_bert.load(classifier, precision="int8")


def test_telemetry_is_turned_off_before_onnx_runtime_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = "import os, sys, keras_bert.inference.onnx_engine; assert 'onnxruntime' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", f"{program}; print(os.environ['ORT_DISABLE_TELEMETRY'])"])
    assert printed.strip() == b"1"
