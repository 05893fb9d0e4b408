"""The pictures of a report, as PNG. They use no window, and leave matplotlib's global state alone."""

import collections
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from keras_bert.tasks.task import Outcome

MOST_CLASSES = 40
_LABEL_CHARACTERS = 32
_CHARACTER_INCHES = 0.1


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=110, bbox_inches="tight")
    return file.getvalue()


def _captions(classes: Sequence[str]) -> dict[str | None, str]:
    """A name that the font cannot draw, as it cannot draw Chinese, gives way to its place in the table of classes."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    captions: dict[str | None, str] = {None: "(nothing)"}
    for number, name in enumerate(classes, 1):
        short = name if len(name) <= _LABEL_CHARACTERS else f"{name[:18]}…{name[19 - _LABEL_CHARACTERS :]}"
        captions[name] = short if all(ord(character) in glyphs for character in name) else f"class #{number}"
    return captions


def confusion_matrix(counts: collections.Counter[Outcome]) -> bytes:
    """Counts, coloured by their share of the expected class. Of many classes, those with the most errors are drawn."""
    totals, errors = collections.Counter[str | None](), collections.Counter[str | None]()
    for (expected, found), count in counts.items():
        totals[expected] += count
        errors.update(dict.fromkeys((expected, found), count * (expected != found)))
    classes = sorted(name for name in errors if name is not None)
    shown: list[str | None] = [*sorted(sorted(classes, key=lambda name: -errors[name])[:MOST_CLASSES])]
    title = "Confusion matrix"
    if len(shown) < len(classes):
        title += f": the {len(shown)} of {len(classes)} classes with the most errors"
    shown += [None] * (None in errors)
    matrix = np.array([[counts[expected, found] for found in shown] for expected in shown])
    shares = matrix / np.maximum([[totals[name]] for name in shown], 1)

    side = max(3.5, len(shown) * max(0.3, _CHARACTER_INCHES * len(str(matrix.max()))))
    figure = Figure(figsize=(side * 1.35, side * 1.3))
    axes = figure.add_subplot(title=title, xlabel="found", ylabel="expected")
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
    names = _captions(classes)
    captions = [names[name] for name in shown]
    fits = max(map(len, captions)) * _CHARACTER_INCHES < side / len(shown)
    slant: dict[str, Any] = {} if fits else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(shown)), captions, parse_math=False, **slant)
    axes.set_yticks(range(len(shown)), captions, parse_math=False)
    for row, column in zip(*np.nonzero(matrix), strict=True):
        colour = "white" if shares[row, column] > 0.45 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour, size=9)
    figure.colorbar(image, label="share of the expected class", format=PercentFormatter(1), fraction=0.04, aspect=30)
    return _png(figure)


def scatter(expected: Sequence[float], found: Sequence[float]) -> bytes:
    figure = Figure(figsize=(5.5, 5))
    axes = figure.add_subplot(title=f"{len(expected):,} examples", xlabel="expected", ylabel="found")
    axes.scatter(expected, found, s=12, alpha=max(0.1, min(0.8, 500 / len(expected))), linewidths=0)
    axes.grid(alpha=0.3)
    return _png(figure)
