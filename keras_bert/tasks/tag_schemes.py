"""What a tag says about entities, in IO, IOB1, IOB2, IOBES, BILOU and BMES alike.

The rules are those of conlleval and seqeval, which need not know the scheme: an entity goes on until a tag opens or
closes one, or changes the type.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

OUTSIDE = "O"
_PREFIXED = re.compile(r"([BIMELSU])(?:[-_](.+))?", re.DOTALL)


class Meaning(NamedTuple):
    """The type of a tag's entity (None outside of any), and whether the tag must be its first or its last."""

    type: str | None
    opens: bool
    closes: bool


def marks_chunks(labels: Sequence[str]) -> bool:
    """Whether these tags join words into entities. Parts of speech do not."""
    return OUTSIDE in labels or any(re.match("[BI][-_].", label) for label in labels) or {*labels} <= {*"BIMES"}


def meaning(tag: str, chunks: bool) -> Meaning:
    if not chunks:
        return Meaning(tag, True, True)
    if match := _PREFIXED.fullmatch(tag):
        return Meaning(match[2] or "entity", match[1] in "BSU", match[1] in "ELSU")
    return Meaning(None if tag == OUTSIDE else tag, False, False)


def continuation(tag: str, labels: Sequence[str], chunks: bool) -> str | None:
    """The tag that a further part of the same word would have, if the scheme has one that leaves `tag` as it is.

    The parts of a word outside any entity get none: a model that learns that `@paris` holds no place misses places.
    """
    if not chunks:
        return tag
    own = meaning(tag, chunks)
    inner = (label for label in labels if meaning(label, chunks) == Meaning(own.type, False, False))
    return None if own.closes or own.type is None else next(inner, None)


def entities(tags: Sequence[str], chunks: bool) -> list[tuple[str, int, int]]:
    """Each entity's type, and its half-open range of words."""
    found: list[tuple[str, int, int]] = []
    previous = Meaning(None, False, False)
    for index, current in enumerate(meaning(tag, chunks) for tag in tags):
        if current.type is not None:
            goes_on = current.type == previous.type and not current.opens and not previous.closes
            found.append((current.type, found.pop()[1] if goes_on else index, index + 1))
        previous = current
    return found


def find_entities(tags: tf.Tensor, place: tf.Tensor, labels: Sequence[str], chunks: bool) -> tuple[tf.Tensor, ...]:
    """`entities` in the graph, for the flat words of a batch: their tag ids, and their places in their rows.

    Returns:
        For each word: its type, whether an entity starts at it, and the number of its entity in the batch (or -1).
    """
    meanings = [meaning(label, chunks) for label in labels]
    types = tf.gather([one.type or "" for one in meanings], tags)
    previous = tf.pad(tags, [[1, 0]])[:-1]
    goes_on = (
        (place > 0)
        & tf.equal(types, tf.gather([one.type or "" for one in meanings], previous))
        & ~tf.gather([one.opens for one in meanings], tags)
        & ~tf.gather([one.closes for one in meanings], previous)
    )
    inside = tf.not_equal(types, "")
    starts = inside & ~goes_on
    return types, starts, tf.where(inside, tf.cumsum(tf.cast(starts, tf.int32)) - 1, -1)
