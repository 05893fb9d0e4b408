"""keras-hub on TensorFlow with XLA, on length-grouped batches of a few widths. Its weights are new: none are loaded."""

import json
import tempfile
from pathlib import Path
from typing import Any

import contest
import keras
import keras_hub
import numpy as np
from contest import Job

PACKAGES = ("keras-hub", "keras", "tensorflow")


def _backbone(config: dict[str, Any]) -> Any:
    keras.config.set_dtype_policy("mixed_bfloat16" if contest.uses_bfloat16() else "float32")
    return keras_hub.models.BertBackbone(
        vocabulary_size=config["vocab_size"],
        num_layers=config.get("num_layers") or config["num_hidden_layers"],
        num_heads=config.get("num_heads") or config["num_attention_heads"],
        hidden_dim=config["hidden_size"],
        intermediate_dim=config["intermediate_size"],
    )


def _tokenizer(job: Job) -> Any:
    tokenizer = keras_hub.tokenizers.BertTokenizer(f"{job.path}/vocab.txt", lowercase=True)
    return lambda texts: [[tokenizer.cls_token_id, *ids, tokenizer.sep_token_id] for ids in tokenizer(texts)]


def _inputs(ids: np.ndarray) -> contest.Arrays:
    ids = ids.astype(np.int32)
    return {"token_ids": ids, "segment_ids": ids * 0, "padding_mask": np.sign(ids)}


def _compile(model: keras.Model, rate: float) -> None:
    losses = [keras.losses.SparseCategoricalCrossentropy(from_logits=True) for _ in model.outputs]
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.01, global_clipnorm=1.0)
    model.compile(optimizer=optimizer, loss=losses, jit_compile=True)


def pretrain(job: Job) -> None:
    backbone, positions = _backbone(job.config), keras.Input((None,), dtype="int32")
    encoded = backbone(backbone.input)
    head = keras_hub.layers.MaskedLMHead(token_embedding=backbone.token_embedding, intermediate_activation="gelu")
    outputs = [head(encoded["sequence_output"], positions), keras.layers.Dense(2)(encoded["pooled_output"])]
    _compile(model := keras.Model(backbone.input | {"positions": positions}, outputs), 1e-4)
    for batch, is_warm in contest.record_batches(job, 128):
        model.train_on_batch(
            _inputs(batch["input_ids"])
            | {"segment_ids": batch["segment_ids"], "positions": batch["masked_lm_positions"]},
            [batch["masked_lm_ids"], batch["next_sentence_labels"][:, 0]],
            sample_weight=[batch["masked_lm_weights"], batch["next_sentence_weights"][:, 0]],
        )
        contest.report("step", tokens=int(batch["input_mask"].sum()))
        if is_warm:
            contest.warm(*PACKAGES)


def finetune(job: Job) -> None:
    texts, labels = zip(*json.loads(Path(job.examples).read_text()), strict=True)
    ids, backbone = _tokenizer(job)(list(texts)), _backbone(job.config)
    logits = keras.layers.Dense(2)(keras.layers.Dropout(0.1)(backbone(backbone.input)["pooled_output"]))
    _compile(model := keras.Model(backbone.input, logits), job.rate)
    for index, rows in enumerate(contest.grouped(list(map(len, ids)), contest.BATCH_SIZE)):
        rows = np.resize(rows, contest.BATCH_SIZE)  # A short batch would be one more shape to compile.
        width = min(width for width in job.widths if width >= max(len(ids[row]) for row in rows))
        batch = contest.padded([ids[row] for row in rows], width)
        model.train_on_batch(_inputs(batch), np.array([labels[row] for row in rows]))
        contest.report("step", tokens=int(np.count_nonzero(batch)))
        if not index:
            contest.warm(*PACKAGES)
    backbone.save_weights(f"{tempfile.mkdtemp()}/model.weights.h5")


def predict(job: Job) -> None:
    """With random weights, so its quality means nothing."""
    tokenize, model = _tokenizer(job), _backbone(job.config)
    model.compile(jit_compile=True)

    embed = contest.embedder(job, tokenize, lambda batch: model.predict_on_batch(_inputs(batch))["sequence_output"])
    contest.repeat_predictions(job, embed, *PACKAGES)


if __name__ == "__main__":
    contest.main(globals())
