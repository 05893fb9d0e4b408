"""The arithmetic of `EncoderStack`, written in the operators that ONNX runtimes fuse.

Hidden states are [tokens, width] throughout. Only attention sees the rows of the batch.
"""

import math

import numpy as np
import onnx

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.inference.engine import has_norm
from keras_bert.inference.onnx_engine.nodes import Nodes, floats
from keras_bert.inference.onnx_engine.weights import FloatWeights, Int8Weights
from keras_bert.layers.blockwise import is_long
from keras_bert.layers.embeddings import sinusoids
from keras_bert.layers.relative_bias import distance_buckets
from keras_bert.layers.rotary import rotary_speeds

_FLOAT, _INT = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


class Encoder:
    """Adds one pass of the encoder to `op`. All inputs are int32 [batch, length], and `positions` [batch, count]."""

    def __init__(self, op: Nodes, checkpoint: Checkpoint, int8: bool) -> None:
        self.op, self.config = op, checkpoint.config
        self.weights = (Int8Weights if int8 else FloatWeights)(op, checkpoint)

    def states(
        self, ids: str, mask: str, segments: str, positions: str | None = None, *, every_layer: bool
    ) -> list[str]:
        """The last of `EncoderStack.hidden_states`, or all of them."""
        op, config = self.op, self.config
        self._mask, self._shape = op("Cast", mask, to=_INT), op("Shape", mask)
        self._index = op("Unsqueeze", op("Range", 0, op("Gather", self._shape, 1), 1), [0])
        self._biases: dict[tuple[str | None, int | None], str] = {}
        states = [(self._embedded(ids, segments), self._shape)]
        for depth in range(config.num_layers):
            asked = op("Cast", positions, to=_INT) if positions and depth == config.num_layers - 1 else None
            hidden = self._block(0 if config.share_layers else depth, states[-1][0], asked)
            if config.norm_placement == "pre" and depth == config.num_layers - 1:
                hidden = self._norm("final_norm/norm", hidden, config.hidden_size)
            states.append((hidden, op("Shape", asked) if asked else self._shape))
        wanted = states if every_layer else states[-1:]
        return [self._reshaped(hidden, shape, config.hidden_size) for hidden, shape in wanted]

    def _reshaped(self, x: str, leading: str, *rest: int) -> str:
        return self.op("Reshape", x, self.op("Concat", leading, list(rest), axis=0), allowzero=1)

    def _embedded(self, ids: str, segments: str) -> str:
        op, config, width = self.op, self.config, self.config.embedding_width
        hidden = self.weights.rows("token_embedding/table", op("Reshape", ids, [-1]), config.vocab_size, width)
        if config.position_embedding in ("learned", "sinusoidal"):
            if config.position_embedding == "learned":
                table = self.weights.exact("input_embedding/positions", config.max_positions, width)
            else:
                waves = sinusoids(config.max_positions, width)
                table = op.constant(waves * config.initializer_range * 2**0.5)
            hidden = op("Add", hidden, op("Gather", table, op("Reshape", self._position_ids(), [-1])))
        if config.num_segments:
            chosen = op("Min", op("Reshape", segments, [-1]), np.int32(config.num_segments - 1))
            table = self.weights.exact("input_embedding/segments", config.num_segments, width)
            hidden = op("Add", hidden, op("Gather", table, chosen))
        if config.embedding_norm:
            hidden = self._norm("input_embedding/norm", hidden, width)
        if width == config.hidden_size:
            return hidden
        return self.weights.dense("input_embedding/projection", hidden, width, config.hidden_size)

    def _position_ids(self) -> str:
        """They restart at each sequence of a packed row."""
        op, mask = self.op, self._mask
        same = op("Equal", op("Unsqueeze", mask, [2]), op("Unsqueeze", mask, [1]))
        first = op("ArgMax", op("Cast", same, to=onnx.TensorProto.UINT8), axis=2, keepdims=0)
        return op("Sub", self._index, op("Where", op("Greater", mask, 1), first, 0))

    def _norm(self, name: str, x: str, width: int) -> str:
        op, epsilon, gamma = self.op, self.config.layer_norm_epsilon, self.weights.exact(f"{name}/gamma", width)
        if self.config.norm_kind == "rms":
            size = op("Sqrt", op("Add", op("ReduceMean", op("Pow", x, 2.0), [-1]), epsilon))
            return op("Mul", op("Div", x, size), gamma)
        beta = [self.weights.exact(f"{name}/beta", width)] if self.config.biases else []
        return op("LayerNormalization", x, gamma, *beta, epsilon=epsilon)

    def _block(self, depth: int, hidden: str, asked: str | None) -> str:
        op, config, name = self.op, self.config, f"block_{depth}"
        width, units = config.hidden_size, config.intermediate_size

        def normed(part: str, placement: str, x: str) -> str:
            return self._norm(f"{name}/{part}_norm", x, width) if has_norm(config, depth, part, placement) else x

        change = self._attention(f"{name}/attention", depth, normed("attention", "pre", hidden), asked)
        hidden = normed("attention", "post", op("Add", change, self._at(hidden, asked)))
        inner = normed("feed_forward", "pre", hidden)
        inner = self.weights.dense(f"{name}/feed_forward/expansion", inner, width, units * (1 + config.gated))
        if config.gated:
            activated, gate = op.several(2, "Split", inner, axis=1, num_outputs=2)
            inner = op("Mul", self._activated(activated), gate)
        else:
            inner = self._activated(inner)
        change = self.weights.dense(f"{name}/feed_forward/projection", inner, units, width)
        return normed("feed_forward", "post", op("Add", change, hidden))

    def _activated(self, x: str) -> str:
        op = self.op
        if self.config.activation == "relu":
            return op("Relu", x)
        if self.config.activation == "gelu":
            return op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, 2**0.5)), 1.0)), 0.5)
        cubic = op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715))
        return op("Mul", op("Mul", x, 0.5), op("Add", op("Tanh", op("Mul", cubic, math.sqrt(2 / math.pi))), 1.0))

    def _at(self, tokens: str, asked: str | None) -> str:
        """From all tokens, those that are asked for."""
        if asked is None:
            return tokens
        op, (batch, length) = self.op, (self.op("Gather", self._shape, axis) for axis in (0, 1))
        starts = op("Unsqueeze", op("Mul", op("Range", 0, batch, 1), length), [1])
        return op("Gather", tokens, op("Reshape", op("Add", starts, asked), [-1]))

    def _attention(self, name: str, depth: int, hidden: str, asked: str | None) -> str:
        op, config = self.op, self.config

        def heads(x: str, positions: str | None, turned: bool) -> str:
            shape = op("Shape", positions) if positions else self._shape
            x = self._reshaped(x, shape, config.num_heads, config.head_width)
            is_rotary = turned and config.position_embedding == "rotary"
            x = self._rotated(x, positions or self._index, depth) if is_rotary else x
            return op("Transpose", x, perm=[0, 2, 1, 3])

        projected = self.weights.dense(
            f"{name}/query_key_value", hidden, config.hidden_size, 3 * config.attention_width
        )
        query, key, value = op.several(3, "Split", projected, axis=1, num_outputs=3)
        parts = heads(self._at(query, asked), asked, True), heads(key, None, True), heads(value, None, False)
        attend = self._head_by_head if is_long(None, config.max_positions) else self._attended
        context = op("Transpose", attend(*parts, self._bias(asked, config.window_at(depth))), perm=[0, 2, 1, 3])
        context = op("Reshape", context, [-1, config.attention_width])
        return self.weights.dense(f"{name}/projection", context, config.attention_width, config.hidden_size)

    def _attended(self, query: str, key: str, value: str, bias: str) -> str:
        op = self.op
        scores = op("Mul", op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2])), self.config.query_scale)
        return op("MatMul", op("Softmax", op("Add", scores, bias)), value)

    def _head_by_head(self, query: str, key: str, value: str, bias: str) -> str:
        """For a model that reads long texts, whose scores would take gigabytes for all heads at once."""
        op = self.op
        scanned = [op("Unsqueeze", x, [2]) for x in (query, key, value, *[bias] * bool(self.config.relative_buckets))]
        before, names = len(op.nodes), [op.new_name() for _ in scanned]
        context = self._attended(*[*names, bias][:4])
        body = onnx.helper.make_graph(op.take_since(before), op.new_name(), list(map(floats, names)), [floats(context)])
        axes = {"scan_input_axes": [1] * len(names), "scan_output_axes": [1]}
        return op("Squeeze", op("Scan", *scanned, body=body, num_scan_inputs=len(names), **axes), [2])

    def _rotated(self, heads: str, positions: str, depth: int) -> str:
        """Of [batch, length, heads, width]."""
        op, speeds = self.op, rotary_speeds(self.config.head_width, self.config.rotary_base_at(depth))
        angles = op("Mul", op("Unsqueeze", op("Cast", positions, to=_FLOAT), [2, 3]), speeds)
        cos, sin = op("Cos", angles), op("Sin", angles)
        first, second = op.several(2, "Split", heads, axis=3, num_outputs=2)
        low = op("Sub", op("Mul", first, cos), op("Mul", second, sin))
        return op("Concat", low, op("Add", op("Mul", second, cos), op("Mul", first, sin)), axis=3)

    def _bias(self, asked: str | None, window: int | None) -> str:
        """What is added to the scores, [batch, heads or 1, queries, length]. Blocks share it."""
        if (asked, window) in self._biases:
            return self._biases[asked, window]
        op, config = self.op, self.config
        own = op("Max", op("GatherElements", self._mask, asked, axis=1) if asked else self._mask, 1)
        visible = op("Equal", op("Unsqueeze", own, [2]), op("Unsqueeze", self._mask, [1]))
        if config.causal or window or config.relative_buckets:
            ahead = op("Sub", op("Unsqueeze", self._index, [1]), op("Unsqueeze", asked or self._index, [2]))
        if config.causal:
            visible = op("And", visible, op("LessOrEqual", ahead, 0))
        if window:
            visible = op("And", visible, op("LessOrEqual", op("Abs", ahead), window))
        bias = op("Unsqueeze", op("Where", visible, 0.0, -1e9), [1])
        if config.relative_buckets:
            reach = config.relative_max_distance
            buckets = distance_buckets(config.relative_buckets, reach, config.causal)
            by_distance = self.weights.exact("relative_bias/scores", config.relative_buckets, config.num_heads)
            by_distance = op("Gather", by_distance, buckets)
            rows = op("Add", op("Clip", ahead, -reach, reach), reach)
            bias = op("Add", bias, op("Transpose", op("Gather", by_distance, rows), perm=[0, 3, 1, 2]))
        return self._biases.setdefault((asked, window), bias)
