"""Where other formats keep each of our weights. Reading and writing go by this one table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_bert.layers.config import BertConfig


class Slot(NamedTuple):
    """One of our weights, and the `parts` that it is made of elsewhere: three for query, key and value, else one."""

    name: str
    shape: tuple[int, ...]
    parts: tuple[str, ...]
    transposed: bool = False

    @property
    def part_shape(self) -> tuple[int, ...]:
        shape = (*self.shape[:-1], self.shape[-1] // len(self.parts))
        return shape[::-1] if self.transposed else shape

    def join(self, parts: list[np.ndarray]) -> np.ndarray:
        parts = [(part.T if self.transposed else part).astype(np.float32, copy=False) for part in parts]
        return np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]

    def split(self, weight: np.ndarray) -> dict[str, np.ndarray]:
        pieces = np.split(weight, len(self.parts), axis=-1)
        return {name: piece.T if self.transposed else piece for name, piece in zip(self.parts, pieces, strict=True)}


@dataclass(frozen=True)
class Layout:
    """One format's names.

    Attributes:
        layers: The format's name for each of our layers that it has. `{}` stands for a block's number, or for a part.
        attention: What it calls the query, key and value projections.
        is_torch: Whether weights are named, and dense kernels transposed, as in PyTorch.
    """

    layers: Mapping[str, str]
    attention: tuple[str, str, str] = ("query", "key", "value")
    is_torch: bool = True

    def slots(self, config: BertConfig) -> Iterator[Slot]:
        """The weights of the encoder, the pooler and the pre-training heads."""
        width = config.hidden_size
        yield from self._array("token_embedding/table", config.vocab_size, width)
        yield from self._array("input_embedding/positions", config.max_positions, width)
        if config.num_segments:
            yield from self._array("input_embedding/segments", config.num_segments, width)
        yield from self._norm("input_embedding/norm", width)
        for depth in range(config.num_layers):
            yield from self._dense("attention/query_key_value", width, 3 * width, depth)
            yield from self._dense("attention/projection", width, width, depth)
            yield from self._norm("attention_norm", width, depth)
            yield from self._dense("feed_forward/expansion", width, config.intermediate_size, depth)
            yield from self._dense("feed_forward/projection", config.intermediate_size, width, depth)
            yield from self._norm("feed_forward_norm", width, depth)
        yield from self._dense("pooler/dense", width, width)
        yield from self._dense("masked_lm_transform/dense", width, width)
        yield from self._norm("masked_lm_transform/norm", width)
        yield from self._array("masked_lm_output/bias", config.vocab_size)
        if "next_sentence" in self.layers:
            yield from self.output_slots("next_sentence", self.layers["next_sentence"], width, 2)

    def output_slots(self, name: str, theirs: str, width: int, units: int) -> Iterator[Slot]:
        """A head's last layer, which is stored transposed in every format."""
        kernel, bias = self.output_names(theirs)
        yield Slot(f"{name}/dense/kernel", (width, units), (kernel,), transposed=True)
        yield Slot(f"{name}/dense/bias", (units,), (bias,))

    def output_names(self, theirs: str) -> tuple[str, str]:
        return (f"{theirs}.weight", f"{theirs}.bias") if self.is_torch else (f"{theirs}_weights", f"{theirs}_bias")

    def _array(self, name: str, *shape: int) -> Iterator[Slot]:
        yield Slot(name, shape, (self.layers[name],))

    def _locate(self, layer: str, depth: int | None) -> tuple[str, list[str]]:
        if depth is None:
            return layer, [self.layers[layer]]
        parts = self.attention if layer.endswith("query_key_value") else ("",)
        block = self.layers["block"].format(depth)
        return f"block_{depth}/{layer}", [block + self.layers[layer].format(part) for part in parts]

    def _dense(self, layer: str, inputs: int, units: int, depth: int | None = None) -> Iterator[Slot]:
        name, theirs = self._locate(layer, depth)
        kernel, bias = (".weight", ".bias") if self.is_torch else ("/kernel", "/bias")
        yield Slot(f"{name}/kernel", (inputs, units), tuple(part + kernel for part in theirs), self.is_torch)
        yield Slot(f"{name}/bias", (units,), tuple(part + bias for part in theirs))

    def _norm(self, layer: str, width: int, depth: int | None = None) -> Iterator[Slot]:
        name, (theirs,) = self._locate(layer, depth)
        gamma, beta = (".weight", ".bias") if self.is_torch else ("/gamma", "/beta")
        yield Slot(f"{name}/gamma", (width,), (theirs + gamma,))
        yield Slot(f"{name}/beta", (width,), (theirs + beta,))


BERT = Layout(
    {
        "token_embedding/table": "bert.embeddings.word_embeddings.weight",
        "input_embedding/positions": "bert.embeddings.position_embeddings.weight",
        "input_embedding/segments": "bert.embeddings.token_type_embeddings.weight",
        "input_embedding/norm": "bert.embeddings.LayerNorm",
        "block": "bert.encoder.layer.{}.",
        "attention/query_key_value": "attention.self.{}",
        "attention/projection": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "feed_forward/expansion": "intermediate.dense",
        "feed_forward/projection": "output.dense",
        "feed_forward_norm": "output.LayerNorm",
        "pooler/dense": "bert.pooler.dense",
        "masked_lm_transform/dense": "cls.predictions.transform.dense",
        "masked_lm_transform/norm": "cls.predictions.transform.LayerNorm",
        "masked_lm_output/bias": "cls.predictions.bias",
        "next_sentence": "cls.seq_relationship",
    }
)

DISTILBERT = Layout(
    {
        "token_embedding/table": "distilbert.embeddings.word_embeddings.weight",
        "input_embedding/positions": "distilbert.embeddings.position_embeddings.weight",
        "input_embedding/norm": "distilbert.embeddings.LayerNorm",
        "block": "distilbert.transformer.layer.{}.",
        "attention/query_key_value": "attention.{}",
        "attention/projection": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "feed_forward/expansion": "ffn.lin1",
        "feed_forward/projection": "ffn.lin2",
        "feed_forward_norm": "output_layer_norm",
        "pooler/dense": "pre_classifier",
        "masked_lm_transform/dense": "vocab_transform",
        "masked_lm_transform/norm": "vocab_layer_norm",
        "masked_lm_output/bias": "vocab_projector.bias",
    },
    attention=("q_lin", "k_lin", "v_lin"),
)

GOOGLE = Layout(
    # Hugging Face kept the names of Google's variable scopes.
    {ours: theirs.removesuffix(".weight").replace(".", "/") for ours, theirs in BERT.layers.items()}
    | {
        "block": "bert/encoder/layer_{}/",
        "masked_lm_output/bias": "cls/predictions/output_bias",
        "next_sentence": "cls/seq_relationship/output",
    },
    is_torch=False,
)
