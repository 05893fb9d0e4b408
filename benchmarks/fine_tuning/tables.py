"""Prints the stored runs as the tables and commands of docs/results.md.

python benchmarks/fine_tuning/tables.py FOLDER
"""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from baselines import baseline
from runs import COMPARED, PUBLISHED, RUNS, SEEDS, TINY


def score(name: str, side: str = "") -> float | None:
    if not (stored := Path(f"{name}{side}.json")).exists():
        return None
    content = json.loads(stored.read_text())
    return 100 * content.get("evaluate", content)[RUNS[name].metric]


def measured() -> list[str]:
    """Of a compared run, the first seed stands for all."""
    repeats = {f"{name}-{seed}" for name in COMPARED for seed in SEEDS[1:]}
    names = [name for name in RUNS if name not in repeats and score(name) is not None]
    tasks = ("classify", "multilabel", "regress", "tag", "qa", "choice", "relation", "embed", "fill-mask", "extract")
    return sorted(names, key=lambda name: (tasks.index(RUNS[name].task), name))


def results() -> Iterator[str]:
    yield "| Task | Run | Examples | Metric | Score | Baseline |\n|---|---|--:|---|--:|---|"
    for name in measured():
        run, (description, floor) = RUNS[name], baseline(name)
        count = json.loads(Path(f"{name}.json").read_text())["evaluate"]["examples"]
        cells = (f"`{run.task}`", name, f"{count:,}", f"`{run.metric}`", f"{score(name):.1f}")
        yield f"| {' | '.join(cells)} | {100 * floor:.1f}, {description} |"


def comparison() -> Iterator[str]:
    yield "| Run | Metric | keras-bert-kit | transformers | Difference |\n|---|---|---|---|--:|"
    groups = {name: [f"{name}-{seed}" for seed in SEEDS] for name in COMPARED} | {name: [name] for name in PUBLISHED}
    for name, members in groups.items():
        pairs = [pair for one in members if None not in (pair := (score(one), score(one, ".transformers")))]
        if pairs:
            sides = np.transpose(pairs)
            cells = [f"{one.mean():.2f}" + f" ({', '.join(f'{x:.1f}' for x in one)})" * (len(one) > 1) for one in sides]
            difference = sides[0].mean() - sides[1].mean()
            yield f"| {name} | `{RUNS[members[0]].metric}` | {' | '.join(cells)} | {difference:+.2f} |"


def commands() -> Iterator[str]:
    yield f"TINY={TINY}"
    for name in measured():
        yield f"\n# {name}"
        yield from (f"keras-bert {' '.join(command).replace(TINY, '$TINY')}" for command in RUNS[name].commands(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    os.chdir(parser.parse_args().folder)
    print("\n\n".join("\n".join(part()) for part in (results, comparison, commands)))


if __name__ == "__main__":
    main()
