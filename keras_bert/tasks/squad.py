"""Exact match and F1, as the SQuAD 1.1 and 2.0 evaluation defines them."""

import collections
import re
import string
from collections.abc import Sequence

from keras_bert.tasks.metrics import f_measure

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def answer_scores(found: str, references: Sequence[str]) -> tuple[float, float]:
    """Exact match and F1 against the best reference. Where there is none, only an empty answer is right."""
    words = _words(found)
    wanted = [reference for reference in map(_words, references) if reference]
    if not wanted:
        return float(not words), float(not words)
    shared = [(collections.Counter(words) & collections.Counter(reference)).total() for reference in wanted]
    f1 = max(f_measure(count, len(words), len(reference))[2] for count, reference in zip(shared, wanted, strict=True))
    return float(words in wanted), f1
