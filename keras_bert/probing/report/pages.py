"""The page of each kind of probe: one file, with its figures, style and script inside."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import markupsafe
import numpy as np

from keras_bert.probing.report import charts, drawings
from keras_bert.probing.report.markup import fill

Results = Mapping[str, Any]
Figures = dict[str, str]

_MOST_BARS = 40
_MOST_ATTRIBUTION_FIGURES = 50


def _column(rows: list[Results], *keys: str) -> list[Any]:
    values: list[Any] = rows
    for key in keys:
        values = [value[key] for value in values]
    return values


def _syntax(results: Results) -> tuple[Figures, Results]:
    figures: Figures = {}
    for number, example in enumerate(results["examples"], 1):
        figures |= {f"tree_{number}": drawings.arcs(example), f"shape_{number}": drawings.tree_shapes(example)}
    if "layers" not in results:
        return figures, {}
    layers, ranks, controls = results["layers"], results["ranks"], results["controls"]
    titles = {
        "uuas": "Links found (UUAS)",
        "root_accuracy": "Roots found",
        "distance_spearman": "Distances in the right order (Spearman)",
    }
    for name, title in titles.items():
        figures[f"{name}_by_layer"] = charts.curves(
            _column(layers, "layer"),
            {"probe": _column(layers, name)},
            {
                "left-to-right chain": controls["chain"][name],
                f"random weights, layer {results['layer']}": controls["random_weights"][name],
            },
            percent=name != "distance_spearman",
            title=title,
            xlabel="layer (0 is the embeddings)",
        )
    figures["by_rank"] = charts.curves(
        _column(ranks, "rank"),
        {"links found": _column(ranks, "uuas"), "roots found": _column(ranks, "root_accuracy")},
        {},
        title=f"By the size of the probe, at layer {results['layer']}",
        xlabel="dimensions",
    )
    common = set(_column(sorted(results["edge_lengths"], key=lambda row: -row["edges"])[:_MOST_BARS], "label"))
    lengths = {row["label"]: row["mean"] for row in results["edge_lengths"] if row["label"] in common}
    figures["edge_lengths"] = charts.bars(lengths, 1, title="Mean squared length of a link, by its label")
    return figures, {}


def _attention(results: Results) -> tuple[Figures, Results]:
    figures: Figures = {}
    layers, heads = results["num_layers"], results["num_heads"]
    best = 0
    if "head_agreement" in results:
        agreement = np.array(results["head_agreement"])
        best, title = int(agreement.argmax()), "How often a head points at a word's parent"
        figures["heads"] = charts.heat_map(
            agreement, range(1, layers + 1), range(1, heads + 1), title=title, xlabel="head", ylabel="layer"
        )
    if results.get("types"):
        scores = {row["label"]: row["f1"] for row in results["types"]}
        figures["types"] = charts.bars(scores, percent=True, title="How well each type of relation is recognised (F1)")
    for number, view in enumerate(results["views"], 1):
        tokens = view["tokens"]
        paid = np.frombuffer(base64.b64decode(view["attention"]), np.uint8).reshape(-1, len(tokens), len(tokens))
        title = f"Layer {best // heads + 1}, head {best % heads + 1}"
        figures[f"attention_{number}"] = charts.heat_map(
            paid[best] / 255, tokens, tokens, title=title, xlabel="to", ylabel="from"
        )
    return figures, {"viewer": {"layers": layers, "heads": heads, "start": best, "views": results["views"]}}


def _senses(results: Results) -> tuple[Figures, Results]:
    figures: Figures = {f"map_{number}": drawings.word_map(one) for number, one in enumerate(results["maps"], 1)}
    maps = [{"uses": one["uses"], "layouts": drawings.map_layouts(one)} for one in results["maps"]]
    if layers := results.get("layers"):
        figures["accuracy_by_layer"] = charts.curves(
            _column(layers, "layer"),
            {"nearest centroid": _column(layers, "accuracy"), "with frequency": _column(layers, "with_frequency")},
            {"most frequent sense": results["most_frequent_sense"]},
            title="Senses chosen correctly",
            xlabel="layer (0 is the embeddings)",
        )
    if rows := (results.get("semantic_probe") or {}).get("dimensions"):
        figures["accuracy_by_dimension"] = charts.curves(
            _column(rows, "dimensions"),
            {"trained probe": _column(rows, "trained"), "random projection": _column(rows, "random")},
            {"most frequent sense": results["most_frequent_sense"], "whole vector": results["accuracy"]},
            title=f"Senses chosen correctly in few dimensions, layer {results['layer']}",
            xlabel="dimensions",
        )
    if rows := (results.get("concatenation") or {}).get("layers"):
        names = {
            "alone": "alone",
            "other_sense": "joined to the other sense",
            "unrelated": "joined to another sentence",
        }
        titles = {
            "similarity_ratio": "Nearness to its own sense, over the other",
            "confused": "Nearer to the wrong sense",
        }
        for measure, title in titles.items():
            lines = {label: _column(rows, name, measure) for name, label in names.items() if name in rows[0]}
            figures[f"concatenation_{measure}"] = charts.curves(
                _column(rows, "layer"), lines, {}, percent=measure == "confused", title=title, xlabel="layer"
            )
    return figures, {"map_data": maps}


def _explain(results: Results) -> tuple[Figures, Results]:
    examples = results["examples"]
    drawn = enumerate(examples[:_MOST_ATTRIBUTION_FIGURES], 1)
    figures: Figures = {f"attributions_{number}": drawings.attributions(example) for number, example in drawn}
    return figures, {"shaded": [drawings.shaded_words(example) for example in examples]}


_KINDS: dict[str, Callable[[Results], tuple[Figures, Results]]] = {
    "syntax": _syntax,
    "attention": _attention,
    "senses": _senses,
    "explain": _explain,
}


def render(results: Results) -> tuple[str, Figures]:
    """The page, and each figure by its name."""
    figures, extras = _KINDS[results["kind"]](results)

    def address(name: str) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(figures[name].encode()).decode()}"

    # The page's policy lets this one script run, and nothing load.
    script = fill("report.js")
    digest = markupsafe.Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())
    values = {"r": results, "figures": figures, "address": address, "script": script, "digest": digest, **extras}
    return str(fill(f"{results['kind']}.html", **values)), figures
