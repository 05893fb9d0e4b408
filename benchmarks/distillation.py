"""A student distilled with unlabelled text, against the same student trained on the few labels alone.

    python benchmarks/distillation.py --data glue/SST-2 --output build/distillation

Each seed draws the rows of `train.tsv` that keep their labels. `dev.tsv` is read only to score the finished models.
The same command continues a stopped run, and all seeds share the teacher's outputs.
"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

import keras_bert
from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.readers import read_classification
from keras_bert.training.jobs.recipe import default_rate


def write_rows(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def compare(arguments: argparse.Namespace, rows: list[dict[str, Any]], seed: int) -> dict[str, float]:
    folder = arguments.output / f"seed-{seed}"
    kept, rest = np.split(np.random.default_rng(seed).permutation(len(rows)), [arguments.labels])
    train = write_rows(folder / "labelled.jsonl", [rows[index] for index in kept])
    texts = write_rows(folder / "unlabelled.jsonl", [{"text": rows[index]["text"]} for index in rest])
    student = {"model": arguments.student, "seed": seed}
    teaching = {"unlabelled": texts, "teacher_cache": arguments.output / "teacher", "epochs": arguments.epochs}
    keras_bert.distill(arguments.teacher, train, folder / "distilled", **teaching, **student)
    as_distilled = {"pack": False, "pooling": "pooler", "fit_head": "never", "label_smoothing": 0}
    rate = default_rate(load_checkpoint(arguments.student), frozen=False)
    keras_bert.finetune("classify", train, folder / "labels_alone", learning_rate=rate, **as_distilled, **student)
    return {
        name: keras_bert.evaluate(folder / name, arguments.data / "dev.tsv")["accuracy"]
        for name in ("labels_alone", "distilled")
    }


def main() -> None:
    keras_bert.tune_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder with train.tsv and dev.tsv")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--teacher", default="distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    parser.add_argument("--student", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--labels", type=int, default=2000, help="rows that keep their labels")
    parser.add_argument("--epochs", type=int, default=1, help="of distillation")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("keras_bert").setLevel(logging.INFO)

    rows = read_classification(str(arguments.data / "train.tsv"), keras_bert.Columns()).rows
    results = []
    for seed in arguments.seeds:
        results.append(compare(arguments, rows, seed))
        print(json.dumps({"seed": seed} | results[-1]), flush=True)
    print(json.dumps({"seed": "mean"} | {name: np.mean([one[name] for one in results]) for name in results[0]}))


if __name__ == "__main__":
    main()
