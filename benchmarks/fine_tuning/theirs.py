"""Trains and scores the compared runs with transformers, under the settings of `finetune`.

    python benchmarks/fine_tuning/theirs.py FOLDER [PATTERN...] [--bfloat16]

A plain loop with fused AdamW and transformers' own length-grouped batches. It runs on a GPU if
there is one. A run that is stored is not repeated.
"""

import argparse
import fnmatch
import json
from pathlib import Path
from typing import Any

import reference
import torch
import transformers
from runs import COMPARED, PUBLISHED, RUNS, SEEDS, Run, resolved
from transformers.trainer_pt_utils import get_length_grouped_indices

from keras_bert.training.settings import FinetuneSettings


def train(model: Any, features: reference.Features, settings: FinetuneSettings, bfloat16: bool) -> None:
    groups = [
        {"params": [one for one in model.parameters() if (one.ndim > 1) == decays], "weight_decay": decay}
        for decays, decay in ((True, settings.weight_decay), (False, 0))
    ]
    betas, size = (settings.beta_1, settings.beta_2), settings.batch_size
    optimizer = torch.optim.AdamW(groups, settings.learning_rate, betas, settings.epsilon, fused=True)
    steps = settings.epochs * -(-len(features) // size)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, round(settings.warmup * steps), steps)
    model.train()
    for _ in range(settings.epochs):
        order = get_length_grouped_indices([len(feature["input_ids"]) for feature in features], size)
        for start in range(0, len(order), size):
            batch = [features[index] for index in order[start : start + size]]
            with torch.autocast(model.device.type, torch.bfloat16, enabled=bfloat16):
                loss = model(**reference.collated(batch, model.device)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()


def measure(run: Run, bfloat16: bool) -> dict[str, float]:
    cls, name = reference.TASKS[run.task], run.start["model"]
    test = cls.read(resolved(run.test)).rows[: run.limit]
    rows = cls.read(resolved(run.train)).rows if run.train else test
    task = cls(transformers.AutoTokenizer.from_pretrained(name, model_max_length=512), rows)
    settings = FinetuneSettings(**{key: value for key, value in run.settings.items() if key != "pooling"})
    torch.manual_seed(settings.seed)
    model = cls.model.from_pretrained(name, **({"num_labels": len(task.labels)} if run.train else {}))
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    if run.train:
        train(model, task.features(rows), settings, bfloat16)
    return task.score(model, test) | {"examples": len(test), "device": model.device.type}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--bfloat16", action="store_true", help="train in mixed precision")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    names = [*(f"{name}-{seed}" for name in COMPARED for seed in SEEDS), *PUBLISHED]
    for name in (name for pattern in arguments.patterns for name in fnmatch.filter(names, pattern)):
        if not (stored := arguments.folder / f"{name}.transformers.json").exists():
            stored.write_text(json.dumps(measure(RUNS[name], arguments.bfloat16)))
            print(name, stored.read_text(), flush=True)


if __name__ == "__main__":
    main()
