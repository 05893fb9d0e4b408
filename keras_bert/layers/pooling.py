"""One vector for each of the two sequences that a row may hold.

A pair trains as one row whose `input_mask` numbers its texts 1 and 2. They cannot see each other, and each gets the
vector that it would get alone.
"""

import keras
from keras import ops

from keras_bert.layers.base import Shape, Tensor, serializable


def _membership(input_mask: Tensor) -> Tensor:
    """[batch, 2, length]: whether a position belongs to the first sequence, and to the second."""
    return ops.stack([ops.equal(input_mask, number) for number in (1, 2)], axis=1)


@serializable
class PairPositions(keras.layers.Layer):
    """Where each sequence is summed up, [batch, 2]: at its [CLS], or at its last token if it cannot look ahead."""

    def call(self, input_mask: Tensor, causal: bool = False) -> Tensor:
        lengths = ops.sum(ops.cast(_membership(input_mask), "int32"), axis=2)
        ends = ops.cumsum(lengths, axis=1)
        return ops.where(lengths > 0, ends - 1 if causal else ends - lengths, 0)

    def compute_output_spec(self, input_mask: Tensor, causal: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((input_mask.shape[0], 2), "int32")


@serializable
class PairMeans(keras.layers.Layer):
    """The mean of each sequence's vectors, [batch, 2, width]."""

    def call(self, hidden: Tensor, input_mask: Tensor) -> Tensor:
        members = ops.cast(_membership(input_mask), hidden.dtype)
        return ops.matmul(members, hidden) / ops.maximum(ops.sum(members, axis=2, keepdims=True), 1)

    def compute_output_shape(self, hidden_shape: Shape, input_mask_shape: Shape) -> Shape:
        return (hidden_shape[0], 2, hidden_shape[2])


def unit_length(vectors: Tensor) -> Tensor:
    """Unlike Keras's own, with a finite gradient at the zero vector, which filler rows give."""
    return vectors * ops.rsqrt(ops.maximum(ops.sum(ops.square(vectors), axis=-1, keepdims=True), 1e-12))


@serializable
class UnitLength(keras.layers.Layer):
    def call(self, vectors: Tensor) -> Tensor:
        return unit_length(vectors)

    def compute_output_shape(self, vectors_shape: Shape) -> Shape:
        return vectors_shape
