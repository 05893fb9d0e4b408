"""What every reader takes and gives."""

from dataclasses import dataclass
from typing import Any

from keras_bert.errors import InputError


@dataclass(frozen=True)
class Columns:
    """The columns to read, each by its name or its number from 1. What is None is inferred."""

    text: str | int | None = None
    text_pair: str | int | None = None
    label: str | int | None = None


INFERRED = Columns()


@dataclass(frozen=True)
class Examples:
    """The rows of a labelled file, and the line on which each starts (0 where there is none, as in a folder).

    `label_names` holds the labels in their order, where the file or a `labels.txt` beside it gives one.
    """

    path: str
    rows: list[dict[str, Any]]
    lines: list[int]
    label_names: tuple[str, ...] | None = None

    def error(self, index: int, message: str) -> InputError:
        """An error that points at a row."""
        return InputError(message, path=self.path, line=self.lines[index] or None)
