import itertools

import numpy as np
import pytest
from keras import ops

from keras_bert.layers.dropout import dropout

SHAPE = (8, 128, 256)
NOISE = 5 / np.sqrt(np.prod(SHAPE))  # Five standard errors of a correlation.


def drawn(seed=(0, 0), site=0, rate=0.5):
    return np.asarray(dropout(ops.ones(SHAPE), rate, ops.convert_to_tensor(seed), site))


def correlation(first, second):
    return abs(np.corrcoef(first.ravel(), second.ravel())[0, 1])


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_the_asked_share_is_dropped_and_the_rest_is_scaled_up(rate):
    values = drawn(rate=rate)
    assert np.unique(values) == pytest.approx([0, 1 / (1 - rate)])
    assert (values == 0).mean() == pytest.approx(rate, abs=NOISE * np.sqrt(rate * (1 - rate)))


def test_neighbouring_seeds_and_sites_draw_unrelated_masks():
    masks = [drawn((step, layer), site) for step in range(3) for layer in range(2) for site in range(2)]
    assert max(itertools.starmap(correlation, itertools.combinations(masks, 2))) < NOISE


def test_neighbouring_elements_are_dropped_independently():
    mask = drawn()
    assert max(correlation(mask, np.roll(mask, shift, axis)) for axis in range(3) for shift in (1, 2, 4)) < NOISE


def test_a_seed_draws_the_same_mask_again():
    np.testing.assert_array_equal(drawn((3, 4)), drawn((3, 4)))
