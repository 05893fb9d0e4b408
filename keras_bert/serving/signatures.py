"""The signatures of an export. All of them run one traced copy of the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from keras_bert.serving.token_ids import TokenIds
from keras_bert.tasks import graph
from keras_bert.tasks.inputs import input_spec
from keras_bert.tasks.objective import Tensors
from keras_bert.tasks.predictor import Predictor
from keras_bert.tasks.task import Task

MAX_ROWS = 4096
"""Rows in one request. With each row's own limits, this bounds its time and the size of its answer."""

DEFAULT, TOKEN_IDS = "serving_default", "token_ids"


def text_signatures(task: Task) -> dict[str, tuple[str, ...]]:
    """The inputs of each signature on raw strings. A server wants every input, so each option has its own."""
    stand_in = getattr(task, "stand_in", None)
    options = {name: (name,) if name == stand_in else (*task.inputs, name) for name in task.optional_inputs}
    return {DEFAULT: task.inputs} | options


def build(predictor: Predictor, call: graph.Network) -> dict[str, Any]:
    """Concrete functions by signature name. `call` runs the model."""
    task, tokenizer = predictor.task, predictor.tokenizer
    network = graph.network(task, predictor.model, call)
    answers = {
        name: tf.function(
            lambda inputs: graph.answer_with(task, tokenizer, network, inputs), autograph=False
        ).get_concrete_function({key: input_spec(key) for key in keys})
        for name, keys in text_signatures(task).items()
    }
    signatures = {
        name: _signature(answers[name], [input_spec(key) for key in keys])
        for name, keys in text_signatures(task).items()
    }
    token_ids = TokenIds(predictor, network)
    signatures[TOKEN_IDS] = _signature(token_ids, token_ids.specs)

    def answer_examples(inputs: Tensors) -> Tensors:
        fields = {name: tf.io.FixedLenFeature([], tf.string) for name in task.inputs}
        if "text_pair" in task.optional_inputs:
            fields["text_pair"] = tf.io.FixedLenFeature([], tf.string, "")
        outputs: Tensors = answers["text_pair" if len(fields) > len(task.inputs) else DEFAULT](
            tf.io.parse_example(inputs["inputs"], fields)
        )
        return outputs

    def classify(inputs: Tensors) -> Tensors:
        scores = answer_examples(inputs)["scores"]
        return {"classes": tf.tile(tf.constant([labels]), [tf.shape(scores)[0], 1]), "scores": scores}

    examples = [tf.TensorSpec([None], tf.string, "inputs")]
    outputs, labels = answers[DEFAULT].structured_outputs, getattr(task, "labels", ())
    if labels and "scores" in outputs and outputs["scores"].shape[1:] == [len(labels)]:
        signatures["classify"] = _signature(classify, examples)
    if "value" in outputs:
        signatures["regress"] = _signature(lambda inputs: {"outputs": answer_examples(inputs)["value"]}, examples)
    return signatures


def _signature(function: Callable[[Tensors], Tensors], specs: Sequence[tf.TensorSpec]) -> Any:
    def checked(*values: tf.Tensor) -> Tensors:
        inputs = {spec.name: value for spec, value in zip(specs, values, strict=True)}
        with tf.control_dependencies(_request_checks(inputs, specs)):
            return function({name: tf.identity(value) for name, value in inputs.items()})

    return tf.function(checked, autograph=False).get_concrete_function(*specs)


def _request_checks(inputs: Mapping[str, tf.Tensor], specs: Sequence[tf.TensorSpec]) -> list[Any]:
    """Refuse a request for its form, never for its content. Server-side batching keeps such requests apart."""
    rows = [tf.shape(value)[0] for value in inputs.values()]
    same_rows = tf.equal(tf.reduce_min(rows), tf.reduce_max(rows))
    return [
        tf.raw_ops.Assert(condition=same_rows, data=[f"{', '.join(inputs)} must have the same number of rows."]),
        tf.raw_ops.Assert(
            condition=rows[0] <= MAX_ROWS, data=[f"A request holds at most {MAX_ROWS} rows. Send several."]
        ),
    ]
