"""Runs the model code of bert-tensorflow, which was written for TensorFlow 1, and lets it write checkpoints."""

import contextlib
import importlib
import sys
import types
from unittest import mock

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as v1


def _dense(inputs, units, activation=None, kernel_initializer=None, name=None):
    with v1.variable_scope(name, default_name="dense"):
        kernel = v1.get_variable("kernel", [inputs.shape[-1], units], initializer=kernel_initializer)
        outputs = tf.matmul(inputs, kernel) + v1.get_variable("bias", [units])
    return activation(outputs) if activation else outputs


def _layer_norm(inputs, begin_norm_axis, begin_params_axis, scope=None):
    with v1.variable_scope(scope, default_name="LayerNorm"):
        beta, gamma = (v1.get_variable(name, inputs.shape[begin_params_axis:]) for name in ("beta", "gamma"))
    return tf.nn.batch_normalization(
        inputs, *tf.nn.moments(inputs, [begin_norm_axis], keepdims=True), beta, gamma, 1e-12
    )


class _TensorFlow1:
    """`tf.layers` and `tf.contrib` are gone. The two functions above stand in for all that the model uses of them."""

    layers = types.SimpleNamespace(dense=_dense, layer_norm=_layer_norm)

    def __getattr__(self, name):
        return getattr(v1, name)


@contextlib.contextmanager
def _original(*names):
    sys.modules["tensorflow.contrib"] = mock.Mock(layers=_TensorFlow1.layers)
    try:
        with mock.patch.object(v1, "flags"):  # The scripts define the same command-line flags when they are imported.
            modules = [importlib.import_module(f"bert.{name}") for name in names]
    finally:
        del sys.modules["tensorflow.contrib"]
    with contextlib.ExitStack() as patches:
        v1.disable_v2_tensorshape()
        patches.callback(v1.enable_v2_tensorshape)
        for module in modules:
            patches.enter_context(mock.patch.object(module, "tf", _TensorFlow1()))
        yield modules


def write_checkpoint(folder, vocabulary, batch, job, step=None):
    """Save a random model under the head of `job`, with its optimiser, and return its outputs on `batch`."""
    folder.mkdir(exist_ok=True)
    with _original("modeling", job) as (modeling, script), tf.Graph().as_default(), v1.Session() as session:
        config = modeling.BertConfig(vocabulary.size, 8, 2, 2, 12, max_position_embeddings=16, type_vocab_size=2)
        tokens = [tf.constant(batch[name]) for name in ("input_ids", "input_mask", "segment_ids")]
        labels = tf.zeros(len(batch["input_ids"]), tf.int32)
        if job == "run_classifier":
            outputs = {"logits": script.create_model(config, False, *tokens, labels, 3, False)[2]}
        elif job == "run_squad":
            outputs = {"logits": tf.stack(script.create_model(config, False, *tokens, False), axis=-1)}
        else:
            model = modeling.BertModel(config, False, *tokens)
            sequence, positions = model.get_sequence_output(), tf.constant(batch["masked_lm_positions"])
            table, weights = model.get_embedding_table(), tf.ones(positions.shape)
            outputs = {
                "sequence": sequence,
                "masked_lm": script.get_masked_lm_output(config, sequence, table, positions, positions, weights)[2],
                "next_sentence": script.get_next_sentence_output(config, model.get_pooled_output(), labels)[2],
            }
        variables, random = v1.trainable_variables(), np.random.default_rng(step or 0)
        optimizer = script.optimization.AdamWeightDecayOptimizer(1e-4)
        optimizer.apply_gradients([(tf.zeros_like(variable), variable) for variable in variables])
        v1.train.get_or_create_global_step()
        session.run(v1.global_variables_initializer())
        session.run([variable.assign(random.normal(size=variable.shape)) for variable in variables])
        v1.train.Saver().save(session, str(folder / "model.ckpt"), step, write_meta_graph=False)
        (folder / "bert_config.json").write_text(config.to_json_string())
        (folder / "vocab.txt").write_text("\n".join(vocabulary.tokens) + "\n")
        return session.run(outputs)
