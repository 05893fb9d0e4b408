"""A vector for a text, and on request one for each token."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field, PositiveInt, field_validator, model_validator

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.errors import InputError
from keras_bert.layers.base import Tensor
from keras_bert.layers.config import BertConfig
from keras_bert.layers.pooling import PairPooling, PairPositions, Projection, UnitLength, unit_length
from keras_bert.layers.positions import GatherPositions
from keras_bert.layers.windows import ForEachWindow, JoinWindows
from keras_bert.models.stack import TOKEN_INPUTS, EncoderStack, integer_inputs
from keras_bert.readers import Examples
from keras_bert.settings import Settings
from keras_bert.tasks.contract.decoding import PASSAGE, QUERY, Decoding
from keras_bert.tasks.contract.distillation import Distillable
from keras_bert.tasks.contract.recipe import Circumstances
from keras_bert.tasks.embed import layout, scoring
from keras_bert.tasks.embed.contrastive import SCALE, contrastive
from keras_bert.tasks.embed.prompts import Prompts
from keras_bert.tasks.objective import Objective, Tensors
from keras_bert.tasks.shared import lists
from keras_bert.tasks.shared.inputs import CHARACTERS_PER_POSITION, SPECIAL_TOKENS_OPTION, text_features
from keras_bert.tasks.shared.long_texts import Windowed
from keras_bert.tasks.shared.negatives import negatives_of, with_negatives
from keras_bert.tasks.task import Answer, Predicting, Row, Verdict
from keras_bert.text.spans import as_tensor, clip
from keras_bert.text.tokenizer import Tokenizer

_PROMPT_LENGTH = "prompt_length"
"""A model whose pooling skips the prompt takes this input, [batch, 1]: the prompt's tokens, with the start token.

In training it has a column for each of a row's two sequences.
"""
_INHERITED = (
    *("pooling", "normalize", "layers", "dense", "truncate_dim", "matryoshka_dims", "max_seq_length", "max_windows"),
    *("prompts", "prompt_name", "prompt", "include_prompt"),
)
_ADAPTING_RATE = 5e-5
"""The most for a model that already embeds well: sentence-transformers' default."""
_FEW_PAIRS = 2000
"""With fewer, a held-out tenth is too small to choose an epoch by."""

