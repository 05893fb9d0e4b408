"""The error that a user can mend."""

import difflib
import os
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in a file, a setting or an argument. The message names the place, the cause and the way out."""

    def __init__(self, message: str, *, path: str | os.PathLike[str] | None = None, line: int | None = None) -> None:
        place = [os.fspath(path)] if path is not None else []
        if line is not None:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, naming the choice that `word` most resembles, if any does."""
    matches = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f" Did you mean '{matches[0]}'?" if matches else ""
