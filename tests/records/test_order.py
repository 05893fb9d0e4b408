import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_bert.records.draws import draw
from keras_bert.records.order import MAX_LANES, ShuffledOrder


@given(
    st.lists(st.integers(1, 128), min_size=1, max_size=30),
    st.sampled_from([1, 2, 7, 32, 128, 129, 300, 4096]),
    st.sampled_from([0, 1, 5, 10**9]),
)
def test_any_pass_has_every_row_once(block_rows, batch_size, pass_):
    total = sum(block_rows)
    places = ShuffledOrder(np.array(block_rows), batch_size, draw(3))(pass_ * total + np.arange(total))
    expected = [(block, row) for block, rows in enumerate(block_rows) for row in range(rows)]
    assert sorted(zip(places.blocks.tolist(), places.rows.tolist(), strict=True)) == expected


def test_workers_share_few_blocks():
    places = ShuffledOrder(np.full(1000, 128), 32, draw(3))(np.arange(128_000))
    shares = places.blocks.reshape(-1, 4, 8)
    assert [len(np.unique(shares[:, worker])) for worker in range(4)] == [250] * 4


def test_a_batch_mixes_many_blocks_but_a_huge_one_only_as_many_as_memory_allows():
    def blocks_in_a_batch(batch_size):
        return len(np.unique(ShuffledOrder(np.full(12_800, 128), batch_size, draw(3))(np.arange(batch_size)).blocks))

    assert (blocks_in_a_batch(64), blocks_in_a_batch(8192)) == (64, MAX_LANES)
