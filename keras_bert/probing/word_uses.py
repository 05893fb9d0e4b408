"""Finds the uses of some words in a corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sentencex

from keras_bert.errors import InputError
from keras_bert.probing.sampling import sample
from keras_bert.readers import read_inputs
from keras_bert.storage.paths import PathLike

FEWEST_USES = 5
_CONTEXT_CHARACTERS = 120
_LONGEST_PARAGRAPH = 100_000
# A letter or digit, but not of Chinese or Japanese, which put no spaces between words.
_IN_A_WORD = r"[^\W\u3040-\u30ff\u3400-\u9fff]"


class Occurrence(NamedTuple):
    before: str
    word: str
    after: str


def find_uses(corpus: Sequence[PathLike], words: Sequence[str], count: int, seed: int) -> dict[str, list[Occurrence]]:
    """Up to `count` sentences for each word, at random. Case is ignored, and a repeated sentence counts once."""
    found = {}
    for word in words:
        if not word.strip():
            raise InputError("a word to map is empty. Give one, as in --word bank.")
        spelling = re.escape(word.strip())
        pattern = re.compile(rf"{spelling}(?<!{_IN_A_WORD}{spelling})(?!{_IN_A_WORD})", re.IGNORECASE)
        lines = (row["text"] for row in read_inputs(corpus, ("text",)))
        found[word] = list(dict.fromkeys(sample(_occurrences(lines, pattern), count, seed)))
        if len(found[word]) < FEWEST_USES:
            raise InputError(
                f"the corpus has {len(found[word])} different sentences with '{word}', and a map needs {FEWEST_USES}. "
                "Give more text, or another word."
            )
    return found


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """A line that starts in lower case goes on from the one before, as in text that was wrapped."""
    paragraph = ""
    for line in map(str.strip, lines):
        if line[:1].islower() and paragraph[-1:] not in ".!?" and len(paragraph) < _LONGEST_PARAGRAPH:
            paragraph += f" {line}"
        else:
            yield paragraph
            paragraph = line
    yield paragraph


def _occurrences(lines: Iterable[str], pattern: re.Pattern[str]) -> Iterator[Occurrence]:
    for paragraph in filter(pattern.search, _paragraphs(lines)):
        for sentence in sentencex.segment("en", paragraph.encode(errors="replace").decode()):
            if match := pattern.search(sentence):
                before, after = sentence[: match.start()].lstrip(), sentence[match.end() :].rstrip()
                if len(before) > _CONTEXT_CHARACTERS:
                    before = "… " + before[-_CONTEXT_CHARACTERS:].split(" ", 1)[-1]
                if len(after) > _CONTEXT_CHARACTERS:
                    after = after[:_CONTEXT_CHARACTERS].rsplit(" ", 1)[0] + " …"
                yield Occurrence(before, match[0], after)
