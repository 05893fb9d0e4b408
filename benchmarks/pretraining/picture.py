"""Draws stored runs' held-out loss against time.

python benchmarks/pretraining/picture.py FOLDER PICTURE NAME=LABEL...
"""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("runs", nargs="+")
    arguments = parser.parse_args()
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, label in (run.split("=", 1) for run in arguments.runs):
        curve = json.loads((arguments.folder / f"{name}.json").read_text())["curve"]
        axes.plot(*zip(*curve, strict=True), marker="o", markersize=3, label=label)
    axes.set(xlabel="Minutes", ylabel="Held-out masked-LM loss", xlim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(arguments.picture, dpi=120)


if __name__ == "__main__":
    main()
