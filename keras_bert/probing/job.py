"""What every probe does before and after its own work: check its options, find its cache and write its folder."""

import contextlib
import posixpath
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.paths import PathLike
from keras_bert.storage.stamped import read_stamped, write_stamped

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
    if isinstance(values, Sequence) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


class Output:
    """A probe's folder. `results.json` is written last, and lists the files that belong to it."""

    def __init__(self, folder: PathLike, overwrite: bool) -> None:
        if paths.exists(folder) and not paths.isdir(folder):
            raise InputError("this is a file. Name a folder for the report.", path=folder)
        self.folder, self._results = folder, paths.join(folder, RESULTS)
        if not overwrite and any(paths.exists(paths.join(folder, name)) for name in (RESULTS, PAGE)):
            raise InputError("this folder already has a report. Choose another, or pass --overwrite.", path=folder)
        earlier = read_stamped(self._results, "probe", FORMAT_VERSION) if paths.exists(self._results) else {}
        self._earlier_figures = [posixpath.basename(name) for name in earlier.get("figures", ())]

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
        paths.remove(self._results)
        for name in self._earlier_figures:
            if name.endswith(".svg"):
                paths.remove(paths.join(self.folder, "figures", name))
        files = {f"figures/{name}.svg": svg for name, svg in figures.items()}
        for name, text in (files | {PAGE: page}).items():
            paths.write_bytes(paths.join(self.folder, name), text.encode())
        write_stamped(self._results, "probe", FORMAT_VERSION, results | {"figures": list(files)})
        return {**summary, "report": paths.join(self.folder, PAGE)}
