"""Curves, bars and heat maps, as SVG. Text stays text, so a browser can draw any script."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from keras_bert.probing.report.markup import BLUE, GREEN, GREY, INK, ORANGE, printable

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "keras-bert",
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 11,
    "grid.color": "#e8eaee",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}
_DASHES = ("--", ":", "-.")
_LABEL_CHARACTERS = 24


@contextlib.contextmanager
def _chart(file: io.StringIO, size: tuple[float, float], **labels: str) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        yield figure.add_subplot(**{name: printable(text) for name, text in labels.items()})
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})


def _captions(labels: Sequence[Any]) -> list[str]:
    texts = [printable(str(label)) for label in labels]
    return [text if len(text) <= _LABEL_CHARACTERS else f"{text[: _LABEL_CHARACTERS - 1]}…" for text in texts]


def curves(
    ticks: Sequence[int],
    lines: Mapping[str, Sequence[float | None]],
    levels: Mapping[str, float | None],
    *,
    percent: bool = True,
    **labels: str,
) -> str:
    """`lines` over evenly spaced `ticks`, with `levels` across them to compare with."""
    with _chart(file := io.StringIO(), (5.4, 3.8), **labels) as axes:
        for (name, values), colour, marker in zip(lines.items(), (BLUE, ORANGE, GREEN), "os^", strict=False):
            axes.plot(np.array(values, float), color=colour, marker=marker, markersize=4.5, linewidth=2, label=name)
        for (name, level), dashes in zip(levels.items(), _DASHES, strict=False):
            if level is not None:
                axes.axhline(level, color="#5d6570", linestyle=dashes, linewidth=1.2, label=name)
        every = 1 + len(ticks) // 16
        axes.set_xticks(range(0, len(ticks), every), _captions(ticks[::every]))
        axes.grid(axis="y")
        if percent:
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        axes.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10])
        axes.figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return file.getvalue()


def bars(values: Mapping[str, float], level: float | None = None, *, percent: bool = False, **labels: str) -> str:
    with _chart(file := io.StringIO(), (10.8, 3.8), **labels) as axes:
        axes.bar(range(len(values)), list(values.values()), color=BLUE, width=0.72)
        axes.set_xticks(range(len(values)), _captions(list(values)), rotation=50, ha="right", rotation_mode="anchor")
        axes.margins(x=0.01)
        axes.grid(axis="y")
        if level is not None:
            axes.axhline(level, color=ORANGE, linestyle="--", linewidth=1.4)
        if percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return file.getvalue()


def heat_map(values: np.ndarray, rows: Sequence[Any], columns: Sequence[Any], **labels: str) -> str:
    """Shares from 0 to 1. Where there is room, each that is not tiny has its percentage."""
    side = max(4.4, 0.22 * max(values.shape))
    with _chart(file := io.StringIO(), (side + 1.6, side + 0.6), **labels) as axes:
        top = max(float(values.max()), 1e-6)
        mesh = axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=top, edgecolors="white", linewidth=0.5)
        slanted = max(map(len, _captions(columns))) > 2
        slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(np.arange(len(columns)) + 0.5, _captions(columns), **slant)
        axes.set_yticks(np.arange(len(rows)) + 0.5, _captions(rows))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for row, column in np.argwhere(values >= 0.1) if max(values.shape) <= 24 else ():
            colour = "white" if values[row, column] > 0.55 * top else INK
            text = f"{100 * values[row, column]:.0f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center_baseline", size=8, color=colour)
        axes.figure.colorbar(mesh, format=PercentFormatter(1, decimals=0), aspect=30).ax.set_frame_on(False)
    return file.getvalue()
