"""The one graph from raw strings to answers, which both `predict` and the SavedModel run.

A batch may mix a word with a book. Rows are therefore answered in groups of similar size, and within a group the model
runs on chunks of sequences of similar length. Work follows the real lengths, and memory follows the budgets below.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_bert.tasks.contract.optional import Generative
from keras_bert.tasks.objective import Network, Tensors
from keras_bert.tasks.task import Task
from keras_bert.text.tokenizer import Tokenizer

ROWS_IN_A_GROUP = 128
BYTES_IN_A_GROUP = 1 << 17


class Chunks(NamedTuple):
    """How the model is called on a batch."""

    tokens: int = 1024
    padding: int = 40
    """About what one more call of the model costs, in tokens."""
    at_once: int = 2
    """Between matrix products, one chunk leaves cores idle."""


ON_A_CPU = Chunks()
ON_A_GPU = Chunks(32 * 1024, 32 * 40)
"""There, calls are dear and arithmetic is cheap."""
IN_INT8 = Chunks(384, 20, 4)
"""Products are quicker, so it counts for more that the steps between them find their data in the cache."""
_FOR_A_DECODER = Chunks(4096, 640)
"""A model that writes text is called for each token of a chunk's output."""


def chunks_for_this_device() -> Chunks:
    return ON_A_GPU if tf.config.list_logical_devices("GPU") else ON_A_CPU


def answer_with(task: Task, tokenizer: Tokenizer, run: Network, inputs: Tensors) -> dict[str, tf.Tensor]:
    """For a batch of any size. `run` comes from `network`."""

    def answer_group(rows: tf.Tensor, is_first: tf.Tensor) -> Tensors:
        return answer_at_once(task, tokenizer, run, {name: tf.gather(value, rows) for name, value in inputs.items()})

    texts = [value for value in inputs.values() if value.dtype == tf.string]
    sizes = tf.add_n([_over_rows(tf.reduce_sum, tf.strings.length(value)) for value in texts])
    sizes = tf.maximum(sizes, BYTES_IN_A_GROUP // ROWS_IN_A_GROUP)
    return _map_by_size(answer_group, sizes, budget=BYTES_IN_A_GROUP)


def answer_at_once(task: Task, tokenizer: Tokenizer, run: Network, inputs: Tensors) -> dict[str, tf.Tensor]:
    features = task.features(tokenizer, inputs)
    return {"truncated": features["truncated"]} | task.decode(tokenizer, inputs, features, run(features))


def network(task: Task, model: keras.Model, call: Network, chunks: Chunks = ON_A_CPU) -> Network:
    """`call`, which runs the model, traced once and computing little padding."""
    specs = task.request_specs(model)
    chunks = max(chunks, _FOR_A_DECODER) if isinstance(task, Generative) else chunks
    run = tf.function(lambda inputs: _in_chunks(call, inputs, task.token_fields, chunks), [specs], autograph=False)
    return lambda features: run({name: features[name] for name in specs})


def real_lengths(input_mask: tf.Tensor) -> tf.Tensor:
    """For each row, the position after its last real token."""
    ends = tf.where(input_mask > 0, tf.range(1, tf.shape(input_mask)[-1] + 1), 0)
    return tf.maximum(_over_rows(tf.reduce_max, ends), 1)


def pad_to(value: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """Extend every axis after the first with zeros, to `shape`."""
    missing = tf.pad(tf.maximum(shape - tf.shape(value)[1:], 0), [[1, 0]])
    return tf.pad(value, tf.stack([tf.zeros_like(missing), missing], axis=1))


def _over_rows(reduce: Callable[..., tf.Tensor], values: tf.Tensor) -> tf.Tensor:
    return reduce(values, axis=list(range(1, values.shape.rank))) if values.shape.rank > 1 else values


def _in_chunks(call: Network, inputs: Tensors, token_fields: Collection[str], chunks: Chunks) -> Tensors:
    lengths = real_lengths(inputs["input_mask"])
    shape = tf.shape(inputs["input_mask"])
    sequences_in_a_row = tf.maximum(tf.reduce_prod(shape[1:-1]), 1)

    def run_chunk(rows: tf.Tensor, is_first: tf.Tensor) -> Tensors:
        # The first chunk holds the longest row. It stays whole, and so gives outputs the width that the caller expects.
        length = tf.where(is_first, shape[-1], tf.reduce_max(tf.gather(lengths, rows)))
        chunk = {name: tf.gather(value, rows) for name, value in inputs.items()}
        return call({name: value[..., :length] if name in token_fields else value for name, value in chunk.items()})

    sizes = lengths * sequences_in_a_row
    return _map_by_size(run_chunk, sizes, budget=chunks.tokens, padding=chunks.padding, at_once=chunks.at_once)


def _map_by_size(
    function: Callable[[tf.Tensor, tf.Tensor], Tensors],
    sizes: tf.Tensor,
    *,
    budget: int,
    padding: int | None = None,
    at_once: int = 1,
) -> dict[str, tf.Tensor]:
    """Call `function(rows, is_first)` on one part of the rows after another, and join its results in the rows' order.

    Parts run from the largest rows to the smallest. With each row padded to its largest, a part is at most `budget` in
    all, of which at most `padding` is padding; a row over the budget goes alone. Results narrower than the first are
    extended with zeros.
    """
    traced = tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.bool)
    )
    specs = traced.structured_outputs
    count = tf.size(sizes)
    sizes, order = tf.math.top_k(sizes, count)

    def run_part(start: tf.Tensor, part: tf.Tensor, results: dict[str, Any], widths: Tensors) -> tuple[Any, ...]:
        largest = tf.maximum(tf.reduce_max(sizes[start : start + 1]), 1)
        taken = tf.maximum(budget // largest, 1)
        if padding is not None:
            wasted = tf.cumsum(largest - sizes[start : start + taken])
            taken = tf.reduce_sum(tf.cast(wasted <= padding, tf.int32))
        outputs = dict(traced(order[start : start + taken], tf.equal(part, 0)))
        outputs |= {name: pad_to(outputs[name], width) for name, width in widths.items()}
        results = {name: result.write(part, outputs[name]) for name, result in results.items()}
        return start + taken, part + 1, results, {name: tf.shape(outputs[name])[1:] for name in widths}

    results = {
        name: tf.TensorArray(spec.dtype, 0, dynamic_size=True, infer_shape=False) for name, spec in specs.items()
    }
    varying = {name: spec for name, spec in specs.items() if not spec.shape[1:].is_fully_defined()}
    widths = {name: tf.zeros([spec.shape.rank - 1], tf.int32) for name, spec in varying.items()}
    # An empty batch makes one empty part, which gives the results their shapes.
    *_, results, _ = tf.while_loop(
        lambda start, part, *_: (start < count) | tf.equal(part, 0),
        run_part,
        (0, 0, results, widths),
        parallel_iterations=at_once,
    )
    place = tf.math.invert_permutation(order)
    return {
        name: tf.ensure_shape(tf.gather(results[name].concat(), place), [None, *spec.shape[1:]])
        for name, spec in specs.items()
    }
