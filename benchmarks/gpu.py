"""Runs our Keras models on a GPU through JAX, beside transformers on PyTorch: their outputs, and a training step.

    KERAS_BACKEND=jax python benchmarks/gpu.py

It needs jax, torch and transformers, and no TensorFlow. The step is stock Keras's, not that of `pretrain`.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the card.

import jax
import keras
import torch
import transformers

import keras_bert
from keras_bert.settings import gather

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SENTENCES = ["The cat sat on the mat.", "Straße, café and 東京 are in one sentence, which is longer than the first."]


def largest_differences(name: str) -> dict[str, float]:
    batch = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    with torch.inference_mode():
        wanted = transformers.AutoModel.from_pretrained(name)(**batch).last_hidden_state.numpy()
    names = {"input_ids": "input_ids", "input_mask": "attention_mask", "segment_ids": "token_type_ids"}
    inputs, found = {ours: batch[theirs].numpy().astype("int32") for ours, theirs in names.items()}, {}
    for policy in ("float32", "mixed_bfloat16"):
        keras.config.set_dtype_policy(policy)
        with jax.default_matmul_precision("highest"):
            hidden = keras_bert.load_encoder(name).predict_on_batch(inputs)["sequence_output"]
        found[policy] = float(abs(hidden.astype("float32") - wanted)[inputs["input_mask"] > 0].max())
    return found


def our_step(config: Any, ids: np.ndarray, positions: np.ndarray) -> Callable[[], float]:
    keras.config.set_dtype_policy("mixed_bfloat16")
    model, zeros = keras_bert.BertPretrainer(config), np.zeros((len(ids), 1), "int32")
    labels = {"masked_lm_logits": np.take_along_axis(ids, positions, 1), "next_sentence_logits": zeros}
    losses = {name: keras.losses.SparseCategoricalCrossentropy(from_logits=True) for name in labels}
    model.compile(keras.optimizers.AdamW(1e-4, global_clipnorm=1.0), losses)
    inputs = {"input_ids": ids, "input_mask": np.ones_like(ids), "segment_ids": np.zeros_like(ids)}
    inputs |= {"masked_lm_positions": positions, "next_sentence_positions": zeros}
    return lambda: float(model.train_on_batch(inputs, labels, return_dict=True)["loss"])


def their_step(config: Any, ids: np.ndarray, positions: np.ndarray, compiled: bool) -> Callable[[], float]:
    sizes = {"num_hidden_layers": config.num_layers, "num_attention_heads": config.num_heads}
    sizes |= {"hidden_size": config.hidden_size, "intermediate_size": config.intermediate_size}
    model = transformers.BertForPreTraining(transformers.BertConfig(**sizes, attn_implementation="sdpa")).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    forward, labels = torch.compile(model) if compiled else model, np.full_like(ids, -100)
    np.put_along_axis(labels, positions, np.take_along_axis(ids, positions, 1), 1)
    arrays = {"input_ids": ids, "labels": labels, "next_sentence_label": np.zeros(len(ids))}
    batch = {name: torch.from_numpy(values).long().to(DEVICE) for name, values in arrays.items()}

    def step() -> float:
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = forward(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def race(size: str, batch_size: int, length: int, rounds: int, compiled: bool) -> dict[str, Any]:
    """Both learn one batch of random ids by heart, so the loss must fall."""
    config = keras_bert.BertConfig(**gather(size, {}, model=keras_bert.BertConfig)["model"])
    random = np.random.default_rng(0)
    ids = random.integers(1000, config.vocab_size, (batch_size, length), "int32")
    positions = np.argsort(random.random(ids.shape))[:, : round(0.15 * length)].astype("int32")
    steps = {
        "keras-bert-kit": our_step(config, ids, positions),
        "transformers": their_step(config, ids, positions, False),
    }
    if compiled:
        steps["transformers, compiled"] = their_step(config, ids, positions, True)
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            began, loss = time.perf_counter(), step()
            timings[name].append((time.perf_counter() - began, loss))
            print(name, *timings[name][-1], file=sys.stderr, flush=True)
    return {
        name: {
            "tokens_per_second": [round(ids.size / one) for one in np.percentile(np.array(runs)[2:, 0], [75, 50, 25])],
            "first_step_seconds": round(runs[0][0]),
            "loss": [round(runs[0][1], 2), round(runs[-1][1], 2)],
        }
        for name, runs in timings.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2", help="whose outputs are compared")
    parser.add_argument("--config", default="base", help="the size that trains")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--compile", action="store_true", help="add transformers under torch.compile")
    given = parser.parse_args()
    print(
        json.dumps({"device": jax.devices()[0].device_kind, "difference": largest_differences(given.model)}), flush=True
    )
    print(json.dumps(race(given.config, given.batch_size, given.length, given.rounds, given.compile)))


if __name__ == "__main__":
    main()