Pooling = Literal["mean", "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


class Dense(Settings):
    """A layer on the pooled vector, as in sentence-transformers."""

    units: int = Field(gt=0)
    activation: Literal["tanh", "linear", "relu", "gelu", "silu", "sigmoid"] = "tanh"
    bias: bool = True
    residual: bool = False
    normalize_input: bool = False


class Embed(Windowed, Prompts, Distillable):
    """The model gives `embedding`, and `pair_embedding` for a row's second sequence, which only training has."""

    name = "embed"
    main_metric = "spearman"
    training_only = ("pair_embedding",)
    teachers_options = ("include_prompt", "truncate_dim")

    pooling: Pooling | tuple[Pooling, ...] = Field(
        "mean",
        description="`mean`, `cls`, `max`, `mean_sqrt_len_tokens`, `weightedmean`, `lasttoken`, or a list of them.",
    )
    dense: tuple[Dense, ...] = Field((), description="The dense layers that follow the pooling.")
    normalize: bool = Field(False, description="Scale the embedding to length 1.")
    truncate_dim: int | None = Field(None, gt=0, description="Keep only this many dimensions, after `normalize`.")
    matryoshka_dims: tuple[PositiveInt, ...] = Field((), description="Also train the embedding cut to each of these.")
    negatives: int = Field(
        0, ge=0, le=64, description="Hard negatives for each pair in training. BM25 mines those that the file lacks."
    )
    layers: tuple[int, ...] = Field(
        (-1,), min_length=1, description="The layers that are read, concatenated. 0 is the embeddings, -1 the last."
    )
    token_embeddings: bool = Field(False, description="Also give `tokens`, and a vector for each.")
    special_tokens: bool = Field(False, description=SPECIAL_TOKENS_OPTION)

    @field_validator("layers", "matryoshka_dims", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else [value] if isinstance(value, int) else value

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.pooling:
            raise ValueError("pooling needs at least one mode")
        if self.token_embeddings and self.has_windows:
            raise ValueError("token_embeddings are those of one sequence. Give max_windows=1")
        return self

    @property
    def reads_special_tokens(self) -> bool:
        return self.special_tokens

    @property
    def objective(self) -> Objective:  # type: ignore[override]
        return contrastive(self.distilled, self.matryoshka_dims)

    @property
    def variants(self) -> Mapping[str, Decoding]:
        prompts = {role: self.prefix(role) for role in (QUERY, PASSAGE)}
        return {
            role: self if prompt == self.prefix() else self.model_copy(update={"prompt": prompt})
            for role, prompt in prompts.items()
        }

    @classmethod
    def infer(cls, examples: Examples) -> dict[str, Any]:
        if len(values := {row.get("value") for row in examples.rows}) == 1 and None not in values:
            raise examples.error(0, "every pair has the same score. If all are similar, remove the scores' column.")
        return {}

    @classmethod
    def inherit(cls, stored: Mapping[str, Any], inferred: Mapping[str, Any]) -> dict[str, Any]:
        return {name: stored[name] for name in _INHERITED if name in stored}

    @classmethod
    def borrow(cls, model: Checkpoint) -> dict[str, Any]:
        """Any encoder embeds."""
        return {}

    def for_training(self, examples: Examples) -> Examples:
        """Triplets that have enough stay as they are, as they do when `recipe` chooses `negatives`."""
        row = examples.rows[0]
        has_enough = "value" in row or self.negatives <= len(negatives_of(row))
        return examples if has_enough else with_negatives(examples, self.negatives)

    def recipe(self, run: Circumstances) -> dict[str, Any]:
        """A model that embeds already keeps its length, and has only to adapt to a search."""
        if self.negatives and "value" in run.rows[0]:
            raise InputError("these pairs have scores, and negatives go with pairs that match. Give --set negatives=0.")
        chosen: dict[str, Any] = {"negatives": 1} if "negative" in run.rows[0] else {}
        fields = ["text", "text_pair", *["text_pair"] * (self.negatives or len(chosen))]
        if (run.start.task or {}).get("name") != self.name and not self.token_embeddings:
            return chosen | self.window_recipe(run, fields)
        if run.start.task and not self.frozen and "value" not in run.rows[0]:
            chosen |= {"learning_rate": min(run.rate, _ADAPTING_RATE), "min_steps": 1}
            if run.count < _FEW_PAIRS and not (run.expects_steps or run.has_dev or "dev_share" in run.given):
                chosen |= {"dev_share": 0.0, "epochs": 4}
        return chosen | self.micro_batches(run, fields)

    def _prompt_length(self, tokenizer: Tokenizer, prompt: str) -> tf.Tensor:
        size = tf.size(tokenizer.tokenize([prompt]).values) + tokenizer.vocabulary.template.first_start
        return tf.minimum(size if prompt else 0, self.max_seq_length - 1)

    def _features(self, tokenizer: Tokenizer, texts: tf.Tensor, prompt: str) -> dict[str, tf.Tensor]:
        if self.has_windows:
            return self.window_features(tokenizer, texts, prompt)
        inputs = {"text": tf.strings.join([prompt, texts]) if prompt else texts}
        return text_features(tokenizer, inputs, self.max_seq_length, special_tokens=self.special_tokens)

    def features(self, tokenizer: Tokenizer, inputs: Tensors) -> dict[str, tf.Tensor]:
        features = self._features(tokenizer, inputs["text"], self.prefix())
        if self.skips_prompt:
            length = self._prompt_length(tokenizer, self.prefix())
            features[_PROMPT_LENGTH] = tf.fill([tf.size(inputs["text"]), 1], length)
        return features

    def _ids(self, tokenizer: Tokenizer, texts: Sequence[str], prompt: str) -> tuple[list[list[int]], np.ndarray]:
        """Each text's tokens, and whether any are lost. With windows they are framed already."""
        if self.has_windows:
            found = self.window_features(tokenizer, as_tensor(texts), prompt)
            return tf.ragged.boolean_mask(found["input_ids"], found["input_mask"] > 0).to_list(), found["truncated"]
        limit, side = CHARACTERS_PER_POSITION * self.max_seq_length, tokenizer.vocabulary.truncation_side
        kept, clipped = clip(as_tensor([prompt + text for text in texts]), limit, side)
        return (tokenizer.tokenize_with_specials if self.special_tokens else tokenizer.tokenize)(
            kept
        ).to_list(), clipped

    def training_arrays(self, tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        """A pair is the two sequences of one row, and each negative a further row. With windows each text is a row.

        Without room for `negatives`, a triplet is two pairs, of which the second has the lowest score.
        """
        is_scored = "value" in rows[0]
        if "negative" in rows[0] and not self.negatives:
            rows = [one for row in rows for one in (row, {**row, "text_pair": row["negative"], "value": -1})]
        count = 2 + self.negatives
        texts = [[row["text"], row["text_pair"], *negatives_of(row), *[""] * count][:count] for row in rows]
        prompts = [self.prefix(None if is_scored else role) for role in (QUERY, *[PASSAGE] * (count - 1))]
        columns = [self._ids(tokenizer, *both) for both in zip(zip(*texts, strict=True), prompts, strict=True)]
        truncated = np.any([cut for _, cut in columns], axis=0)
        groups = [[place] for place in range(count)]
        groups = groups if self.has_windows else [[0, 1], *groups[2:]]
        entries: list[list[layout.Row]] = [[] for _ in rows]
        for index, entry in enumerate(entries):
            for group in groups:
                ids = [columns[place][0][index] for place in group]
                row, cut = (
                    (ids, False) if self.has_windows else layout.framed(tokenizer.vocabulary, ids, self.max_seq_length)
                )
                entry.append(row)
                truncated[index] |= cut
        arrays = layout.token_arrays(entries)
        if self.skips_prompt:
            lengths = [[self._prompt_length(tokenizer, prompts[group[at]]) for at in (0, -1)] for group in groups]
            arrays[_PROMPT_LENGTH] = np.tile(np.array(lengths, np.int32), (len(rows), 1, 1))
        keys = [[zlib.crc32(text.encode(errors="replace")) >> 1 for text in entry] for entry in texts]
        return {name: values[:, 0] if len(groups) == 1 else values for name, values in arrays.items()} | {
            "text_keys": np.array(keys, np.int32),
            "values": np.array([row.get("value", 0) for row in rows], np.float32),
            "scored": np.array(["value" in row for row in rows], np.int32),
            "weights": np.ones(len(rows), np.float32),
            "truncated": truncated,
        }

    def distilled(self, outputs: Tensors) -> tf.Tensor:
        """The vectors of each training entry's texts, [batch, texts, width]."""
        first, second = outputs["embedding"], outputs["pair_embedding"]
        if self.has_windows:
            return first
        if not self.negatives:
            return tf.stack([first, second], axis=1)
        return tf.concat([first[:, :1], second[:, :1], first[:, 1:]], axis=1)

    def divergence(self, batch: Tensors, logits: tf.Tensor, temperature: float) -> tf.Tensor:
        """The cosine distance to the teacher's vector, at the scale of the task's own loss."""
        wanted = unit_length(tf.transpose(batch["teacher_logits"], [0, 2, 1]))
        distances = 1 - tf.reduce_sum(unit_length(logits) * wanted, axis=-1)
        present = tf.cast(batch["text_keys"] > 0, tf.float32)
        return SCALE * tf.reduce_sum(distances * present, axis=1) / tf.maximum(tf.reduce_sum(present, axis=1), 1)

    def placeholder(self, row: Row) -> Row:
        """A text is taught in both roles, if their prompts differ."""
        return {"text_pair": "" if self.prefix(QUERY) == self.prefix(PASSAGE) else row["text"]}

    def student_options(self, teacher: BertConfig, student: BertConfig) -> dict[str, Any]:
        """A last linear layer gives the student the teacher's width, so that it can search the teacher's vectors."""
        if self.dense or (teacher.hidden_size == student.hidden_size and not (self.frozen and len(self.layers) > 1)):
            return {}
        width = teacher.hidden_size * len(self._modes) * (1 if self.frozen else len(self.layers))
        return {"dense": [{"units": width, "activation": "linear"}]}

    @property
    def _modes(self) -> tuple[Pooling, ...]:
        return (self.pooling,) if isinstance(self.pooling, str) else self.pooling

    def _vectors(self, stack: EncoderStack, inputs: dict[str, Tensor], positions: Tensor | None = None) -> Tensor:
        if self.layers == (-1,):
            return stack.encode(inputs, positions)
        states = stack.hidden_states(inputs)
        if not all(-len(states) <= layer < len(states) for layer in self.layers):
            raise InputError(f"layers is {list(self.layers)}, but this model has the layers 0 to {len(states) - 1}.")
        vectors = keras.ops.concatenate([states[layer] for layer in self.layers], axis=-1)
        return vectors if positions is None else GatherPositions()(vectors, positions)

    def _pool(self, stack: EncoderStack, inputs: dict[str, Tensor], tokens: Tensor | None, mode: str) -> Tensor:
        mask, start = inputs["input_mask"], inputs.get(_PROMPT_LENGTH)
        if mode not in ("cls", "lasttoken"):
            return PairPooling(mode, dtype="float32")(tokens, mask, start)
        # In a left-to-right model only the last token has seen the text.
        positions = PairPositions()(mask, start, last=mode == "lasttoken" or stack.config.causal)
        return self._vectors(stack, inputs, positions) if tokens is None else GatherPositions()(tokens, positions)

    def build(self, stack: EncoderStack) -> keras.Model:
        inputs = integer_inputs(*TOKEN_INPUTS)
        sequences = self.split(inputs) if self.has_windows else dict(inputs)
        if self.skips_prompt:
            inputs |= integer_inputs(_PROMPT_LENGTH)
            start = inputs[_PROMPT_LENGTH][:, :2]
            sequences[_PROMPT_LENGTH] = (
                ForEachWindow(self.max_seq_length)(start, inputs["input_mask"]) if self.has_windows else start
            )
        modes = self._modes
        reads_one = modes in (("cls",), ("lasttoken",)) and not self.token_embeddings
        tokens = None if reads_one else self._vectors(stack, sequences)
        parts = [keras.ops.cast(self._pool(stack, sequences, tokens, mode), "float32") for mode in modes]
        pooled = keras.ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]
        if self.has_windows:  # A row then has one text.
            pooled = JoinWindows(self.max_seq_length, dtype="float32")(pooled[:, 0], inputs["input_mask"])[:, None]
        if self.frozen:  # Something has to learn.
            pooled = stack.linear_head(pooled, stack.config.hidden_size * len(modes))
        for index, layer in enumerate(self.dense):
            pooled = UnitLength(dtype="float32")(pooled) if layer.normalize_input else pooled
            shape = layer.model_dump(exclude={"normalize_input"})
            pooled = Projection(**shape, dtype="float32", name=f"head_dense_{index}")(pooled)
        pooled = UnitLength(dtype="float32")(pooled) if self.normalize else pooled
        if max(self.matryoshka_dims, default=0) > pooled.shape[-1]:
            raise InputError(
                f"matryoshka_dims has {max(self.matryoshka_dims)}, but the embedding has {pooled.shape[-1]}."
            )
        if self.truncate_dim and self.truncate_dim < pooled.shape[-1]:
            pooled = pooled[:, :, : self.truncate_dim]
        outputs = {"embedding": pooled[:, 0], "pair_embedding": pooled[:, -1]}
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

    def examine(self, predictor: Predicting, rows: Sequence[Row], description: str) -> list[Answer]:
        return scoring.examine_pairs(predictor, rows, description)

    def verdict(self, row: Row, answer: Answer) -> Verdict:
        if "value" in row:
            return Verdict(row["value"], answer["similarity"], answer["rank_gap"])
        return Verdict("rank 1", f"rank {answer['rank']}", answer["rank"] - 1)

    def score(self, rows: Sequence[Row], answers: Sequence[Answer]) -> dict[str, float]:
        return scoring.pair_scores(rows, answers)

    def merit(self, scores: Mapping[str, float]) -> float:
        """Pairs without scores are for search, where the rank counts."""
        return scores["mrr" if "mrr" in scores else self.main_metric]
