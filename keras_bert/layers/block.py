"""The post-norm Transformer block."""

from collections.abc import Mapping
from typing import Any

import keras

from keras_bert.layers.attention import SelfAttention
from keras_bert.layers.base import BertLayer, Shape, Tensor, over_tokens, serializable
from keras_bert.layers.config import BertConfig
from keras_bert.layers.dropout import dropout
from keras_bert.layers.positions import gather_positions


@serializable
class FeedForward(BertLayer):
    def build(self, hidden_shape: Shape) -> None:
        self.expansion = self.new_dense("expansion", self.config.hidden_size, self.config.intermediate_size)
        self.projection = self.new_dense("projection", self.config.intermediate_size, self.config.hidden_size)

    def call(self, hidden: Tensor) -> Tensor:
        return over_tokens(lambda tokens: self.projection(self.activate(self.expansion(tokens))), hidden)


@serializable
class EncoderBlock(BertLayer):
    """Self-attention and a feed-forward layer, each added to its input and normalised.

    With `positions` [batch, count] the block computes those positions alone. With `recompute` it keeps no activations
    for the backward pass, and runs again there.
    """

    def __init__(self, config: BertConfig | Mapping[str, Any], recompute: bool = False, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.recompute = recompute

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "recompute": self.recompute}

    def build(self, hidden_shape: Shape) -> None:
        attention = SelfAttention(self.config, dtype=self.dtype_policy, name="attention")
        self.attention = self.built_part(attention, hidden_shape)
        self.attention_norm = self.new_norm("attention_norm", self.config.hidden_size)
        feed_forward = FeedForward(self.config, dtype=self.dtype_policy, name="feed_forward")
        self.feed_forward = self.built_part(feed_forward, hidden_shape)
        self.feed_forward_norm = self.new_norm("feed_forward_norm", self.config.hidden_size)

    def call(
        self, hidden: Tensor, input_mask: Tensor, seed: Tensor, positions: Tensor | None = None, training: bool = False
    ) -> Tensor:
        rate, seed = self.config.dropout, seed if training else None

        def transform(hidden: Tensor) -> Tensor:
            attended = self.attention(hidden, input_mask, positions, seed)
            if positions is not None:
                hidden = gather_positions(hidden, positions)
            hidden = self.attention_norm(hidden + dropout(attended, rate, seed, site=1))
            return self.feed_forward_norm(hidden + dropout(self.feed_forward(hidden), rate, seed, site=2))

        return keras.remat(transform)(hidden) if self.recompute and training else transform(hidden)

    def compute_output_spec(
        self, hidden: Tensor, input_mask: Tensor, seed: Tensor, positions: Tensor | None = None, training: bool = False
    ) -> keras.KerasTensor:
        shape = hidden.shape if positions is None else (*positions.shape, self.config.hidden_size)
        return keras.KerasTensor(shape, self.compute_dtype)
