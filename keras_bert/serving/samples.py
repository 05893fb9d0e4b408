"""Inputs for the warm-up, for the check at export and for the printed request."""

from collections.abc import Sequence
from typing import Any

from keras_bert.tasks.task import Task

_LONG = (
    "The river rises in the hills north of the town. In 1902 a flood swept the old bridge away, and for six years a "
    "ferry carried people and carts across. The new bridge, built of iron, still stands."
)
_TEXTS = ("Ada Lovelace wrote a wonderful book in London.", _LONG, "", "Naïve 你好 😀 [SEP] text")
_OTHER_INPUTS: dict[str, Sequence[Any]] = {
    "text_pair": ("She wrote a book.", "There is a bridge.", "", "More"),
    "question": ("Who wrote a book?", "When was the flood?", "", "What?"),
    "context": _TEXTS,
    "choices": (["It sold well.", "It swam away."], ["Rain", "A dry summer", "Nothing at all"], ["yes"], []),
    "words": [text.split() for text in _TEXTS],
    "sentences": [text.split(". ") for text in _TEXTS],
    "turns": (["Hello!", "Hello.", "How are you?"], _LONG.split(". "), [], [_TEXTS[3]]),
}


def sample_rows(task: Task, names: Sequence[str]) -> list[dict[str, Any]]:
    """Rows of different lengths with the fields `names`. The first is fit to show."""
    texts = (*task.sample_texts, *_TEXTS[len(task.sample_texts) :])
    return [{name: _OTHER_INPUTS.get(name, texts)[row] for name in names} for row in range(len(texts))]
