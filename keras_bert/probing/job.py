"""What every probe does before and after its own work: check its options, find its cache and write its folder."""

import contextlib
import posixpath
import reprlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from keras_bert.errors import InputError
from keras_bert.probing.structural import DESCRIPTION
from keras_bert.storage import paths
from keras_bert.storage.paths import PathLike
from keras_bert.storage.stamped import read_json, read_stamped, write_stamped

FORMAT_VERSION = 1
RESULTS, PAGE = "results.json", "report.html"


def at_least(minimum: int, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and (not isinstance(value, int) or value < minimum):
            raise InputError(f"{name.replace('_', '-')} cannot be {value!r}. Give a whole number from {minimum} up.")


def together(**options: Any) -> None:
    """Refuse some of these options without the others."""
    given, missing = ([name for name, value in options.items() if bool(value) == wanted] for wanted in (True, False))
    if given and missing:
        raise InputError(f"--{given[0]} needs --{missing[0]}. Give both.")


def as_list(values: Any) -> list[Any]:
    """One text or path, given in place of a list, is not a list of letters."""
    if hasattr(values, "tolist"):  # An array or a column, whose own numbers JSON cannot spell.
        values = values.tolist()
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping):
        return list(values)
    return [] if values is None else [values]


def as_texts(values: Any, what: str = "text") -> list[str]:
    texts = as_list(values)
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"{what} {number} is {reprlib.repr(text)}. Give a string.")
    return texts


def _figures_of(results: str) -> list[str]:
    """The figures of an earlier report. A damaged file names none, and one that is not ours is refused."""
    try:
        read_json(results)
    except InputError:
        return []
    names = read_stamped(results, "probe", FORMAT_VERSION).get("figures", ())
    return [posixpath.basename(name) for name in names if name.endswith(".svg")]


class Output:
    """A probe's folder. `results.json` is written last, and lists the files that belong to it."""

    def __init__(self, folder: PathLike, overwrite: bool) -> None:
        paths.require_folder(folder)
        self.folder, self._results = folder, paths.join(folder, RESULTS)
        found = [name for name in (RESULTS, PAGE, DESCRIPTION) if paths.exists(paths.join(folder, name))]
        if found and not overwrite:
            raise InputError(f"this folder already has a {found[0]}. Choose another, or pass --overwrite.", path=folder)
        self._earlier_figures = _figures_of(self._results)
        paths.require_writable(folder)

    def clear(self) -> None:
        """Remove an earlier report, so that it never stands beside the files of this run."""
        for name in (RESULTS, PAGE, *(f"figures/{figure}" for figure in self._earlier_figures)):
            paths.remove(paths.join(self.folder, name))

    @contextlib.contextmanager
    def cache_folder(self, chosen: PathLike | None) -> Iterator[PathLike]:
        if chosen is not None or paths.is_local(self.folder):
            yield chosen or paths.join(self.folder, "features")
            return
        with tempfile.TemporaryDirectory() as folder:
            yield folder

    def write(self, summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
        """Write the report. `summary` is what the command prints; the files have the `details` too."""
        from keras_bert.probing.report.pages import render

        results = {**summary, **details}
        page, figures = render(results)
        self.clear()
        files = {f"figures/{name}.svg": svg for name, svg in figures.items()}
        for name, text in (files | {PAGE: page}).items():
            paths.write_bytes(paths.join(self.folder, name), text.encode())
        write_stamped(self._results, "probe", FORMAT_VERSION, results | {"figures": list(files)})
        return {**summary, "report": paths.join(self.folder, PAGE)}
