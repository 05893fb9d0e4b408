"""A vector for a text, and on request one for each token."""

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field, field_validator

from keras_bert.errors import InputError
from keras_bert.layers.base import Tensor
from keras_bert.layers.pooling import PairMeans, PairPositions, UnitLength
from keras_bert.layers.positions import GatherPositions
from keras_bert.models.stack import TOKEN_INPUTS, EncoderStack, integer_inputs
from keras_bert.readers import Columns, Examples, read_pairs
from keras_bert.tasks import lists
from keras_bert.tasks.contrastive import CONTRASTIVE
from keras_bert.tasks.inputs import text_features, to_tensors
from keras_bert.tasks.metrics import correlations
from keras_bert.tasks.objective import Tensors
from keras_bert.tasks.task import Answer, Row, Task, Verdict
from keras_bert.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from keras_bert.tasks.predictor import Predictor

_PAIR = ("text", "text_pair")
_RIVALS = 1000
"""Pairs without scores are ranked in blocks of this many, so that the cost and the score do not grow with the file."""


class Embed(Task):
    """The model gives `embedding`, and `pair_embedding` for a row's second sequence, which only training has."""

    name = "embed"
    main_metric = "spearman"
    objective = CONTRASTIVE
    needs_head = False

    pooling: Literal["mean", "cls"] = Field("mean", description="The mean over all tokens, or the vector of [CLS].")
    normalize: bool = Field(False, description="Scale the embedding to length 1.")
    layers: tuple[int, ...] = Field(
        (-1,), min_length=1, description="The layers that are read, concatenated. 0 is the embeddings, -1 the last."
    )
    token_embeddings: bool = Field(False, description="Also give `tokens`, and a vector for each.")

    @field_validator("layers", mode="before")
    @classmethod
    def _one_layer_or_several(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else [value] if isinstance(value, int) else value

    @classmethod
    def read(cls, path: str, columns: Columns) -> Examples:
        return read_pairs(path, columns)

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        if len(values := {row.get("value") for row in examples.rows}) == 1 and None not in values:
            raise examples.error(0, "every pair has the same score. If all are similar, remove the scores' column.")
        return {}

    @classmethod
    def inherit(cls, stored: Mapping[str, Any], inferred: Mapping[str, Any]) -> dict[str, Any]:
        return {name: stored[name] for name in ("pooling", "normalize", "layers") if name in stored}

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        """`[CLS] text [SEP] [CLS] text_pair [SEP]`, as two sequences of one row."""
        features = text_features(tokenizer, to_tensors(rows, _PAIR), self.max_seq_length - 1)
        ids, mask, second = (np.pad(features[name], [(0, 0), (0, 1)]) for name in TOKEN_INPUTS)
        border, position = (mask - second).sum(axis=1, keepdims=True), np.arange(ids.shape[1])
        source = np.where(position == border, 0, position - (position > border))
        keys = [[zlib.crc32(row[name].encode(errors="replace")) >> 1 for name in _PAIR] for row in rows]
        return {
            "input_ids": np.take_along_axis(ids, source, axis=1),
            "input_mask": (np.take_along_axis(mask, source, axis=1) * (1 + (position >= border))).astype(np.int32),
            "segment_ids": np.zeros_like(ids),
            "text_keys": np.array(keys, np.int32),
            "values": np.array([row.get("value", 0) for row in rows], np.float32),
            "scored": np.array(["value" in row for row in rows], np.int32),
            "weights": np.ones(len(rows), np.float32),
            "truncated": features["truncated"].numpy(),
        }

    def _vectors(self, stack: EncoderStack, inputs: dict[str, Tensor], positions: Tensor | None = None) -> Tensor:
        if self.layers == (-1,):
            return stack.encode(inputs, positions)
        states = stack.hidden_states(inputs)
        if not all(-len(states) <= layer < len(states) for layer in self.layers):
            raise InputError(f"layers is {list(self.layers)}, but this model has the layers 0 to {len(states) - 1}.")
        vectors = keras.ops.concatenate([states[layer] for layer in self.layers], axis=-1)
        return vectors if positions is None else GatherPositions()(vectors, positions)

    def build(self, stack: EncoderStack) -> keras.Model:
        inputs = integer_inputs(*TOKEN_INPUTS)
        tokens = self._vectors(stack, inputs) if self.token_embeddings or self.pooling == "mean" else None
        if self.pooling == "mean":
            pooled = PairMeans(dtype="float32")(tokens, inputs["input_mask"])
        else:
            positions = PairPositions()(inputs["input_mask"], causal=stack.config.causal)
            pooled = self._vectors(stack, inputs, positions) if tokens is None else GatherPositions()(tokens, positions)
        if self.frozen:  # Something has to learn.
            pooled = stack.linear_head(pooled, stack.config.hidden_size)
        pooled = UnitLength(dtype="float32")(pooled) if self.normalize else keras.ops.cast(pooled, "float32")
        outputs = {"embedding": pooled[:, 0], "pair_embedding": pooled[:, 1]}
        if self.token_embeddings:
            outputs["token_embeddings"] = keras.ops.cast(tokens, "float32")
        return keras.Model(inputs, outputs, name=self.name)

    def decode(
        self, tokenizer: Tokenizer, inputs: Tensors, features: Tensors, outputs: Tensors
    ) -> dict[str, tf.Tensor]:
        answer = {"embedding": outputs["embedding"]}
        if self.token_embeddings:
            real, counts = features["input_mask"] > 0, tf.reduce_sum(features["input_mask"], axis=1)
            tokens = tf.gather(tokenizer.vocabulary.tokens, features["input_ids"])
            for name, values in (("tokens", tokens), ("token_embeddings", outputs["token_embeddings"])):
                answer[name] = lists.padded(tf.boolean_mask(values, real), counts, self.max_seq_length)
                answer[f"{name}_count"] = counts
        return answer

    def present(self, row: Row, answer: Answer) -> Answer:
        return lists.fold(lists.fold(answer, "token_embeddings"), "tokens") if self.token_embeddings else answer

    def examine(self, predictor: "Predictor", rows: Sequence[Row], description: str) -> list[Answer]:
        """Each pair's cosine, its partner's rank among the block's second texts, and the cosine with a stranger."""
        answers = []
        for start in range(0, len(rows), _RIVALS):
            block = rows[start : start + _RIVALS]
            found = predictor.predict([{"text": row[name]} for row in block for name in _PAIR], progress=description)
            vectors = np.array([one["embedding"] for one in found])
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
            for index, cosines in enumerate(vectors[::2] @ vectors[1::2].T):
                rivals = np.array([row["text_pair"] != block[index]["text_pair"] for row in block])
                answers.append({
                    "similarity": float(cosines[index]),
                    "stranger_similarity": float(cosines[index - len(block) // 2]),
                    "rank": 1 + int(np.sum(cosines[rivals] >= cosines[index])),
                    "truncated": found[2 * index]["truncated"] or found[2 * index + 1]["truncated"],
                })  # fmt: skip
        if "value" in rows[0]:  # Scores and cosines have different scales: an error is a difference in rank.
            from scipy.stats import rankdata

            gaps = rankdata([row["value"] for row in rows]) - rankdata([one["similarity"] for one in answers])
            answers = [one | {"rank_gap": abs(gap) / len(rows)} for one, gap in zip(answers, gaps, strict=True)]
        return answers

    def verdict(self, row: Row, answer: Answer) -> Verdict:
        if "value" in row:
            return Verdict(row["value"], answer["similarity"], answer["rank_gap"])
        return Verdict("rank 1", f"rank {answer['rank']}", answer["rank"] - 1)

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        """Without scores, a given pair counts as 1 and a text with another pair's partner as 0."""
        cosines = [answer["similarity"] for answer in answers]
        if "value" in rows[0]:
            return correlations([row["value"] for row in rows], cosines)
        strangers = [answer["stranger_similarity"] for answer in answers]
        mrr = float(np.mean([1 / answer["rank"] for answer in answers]))
        return correlations([1] * len(rows) + [0] * len(rows), cosines + strangers) | {"mrr": mrr}
