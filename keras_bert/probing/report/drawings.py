"""Figures that are made of words: trees, maps and marked text, as SVG. This module places things; templates draw."""

import itertools
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.colors
import numpy as np

from keras_bert.probing.report.markup import BLUE, CLUSTER_COLOURS, ORANGE, fill

Record = Mapping[str, Any]

_LEVEL = 22
_PANEL = np.array([340, 300])
_MAP = np.array([680, 520])
_LINE_WIDTH = 760
_DEVIATION = matplotlib.colors.LinearSegmentedColormap.from_list("deviation", [BLUE, "#b9bec6", ORANGE])
_EMBEDDINGS = {
    "probed": "The model, through the probe",
    "exact": "Exact Pythagorean tree",
    "random_branches": "Tree of random branches",
}


def _width(text: str, size: float) -> float:
    """A generous estimate, since the reader's browser chooses the font."""
    wide = (unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW@%" for letter in text)
    narrow = sum(letter in "ijltfrI.,:;'!|()" for letter in text)
    return size * (sum(1.0 if one else 0.66 for one in wide) - 0.26 * narrow)


def _fitted(points: np.ndarray, size: np.ndarray, margin: Sequence[float]) -> np.ndarray:
    """Centred in a box, at one scale on both axes."""
    scale = np.min((size - 2 * np.array(margin)) / np.maximum(np.ptp(points, axis=0), 1e-6))
    return (points - (points.min(axis=0) + points.max(axis=0)) / 2) * scale + size / 2


def _levels(edges: Sequence[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Each arc goes one level above the shorter ones that it spans or crosses."""
    levels: dict[tuple[int, int], int] = {}
    for left, right in sorted(edges, key=lambda edge: edge[1] - edge[0]):
        under = (level for (first, last), level in levels.items() if first < right and left < last)
        levels[left, right] = 1 + max(under, default=0)
    return levels


def _links(heads: Sequence[int], punctuation: Sequence[bool]) -> dict[tuple[int, int], int]:
    """The dependent of each edge, without punctuation."""
    kept = ((word, head) for word, head in enumerate(heads) if head >= 0 and not punctuation[word])
    return {(min(word, head), max(word, head)): word for word, head in kept}


def arcs(example: Record) -> str:
    """The probed tree above the words, and the gold tree, if there is one, below them."""
    words, marks, gold = example["words"], example["punctuation"], example["gold"]
    widths = np.array([max(_width(word, 16) + 18, 18 if mark else 54) for word, mark in zip(words, marks, strict=True)])
    centres = 16 + np.cumsum(widths) - widths / 2
    probed = _levels(list(_links(example["heads"], marks)))
    wanted = _levels([(left, right) for left, right in gold["edges"]]) if gold else {}
    labels = {edge: gold["labels"][word] for edge, word in _links(gold["heads"], marks).items()} if gold else {}
    middle = 64 + _LEVEL * max(probed.values(), default=0)

    def placed(levels: dict[tuple[int, int], int], other: Mapping[tuple[int, int], int]) -> list[Record]:
        return [
            {
                "left": centres[left] + 2 + 8 / level,
                "right": centres[right] - 2 - 8 / level,
                "height": _LEVEL * level,
                "agrees": not gold or (left, right) in other,
                "label": labels.get((left, right), ""),
            }
            for (left, right), level in levels.items()
        ]

    return fill(
        "arcs.svg",
        width=max(float(widths.sum()) + 32, 320),
        height=middle + (56 + _LEVEL * max(wanted.values(), default=0) if gold else 24),
        middle=middle,
        words=list(zip(words, centres.tolist(), marks, strict=True)),
        root=example["heads"].index(-1),
        above=placed(probed, wanted),
        below=placed(wanted, probed),
        has_gold=bool(gold),
    )


def _label_places(points: np.ndarray, words: Sequence[str]) -> list[list[float]]:
    """The centre of each label: of the places around its point, the one that covers least of what is drawn."""
    centres, sizes = list(points), [np.array([7.0, 7.0])] * len(points)
    directions = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (0.9, -0.9), (-0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)])
    for point, word in zip(points, words, strict=True):
        size = np.array([_width(word, 11.5), 13])
        places = np.clip(point + directions * (size / 2 + 4), size / 2, _PANEL - size / 2)
        covered = np.maximum((size + np.array(sizes)) / 2 - np.abs(places[:, None] - np.array(centres)), 0)
        centres.append(places[covered.prod(axis=2).sum(axis=1).argmin()])
        sizes.append(size)
    return [centre.tolist() for centre in centres[len(points) :]]


def _deviation_colour(squared_length: float) -> str:
    return matplotlib.colors.to_hex(_DEVIATION(0.5 + float(np.log2(np.clip(squared_length, 0.25, 4))) / 4))


def tree_shapes(example: Record) -> str:
    """Three embeddings of one tree, side by side."""
    words, heads, panels = example["words"], (example["gold"] or example)["heads"], []
    for name, title in _EMBEDDINGS.items():
        embedding = example["embeddings"][name]
        points = _fitted(np.array(embedding["points"]), _PANEL, (34, 24))
        edges = [
            (
                *points[word].tolist(),
                *points[head].tolist(),
                _deviation_colour(length),
                length,
                words[word],
                words[head],
            )
            for word, (head, length) in enumerate(zip(heads, embedding["lengths"], strict=True))
            if head >= 0
        ]
        nodes = zip(words, points.tolist(), _label_places(points, words), strict=True)
        panels.append({"title": title, "edges": edges, "nodes": list(nodes)})
    scale = [_deviation_colour(length) for length in np.geomspace(0.25, 4, 20)]
    return fill("tree_shapes.svg", panels=panels, panel=_PANEL.tolist(), root=heads.index(-1), scale=scale)


def map_layouts(word_map: Record) -> list[list[list[float]]]:
    """For each layer that is shown, where each use is drawn."""
    return [_fitted(np.array(one["points"]), _MAP, (20, 20)).round(1).tolist() for one in word_map["layouts"]]


def _excerpt(use: Record, room: int = 22) -> tuple[str, str, str]:
    before, after = use["before"], use["after"]
    before = before if len(before) <= room else "…" + before[-room:].split(" ", 1)[-1]
    return before, use["word"], after if len(after) <= room else after[:room].rsplit(" ", 1)[0] + "…"


def word_map(found: Record) -> str:
    """The uses at the highest layer, with a key that shows a typical use of each cluster."""
    uses = found["uses"]
    key = [
        cluster | {"colour": colour, "excerpt": _excerpt(uses[cluster["typical"]])}
        for cluster, colour in zip(found["clusters"], CLUSTER_COLOURS, strict=False)
    ]
    dots = [(*point, CLUSTER_COLOURS[use["cluster"]]) for point, use in zip(map_layouts(found)[-1], uses, strict=True)]
    return fill("word_map.svg", word=found["word"], size=_MAP.tolist(), dots=dots, key=key)


def shaded_words(example: Record) -> list[list[dict[str, Any]]]:
    """Each text of an explained input as pieces: words with a colour, and what stands between them."""
    largest = max((abs(word["attribution"]) for word in example["words"]), default=0) or 1
    texts = []
    for field in (field for field in ("text", "text_pair") if field in example):
        pieces, done = [], 0
        for word in (word for word in example["words"] if word["field"] == field):
            value = word["attribution"]
            shade = {"colour": BLUE if value > 0 else ORANGE, "strength": 0.68 * abs(value) / largest}
            pieces.append(
                {"before": example[field][done : word["start"]], "text": word["text"], "value": value} | shade
            )
            done = word["end"]
        texts.append(pieces)
    return texts


def attributions(example: Record) -> str:
    """The words in lines, each with its attribution under it."""
    boxes, left, line = [], 12.0, 0
    for piece in itertools.chain(*shaded_words(example)):
        width = max(_width(piece["text"], 16) + 10, 38)
        if left + width > _LINE_WIDTH and left > 12:
            left, line = 12.0, line + 1
        boxes.append({**piece, "left": left, "top": 38 + 52 * line, "width": width})
        left += width + 3
    return fill("attributions.svg", example=example, boxes=boxes, width=_LINE_WIDTH + 12, height=92 + 52 * line)
