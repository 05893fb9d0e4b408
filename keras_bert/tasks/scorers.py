"""An encoder-decoder as the search sees it."""

from typing import Any

import tensorflow as tf

from keras_bert.models.transformer import Transformer
from keras_bert.tasks.objective import Tensors
from keras_bert.tasks.search import Scorer


def cached(model: Transformer, inputs: Tensors) -> Scorer:
    """A step computes one position, and reads the keys and values of the others from a cache."""
    past, read = model.decoder.start(model.encoder.encode(inputs))

    def step(tokens: tf.Tensor, past: Any, shared: Any) -> tuple[tf.Tensor, Any]:
        hidden, past = model.decoder.step(tokens[:, :, -1], tf.shape(tokens)[2] - 1, past, *shared)
        return model.decoder.logits(hidden), past

    return Scorer(step, past, (read, inputs["input_mask"]))


def uncached(model: Transformer, inputs: Tensors) -> Scorer:
    """A step runs the decoder of training on all the tokens so far. It is what the cache is checked against."""

    def step(tokens: tf.Tensor, own: Any, shared: Any) -> tuple[tf.Tensor, Any]:
        rows, hypotheses, length = tf.unstack(tf.shape(tokens))
        ids = tf.reshape(tokens, [rows * hypotheses, length])
        source, input_mask = (tf.gather(value, tf.range(rows * hypotheses) // hypotheses) for value in shared)
        last = model.decoder.decode(ids, tf.ones_like(ids), source, input_mask)[:, -1]
        return model.decoder.logits(tf.reshape(last, [rows, hypotheses, model.config.hidden_size])), own

    return Scorer(step, (), (model.encoder.encode(inputs), inputs["input_mask"]))
