"""The signature for clients that tokenise for themselves: the Keras model's inputs, and its outputs."""

import tensorflow as tf

from keras_bert.tasks import graph
from keras_bert.tasks.objective import Tensors
from keras_bert.tasks.predictor import Predictor


class TokenIds:
    def __init__(self, predictor: Predictor, network: graph.Network) -> None:
        self._task, self._vocabulary, self._network = predictor.task, predictor.tokenizer.vocabulary, network
        self.specs = [tf.TensorSpec(value.shape, value.dtype, name) for name, value in predictor.model.input.items()]

    def __call__(self, inputs: Tensors) -> Tensors:
        limit = self._task.max_seq_length
        lengths = graph.real_lengths(inputs["input_mask"])
        length = tf.minimum(tf.reduce_max(lengths), limit)
        features = {name: value[..., :length] for name, value in inputs.items()}
        return dict(self._network(features)) | {"truncated": lengths > limit}
