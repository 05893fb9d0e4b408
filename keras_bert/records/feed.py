"""The bridge into tf.data: batches are assembled with NumPy on a background thread, a few steps at a time."""

import atexit
import contextlib
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from keras_bert.errors import InputError
from keras_bert.records.order import FILLER, Places
from keras_bert.records.rows import RowMaker
from keras_bert.records.schema import Array

_ROWS_AT_ONCE, _MAX_STEPS_AT_ONCE = 1024, 16
_CALLS_AHEAD = 4
_MARK = "keras-bert-input-error"


class Feed:
    """One worker's `rows` of each global batch, for the steps asked. It keeps only the blocks that it used last."""

    def __init__(
        self, maker: RowMaker, order: Callable[[Array], Places], batch_size: int, rows: range, threads: int
    ) -> None:
        self._maker, self._order, self._batch_size, self._rows = maker, order, batch_size, np.array(rows)
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="records")
        self._blocks: dict[tuple[int, int], Array] = {}
        self._lock, self._used_at = threading.Lock(), 0.0
        _FEEDS.add(self)

    def dataset(self, steps: range) -> tf.data.Dataset:
        widths, rows = self._maker.widths, len(self._rows)
        at_once = int(np.clip(_ROWS_AT_ONCE // rows, 1, _MAX_STEPS_AT_ONCE))

        def fetch(first: tf.Tensor) -> dict[str, tf.Tensor]:
            matrix = tf.numpy_function(self._answer, [first, tf.minimum(first + at_once, steps.stop)], tf.int32)
            matrix.set_shape([None, rows, sum(widths.values())])
            columns = zip(widths, tf.split(matrix, list(widths.values()), axis=2), strict=True)
            return {name: tf.cast(part, tf.float32) if name.endswith("_weights") else part for name, part in columns}

        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        # On the shared pool, a thread that waits for a disk would be one that the training step lacks.
        options.threading.private_threadpool_size = 2
        firsts = tf.data.Dataset.range(steps.start, steps.stop, at_once)
        return firsts.map(fetch).prefetch(_CALLS_AHEAD).unbatch().prefetch(2).with_options(options)

    def _answer(self, first: int, stop: int) -> Array:
        with self._lock:
            try:
                return self._assemble(np.arange(first, stop))
            except InputError as error:
                # Only text survives the way through TensorFlow. `naming_corrupt_shards` looks for this.
                raise RuntimeError(f"{error} [{_MARK} {str(error).encode(errors='replace').hex()}]") from None
            finally:
                self._used_at = time.monotonic()

    def _assemble(self, steps: Array) -> Array:
        places = self._order((steps[:, None] * self._batch_size + self._rows).ravel())
        real = np.flatnonzero(places.blocks != FILLER)
        real = real[np.lexsort((places.blocks[real], places.passes[real]))]
        changes = np.flatnonzero(np.diff(places.blocks[real]) | np.diff(places.passes[real])) + 1
        wanted = {
            (int(places.passes[group[0]]), int(places.blocks[group[0]])): group
            for group in np.split(real, changes)
            if len(group)
        }
        self._blocks = {key: rows for key, rows in self._blocks.items() if key in wanted}
        self._blocks |= self._make([key for key in wanted if key not in self._blocks])
        matrix = np.zeros((len(places.rows), sum(self._maker.widths.values())), np.int32)
        for key, group in wanted.items():
            matrix[group] = self._blocks[key][places.rows[group]]
        return matrix.reshape(len(steps), len(self._rows), -1)

    def _make(self, keys: list[tuple[int, int]]) -> dict[tuple[int, int], Array]:
        try:
            futures = {key: self._pool.submit(self._maker, *key) for key in keys}
        except RuntimeError:  # The interpreter is shutting down, and has closed the pool under a prefetch.
            return {key: self._maker(*key) for key in keys}
        return {key: future.result() for key, future in futures.items()}

    def is_busy(self) -> bool:
        return self._lock.locked() or time.monotonic() - self._used_at < 0.1


_FEEDS: "weakref.WeakSet[Feed]" = weakref.WeakSet()


@atexit.register
def _let_prefetching_end() -> None:
    """The process aborts if a tf.data thread is inside Python while the interpreter ends. Prefetching soon stops."""
    deadline = time.monotonic() + 30
    while any(feed.is_busy() for feed in _FEEDS) and time.monotonic() < deadline:
        time.sleep(0.02)


@contextlib.contextmanager
def naming_corrupt_shards() -> Iterator[None]:
    """Wrap `fit`, `evaluate` or a loop over batches: a bad shard then raises an InputError that names it."""
    try:
        yield
    except tf.errors.OpError as error:
        if found := re.search(rf"\[{_MARK} ((?:[0-9a-f]{{2}})+)\]", error.message):
            raise InputError(bytes.fromhex(found[1]).decode()) from error
        raise
