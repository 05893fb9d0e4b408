"""Pre-trains transformers' BERT or ModernBERT at Tiny's size, and stores its loss against time in FOLDER/NAME.json.

    python benchmarks/pretraining/theirs.py RECORDS FOLDER NAME {bert,modernbert} --minutes N --rate RATE

Both are set up to learn quickly: no dropout, fused AdamW, the vocabulary scored at masked positions only, fresh masks,
and a schedule that is fitted to the time. Neither pays for a next-sentence head. The batches and the held-out records
are those that `pretrain` reads.
"""

import argparse
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import keras_bert
from keras_bert.records.folder import Records
from keras_bert.records.reader import evaluation_batches, training_batches

BATCH, WARMUP, EVALUATIONS, RECORDS_IN_A_CURVE = 32, 0.1, 10, 2048
SIZE = {"num_hidden_layers": 2, "hidden_size": 128, "num_attention_heads": 2}


def build(family: str, records: Records) -> Any:
    words = records.vocabulary
    size = SIZE | {"vocab_size": words.size, "pad_token_id": words.pad_id}
    if family == "bert":
        dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        return transformers.BertForMaskedLM(transformers.BertConfig(**size, **dropout, intermediate_size=512))
    ends = {"cls": words.cls_id, "bos": words.cls_id, "sep": words.sep_id, "eos": words.sep_id}
    ids = {f"{name}_token_id": number for name, number in ends.items()}
    return transformers.ModernBertForMaskedLM(transformers.ModernBertConfig(**size, **ids, intermediate_size=336))


def losses(model: Any, batch: Mapping[str, np.ndarray]) -> torch.Tensor:
    """Of each masked position."""
    given = {name: torch.tensor(values).long() for name, values in batch.items()}
    is_bert = isinstance(model, transformers.BertForMaskedLM)
    segments = {"token_type_ids": given["segment_ids"]} if is_bert else {}
    hidden = model.base_model(input_ids=given["input_ids"], attention_mask=given["input_mask"], **segments)[0]
    rows, slots = given["masked_lm_weights"].nonzero(as_tuple=True)
    masked = hidden[rows, given["masked_lm_positions"][rows, slots]]
    logits = model.cls(masked) if is_bert else model.decoder(model.head(masked))
    return torch.nn.functional.cross_entropy(logits, given["masked_lm_ids"][rows, slots], reduction="none")


@torch.no_grad()
def held_out_loss(model: Any, records: Records, limit: int | None) -> float:
    batches, _ = evaluation_batches(records, "heldout", batch_size=BATCH, limit=limit)
    return float(torch.cat([losses(model, batch) for batch in batches.as_numpy_iterator()]).mean())


def train(model: Any, records: Records, minutes: float, rate: float, masking_rate: float) -> dict[str, Any]:
    """Only the steps are timed."""
    groups = [
        {"params": [one for one in model.parameters() if (one.ndim > 1) == decays], "weight_decay": 0.01 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, rate, (0.9, 0.98), 1e-6, fused=True)
    batches = training_batches(records, batch_size=BATCH, seed=0, masking="fresh", masking_rate=masking_rate)
    feed, steps, done, curve = batches.as_numpy_iterator(), 0, 0.0, []
    while done < 1:
        batch, steps, began = next(feed), steps + 1, time.monotonic()
        for group in optimizer.param_groups:
            group["lr"] = rate * min(done / WARMUP, (1 - done) / (1 - WARMUP))
        losses(model, batch).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        done += (time.monotonic() - began) / (60 * minutes)
        if done * min(EVALUATIONS, max(minutes // 3, 1)) >= len(curve) + 1:
            curve.append((done * minutes, held_out_loss(model, records, RECORDS_IN_A_CURVE)))
    return {"steps": steps, "minutes": done * minutes, "curve": curve}


def main() -> None:
    keras_bert.tune_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("records")
    parser.add_argument("folder", type=Path)
    parser.add_argument("name")
    parser.add_argument("family", choices=("bert", "modernbert"))
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--rate", type=float, required=True)
    parser.add_argument("--masking-rate", type=float, default=0.15)
    arguments = parser.parse_args()
    if (stored := arguments.folder / f"{arguments.name}.json").exists():
        return
    torch.manual_seed(0)
    records = Records.open(arguments.records)
    model = build(arguments.family, records)
    settings = {key: vars(arguments)[key] for key in ("minutes", "rate", "masking_rate")}
    found = train(model, records, **settings) | {"masked_lm_loss": held_out_loss(model, records, None)}
    arguments.folder.mkdir(parents=True, exist_ok=True)
    stored.write_text(json.dumps({"settings": settings | {"family": arguments.family}, **found}))
    print(arguments.name, stored.read_text())


if __name__ == "__main__":
    main()
