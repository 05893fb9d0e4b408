import math

import numpy as np
import pytest

from keras_bert.layers.embeddings import position_ids, sinusoids


def test_sinusoids_follow_the_formula_of_vaswani_et_al():
    expected = [math.sin(7), math.cos(7), math.sin(7 / 100), math.cos(7 / 100)]
    assert sinusoids(8, 4)[7] == pytest.approx(expected, abs=1e-6)


def test_positions_restart_with_each_packed_sequence():
    positions = np.asarray(position_ids(np.int32([[1, 1, 2, 2, 2, 3], [1, 1, 1, 1, 1, 1]])))
    assert positions.tolist() == [[0, 1, 0, 1, 2, 0], [0, 1, 2, 3, 4, 5]]
