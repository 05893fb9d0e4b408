"""The arithmetic of `EncoderStack`, written in the operators that XNNPACK runs at any batch size and length.

It cannot reshape where two sizes vary, nor gather. So attention goes head by head, and a product picks positions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.errors import InputError
from keras_bert.inference.engine import has_norm
from keras_bert.inference.litert_engine.feeds import Batch, Feeds
from keras_bert.inference.litert_engine.nodes import Nodes, Tensor
from keras_bert.inference.quantization import quantize

Feed = Callable[[Batch], np.ndarray]
_PARTS_IN_A_JOIN = 4


class Encoder:
    """Use `write` once."""

    def __init__(self, checkpoint: Checkpoint, int8: bool) -> None:
        self.op, self.config, self._checkpoint, self._int8 = Nodes(), checkpoint.config, checkpoint, int8
        self._feeds = Feeds(checkpoint, int8)
        self._inputs: dict[tuple[Any, ...], Tensor] = {}
        self._dense_weights: dict[str, tuple[Tensor, Tensor]] = {}

    def write(self, with_positions: bool, every_layer: bool) -> tuple[bytes, list[Feed]]:
        """The model, and what makes each of its inputs. It gives the last of `hidden_states`, or all of them."""
        config = self.config
        hidden = self._fed(self._feeds.embeddings, width=config.embedding_width)
        if config.embedding_norm:
            hidden = self._norm("input_embedding/norm", hidden, config.embedding_width)
        if config.embedding_width != config.hidden_size:
            hidden = self._dense("input_embedding/projection", hidden, config.embedding_width, config.hidden_size)
        states = [hidden]
        for depth in range(config.num_layers):
            asked = with_positions and depth == config.num_layers - 1
            states.append(self._block(0 if config.share_layers else depth, states[-1], asked))
        if config.norm_placement == "pre":
            states[-1] = self._norm("final_norm/norm", states[-1], config.hidden_size)
        model = self.op.model(list(self._inputs.values()), states if every_layer else states[-1:])
        return model, [_bound(*key) for key in self._inputs]

    def _fed(self, *key: Any, width: int = 1) -> Tensor:
        """The input that a method of `Feeds` makes, with these further arguments."""
        if key not in self._inputs:
            self._inputs[key] = self.op.tensor((1, 1, width))
        return self._inputs[key]

    def _weight(self, name: str, *shape: int) -> np.ndarray:
        return np.asarray(self._checkpoint.weight(name, shape), np.float32)

    def _dense(self, name: str, x: Tensor, inputs: int, units: int, factors: np.ndarray | float = 1.0) -> Tensor:
        """Its outputs times `factors`. In int8, XNNPACK rounds each token of `x` with a scale of its own."""
        if name not in self._dense_weights:
            kernel = self._weight(f"{name}/kernel", inputs, units) * factors
            if not np.isfinite(kernel).all():
                raise InputError(f"a weight of {name} is not a finite number. Restore the model from a good copy.")
            values, scales = quantize(kernel, 0) if self._int8 else (kernel, [None])
            bias = self._weight(f"{name}/bias", units) * factors if self.config.biases else np.zeros(units)
            self._dense_weights[name] = self.op.constant(values.T, scales[0]), self.op.constant(bias)
        return self.op(
            "FULLY_CONNECTED", x, *self._dense_weights[name], keepNumDims=True, asymmetricQuantizeInputs=True
        )

    def _norm(self, name: str, x: Tensor, width: int) -> Tensor:
        op, is_rms = self.op, self.config.norm_kind == "rms"
        x = x if is_rms else op("SUB", x, op("MEAN", x, [2], keepDims=True))
        variance = op("ADD", op("MEAN", op("SQUARE", x), [2], keepDims=True), self.config.layer_norm_epsilon)
        x = op("MUL", op("MUL", x, op("RSQRT", variance)), self._weight(f"{name}/gamma", width))
        return op("ADD", x, self._weight(f"{name}/beta", width)) if self.config.biases and not is_rms else x

    def _part(self, x: Tensor, index: int, width: int) -> Tensor:
        return self.op("SLICE", x, [0, 0, index * width], [-1, -1, width])

    def _joined(self, parts: list[Tensor]) -> Tensor:
        if len(parts) == 1:
            return parts[0]
        if len(parts) <= _PARTS_IN_A_JOIN:
            return self.op("CONCATENATION", *parts, axis=2)
        starts = range(0, len(parts), _PARTS_IN_A_JOIN)
        return self._joined([self._joined(parts[start : start + _PARTS_IN_A_JOIN]) for start in starts])

    def _at(self, x: Tensor, asked: bool) -> Tensor:
        return self.op("BATCH_MATMUL", self._fed(self._feeds.selection), x) if asked else x

    def _block(self, depth: int, hidden: Tensor, asked: bool) -> Tensor:
        op, config, name = self.op, self.config, f"block_{depth}"
        width, units = config.hidden_size, config.intermediate_size

        def normed(part: str, placement: str, x: Tensor) -> Tensor:
            return self._norm(f"{name}/{part}_norm", x, width) if has_norm(config, depth, part, placement) else x

        change = self._attention(f"{name}/attention", depth, normed("attention", "pre", hidden), asked)
        hidden = normed("attention", "post", op("ADD", change, self._at(hidden, asked)))
        inner = normed("feed_forward", "pre", hidden)
        inner = self._dense(f"{name}/feed_forward/expansion", inner, width, units * (1 + config.gated))
        if config.gated:
            inner = op("MUL", self._activated(self._part(inner, 0, units)), self._part(inner, 1, units))
        else:
            inner = self._activated(inner)
        change = self._dense(f"{name}/feed_forward/projection", inner, units, width)
        return normed("feed_forward", "post", op("ADD", change, hidden))

    def _activated(self, x: Tensor) -> Tensor:
        if self.config.activation == "relu":
            return self.op("RELU", x)
        return self.op("GELU", x, approximate=self.config.activation != "gelu")

    def _attention(self, name: str, depth: int, hidden: Tensor, asked: bool) -> Tensor:
        op, config, heads, width = self.op, self.config, self.config.num_heads, self.config.attention_width
        factors = np.repeat(np.array([config.query_scale, 1, 1], np.float32), width)
        projected = self._dense(f"{name}/query_key_value", hidden, config.hidden_size, 3 * width, factors)
        bias, contexts = self._fed(self._feeds.bias, asked, config.window_at(depth)), []
        for head in range(heads):
            query, key, value = (self._part(projected, head + part * heads, config.head_width) for part in range(3))
            query, key = self._rotated(self._at(query, asked), depth, asked), self._rotated(key, depth, False)
            scores = op("ADD", op("BATCH_MATMUL", query, key, adjY=True), bias)
            if config.relative_buckets:
                scores = op("ADD", scores, self._fed(self._feeds.distance_bias, asked, head))
            contexts.append(op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), value))
        return self._dense(f"{name}/projection", self._joined(contexts), width, config.hidden_size)

    def _rotated(self, x: Tensor, depth: int, asked: bool) -> Tensor:
        if self.config.position_embedding != "rotary":
            return x
        op, half, base = self.op, self.config.head_width // 2, self.config.rotary_base_at(depth)
        cos, sin = (self._fed(self._feeds.wave, asked, base, wave, width=half) for wave in (np.cos, np.sin))
        first, second = self._part(x, 0, half), self._part(x, 1, half)
        low = op("SUB", op("MUL", first, cos), op("MUL", second, sin))
        return self._joined([low, op("ADD", op("MUL", second, cos), op("MUL", first, sin))])


def _bound(method: Callable[..., np.ndarray], *arguments: Any) -> Feed:
    return lambda batch: method(batch, *arguments)
