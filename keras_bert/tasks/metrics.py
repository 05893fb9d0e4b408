"""Scores that several tasks print. Each is a finite number even where its definition divides by zero."""

from collections.abc import Sequence

import numpy as np

F_MEASURES = ("precision", "recall", "f1")


def f_measure(right: float, found: float, expected: float) -> tuple[float, float, float]:
    """Precision, recall and F1, from the number of items that are right, that were found and that were expected."""
    return (right / found, right / expected, 2 * right / (found + expected)) if right else (0.0, 0.0, 0.0)


def label_scores(expected: Sequence[str], found: Sequence[str]) -> dict[str, float]:
    from sklearn import metrics

    return {
        "accuracy": float(metrics.accuracy_score(expected, found)),
        "macro_f1": float(metrics.f1_score(expected, found, average="macro", zero_division=0)),
        "mcc": float(metrics.matthews_corrcoef(expected, found)) if len({*expected, *found}) > 1 else 0.0,
    }


def correlations(expected: Sequence[float], found: Sequence[float]) -> dict[str, float]:
    from scipy import stats

    if not np.ptp(expected) or not np.ptp(found):
        return {"pearson": 0.0, "spearman": 0.0}
    return {
        "pearson": float(stats.pearsonr(expected, found).statistic),
        "spearman": float(stats.spearmanr(expected, found).statistic),
    }


def best_cut(keys: np.ndarray, merits: np.ndarray, margin: float) -> float:
    """The threshold that has the best merit. With ascending `keys`, `merits[i]` is that of a cut before `keys[i]`.

    A cut lies midway between two keys that differ, or `margin` outside them all, so there is one merit more than keys.
    """
    edges = np.concatenate([keys[:1] - 2 * margin, keys, keys[-1:] + 2 * margin])
    best = np.argmax(np.where(edges[:-1] < edges[1:], merits, -np.inf))
    return float(edges[best] + edges[best + 1]) / 2
