"""Fine-tunes an encoder that `ours.py` made, with the default settings, and the same model without pre-training.

    python benchmarks/pretraining/downstream.py DATA FOLDER NAME [--seeds N...]

DATA is the folder of real data sets. Scores are kept in FOLDER/NAME-downstream, and a stored one is not repeated.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import keras_bert

TASKS = {
    "EWT": ("tag", "syntax/ud_english_ewt", "en_ewt-ud-train.conllu.gz", "en_ewt-ud-test.conllu", "accuracy"),
    "SST-2": ("classify", "glue/SST-2", "train.tsv", "dev.tsv", "accuracy"),
    "STS-B": ("regress", "glue/STS-B", "train.tsv", "dev.tsv", "spearman"),
}
RATES = [3e-4, 1e-3]
"""New weights get whichever is better on the training examples that are held out."""


def score(name: str, data: Path, output: Path, settings: dict[str, Any]) -> float:
    task, folder, train, test, metric = TASKS[name]
    if not (stored := output.with_suffix(".json")).exists():
        keras_bert.finetune(task, data / folder / train, output, **settings)
        stored.write_text(json.dumps(keras_bert.evaluate(output, data / folder / test)))
    return float(json.loads(stored.read_text())[metric])


def main() -> None:
    keras_bert.tune_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    encoder, work = arguments.folder / arguments.name, arguments.folder / f"{arguments.name}-downstream"
    config = json.loads((arguments.folder / f"{arguments.name}.json").read_text())["settings"]["config"]
    starts = {"pre-trained": {"model": encoder}, "new": {"vocab": encoder, "config": config, "sweep_rates": RATES}}
    for seed in arguments.seeds:
        for name in TASKS:
            for label, start in starts.items():
                found = score(name, arguments.data, work / f"{name}-{label}-{seed}", start | {"seed": seed})
                print(f"{name}, {label}, seed {seed}: {100 * found:.1f}", flush=True)


if __name__ == "__main__":
    main()
