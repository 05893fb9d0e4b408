"""Runs the ablations of Devlin et al. (2019) at a size that fits two cores, and writes their table into the docs.

    python benchmarks/ablations.py DATA WORK [--seeds N] [--steps N] [--doc FILE]

DATA is the folder of real data sets. All runs are kept in WORK, so the same command continues after a stop.
"""

import argparse
import json
import random
import re
import statistics
from pathlib import Path
from typing import Any

import keras_bert
from keras_bert_pipelines import learn_vocabulary, prepare

LENGTH, VOCABULARY_SIZE, PHRASES = 32, 2000, 12_800
RATES = [1e-3, 5e-3]


def size(layers: int, width: int) -> dict[str, Any]:
    shape = {"num_layers": layers, "hidden_size": width, "num_heads": width // 16, "intermediate_size": 4 * width}
    return shape | {"max_positions": LENGTH}


VARIANTS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "Masked LM and next sentence": ("base", size(2, 64)),
    "No next sentence": ("no-next-sentence", size(2, 64)),
    "Left to right, no next sentence": ("left-to-right", size(2, 64)),
    "No pre-training": (None, size(2, 64)),
    "Smaller: 1 layer, 32 wide": ("base", size(1, 32)),
    "Smaller, no pre-training": (None, size(1, 32)),
}
COLUMNS = {
    "masked_lm_loss": "Held-out LM loss",
    "next_sentence_accuracy": "Next sentence",
    "tag": "Part of speech",
    "classify": "SST-2",
}


def task_files(data: Path, work: Path) -> dict[str, tuple[Path, Path]]:
    """For each task, the files to train and to score on."""
    header, *rows = (data / "glue/SST-2/train.tsv").read_text(encoding="utf-8").rstrip("\n").split("\n")
    sample = random.Random(0).sample(rows, PHRASES)
    (work / "sst-2.tsv").write_text("\n".join([header, *sample]) + "\n", encoding="utf-8")
    treebank = data / "syntax/ud_english_ewt"
    return {
        "tag": (treebank / "en_ewt-ud-dev.conllu", treebank / "en_ewt-ud-test.conllu"),
        "classify": (work / "sst-2.tsv", data / "glue/SST-2/dev.tsv"),
    }


def run(name: str, seed: int, steps: int, work: Path, tasks: dict[str, tuple[Path, Path]]) -> dict[str, float]:
    (recipe, shape), folder = VARIANTS[name], work / re.sub(r"\W+", "-", f"{name} {steps} steps seed {seed}".lower())
    if (folder / "scores.json").exists():
        return dict(json.loads((folder / "scores.json").read_text()))
    scores: dict[str, Any] = {}
    start: dict[str, Any] = {"vocab": work / "vocab.txt", **shape}
    if recipe:
        start = {"model": folder / "encoder"}
        settings = {"steps": steps, "evaluate_every": steps, "seed": seed, "steps_per_execution": 50, **shape}
        scores = keras_bert.pretrain(work / "records", start["model"], config=recipe, **settings)
    for task, (train, test) in tasks.items():
        settings = {"epochs": 2, "sweep_rates": RATES, "max_seq_length": LENGTH, "xla": False}
        settings |= {"pooling": "pooler", "fit_head": "never"} if task == "classify" else {}  # The paper's head.
        keras_bert.finetune(task, train, folder / task, seed=seed, pack=False, **start, **settings)
        scores[task] = keras_bert.evaluate(folder / task, test)["accuracy"]
    scores = {key: scores[key] for key in COLUMNS if key in scores}
    (folder / "scores.json").write_text(json.dumps(scores))
    return scores


def table(results: dict[str, list[dict[str, float]]]) -> str:
    def cell(runs: list[dict[str, float]], key: str) -> str:
        values = [scores[key] for scores in runs if key in scores]
        return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}" if values else "–"

    rows = [["Model", "Seeds", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 2)]
    rows += [[name, str(len(runs)), *(cell(runs, key) for key in COLUMNS)] for name, runs in results.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    keras_bert.tune_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=2, choices=range(2, 100), metavar="N")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--doc", type=Path, default=Path(__file__).parents[1] / "docs/ablations.md")
    arguments = parser.parse_args()
    work, corpus = arguments.work, arguments.data / "corpus/enwiki"
    if not (work / "vocab.txt").exists():
        learn_vocabulary(corpus, work / "vocab.txt", size=VOCABULARY_SIZE)
    if not (work / "records/manifest.json").exists():
        prepare(corpus, work / "vocab.txt", work / "records", max_seq_length=LENGTH, dupe_factor=1, overwrite=True)
    tasks = task_files(arguments.data, work)
    results: dict[str, list[dict[str, float]]] = {name: [] for name in VARIANTS}
    for seed in range(arguments.seeds):
        for name in VARIANTS:
            results[name].append(run(name, seed, arguments.steps, work, tasks))
            print(f"{name}, seed {seed}: {results[name][-1]}", flush=True)
    print(text := table(results))
    page = arguments.doc.read_text(encoding="utf-8")
    between_marks = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end of table -->)", re.DOTALL)
    arguments.doc.write_text(between_marks.sub(lambda _: text + "\n", page), encoding="utf-8")


if __name__ == "__main__":
    main()
