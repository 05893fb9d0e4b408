import math

import numpy as np
import pytest
import tensorflow as tf

from keras_bert.layers.config import BertConfig
from keras_bert.layers.embeddings import InputEmbedding, position_ids, sinusoids


def test_sinusoids_follow_the_formula_of_vaswani_et_al():
    expected = [math.sin(7), math.cos(7), math.sin(7 / 100), math.cos(7 / 100)]
    assert sinusoids(8, 4)[7] == pytest.approx(expected, abs=1e-6)


def test_positions_restart_with_each_packed_sequence():
    positions = np.asarray(position_ids(np.int32([[1, 1, 2, 2, 2, 3], [1, 1, 1, 1, 1, 1]])))
    assert positions.tolist() == [[0, 1, 0, 1, 2, 0], [0, 1, 2, 3, 4, 5]]


def test_no_table_is_looked_up_in_16_bits():
    """The gradient of such a lookup took most of a step on a GPU."""
    layer = InputEmbedding(BertConfig(hidden_size=4, num_heads=1), dtype="mixed_bfloat16")
    ids = tf.ones((2, 3), tf.int32)
    graph = tf.function(lambda: layer(tf.ones((2, 3, 4)), ids, ids, ids[0])).get_concrete_function().graph
    lookups = [op.outputs[0].dtype for op in graph.get_operations() if "Gather" in op.type]
    assert {dtype for dtype in lookups if dtype.is_floating} == {tf.float32}
