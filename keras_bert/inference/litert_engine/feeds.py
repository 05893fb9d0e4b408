"""What the graph is given for a batch: all that needs integers, which XNNPACK's float kernels cannot look up."""

from typing import NamedTuple

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.inference.quantization import quantize
from keras_bert.layers.embeddings import sinusoids
from keras_bert.layers.relative_bias import distance_buckets
from keras_bert.layers.rotary import rotary_speeds


class Batch(NamedTuple):
    """Of [batch, length], and `positions` of [batch, count]."""

    ids: np.ndarray
    mask: np.ndarray
    segments: np.ndarray
    positions: np.ndarray | None = None

    def queries(self, asked: bool) -> np.ndarray:
        """The positions that were asked for, or all of them as [1, length]."""
        return self.positions if asked and self.positions is not None else np.arange(self.ids.shape[1])[None]

    def position_ids(self) -> np.ndarray:
        """They restart at each sequence of a packed row."""
        index = self.queries(False)
        if self.mask.max() <= 1:
            return index
        starts = (self.mask > 1) & (np.diff(self.mask, prepend=0) != 0)
        return index - np.maximum.accumulate(np.where(starts, index, 0), axis=1)


class Feeds:
    """Each method gives a float32 array with three axes."""

    def __init__(self, checkpoint: Checkpoint, int8: bool) -> None:
        self.config = config = checkpoint.config
        width = config.embedding_width

        def table(name: str, *shape: int) -> np.ndarray:
            return np.array(checkpoint.weight(name, shape), np.float32)

        tokens = checkpoint.weight("token_embedding/table", (config.vocab_size, width))
        self._tokens: np.ndarray = tokens
        self._scales: np.ndarray = np.ones((len(tokens), 1), np.float32)
        if int8:
            self._tokens, self._scales = quantize(tokens, 1)
        self._positions = None
        if config.position_embedding == "learned":
            self._positions = table("input_embedding/positions", config.max_positions, width)
        elif config.position_embedding == "sinusoidal":
            self._positions = sinusoids(config.max_positions, width) * config.initializer_range * 2**0.5
        if config.num_segments:
            self._segments = table("input_embedding/segments", config.num_segments, width)
        if config.relative_buckets:
            buckets = distance_buckets(config.relative_buckets, config.relative_max_distance, config.causal)
            self._by_distance = table("relative_bias/scores", config.relative_buckets, config.num_heads)[buckets].T

    def embeddings(self, batch: Batch) -> np.ndarray:
        hidden = np.multiply(self._tokens[batch.ids], self._scales[batch.ids], dtype=np.float32)
        if self._positions is not None:
            hidden += self._positions[batch.position_ids()]
        if self.config.num_segments:
            hidden += self._segments[np.minimum(batch.segments, self.config.num_segments - 1)]
        return hidden

    def selection(self, batch: Batch) -> np.ndarray:
        """A product with it picks the positions that were asked for."""
        return (batch.queries(True)[..., None] == batch.queries(False)).astype(np.float32)

    def wave(self, batch: Batch, asked: bool, base: float, function: np.ufunc) -> np.ndarray:
        """The cosines or sines of rotary positions."""
        angles = batch.queries(asked)[..., None].astype(np.float32) * rotary_speeds(self.config.head_width, base)
        return np.asarray(function(angles))

    def bias(self, batch: Batch, asked: bool, window: int | None) -> np.ndarray:
        """What hides keys from queries, [batch, queries or 1, length]."""
        queries, keys = batch.queries(asked), batch.queries(False)
        is_packed = batch.mask.max() > 1
        own = np.maximum(np.take_along_axis(batch.mask, queries, 1), 1)[..., None] if is_packed else 1
        visible = batch.mask[:, None] == own
        if self.config.causal:
            visible = visible & (keys <= queries[..., None])
        if window:
            visible = visible & (keys <= queries[..., None] + window) & (keys >= queries[..., None] - window)
        return np.where(visible, np.float32(0), np.float32(-1e9))

    def distance_bias(self, batch: Batch, asked: bool, head: int) -> np.ndarray:
        reach, ahead = self.config.relative_max_distance, batch.queries(False) - batch.queries(asked)[..., None]
        return np.asarray(self._by_distance[head][np.clip(ahead, -reach, reach) + reach])
