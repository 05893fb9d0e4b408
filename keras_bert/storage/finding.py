"""Finds the files that files, folders and globs name."""

import os
import pathlib
from collections.abc import Iterator, Sequence

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.paths import PathLike


def files_under(path: PathLike) -> Iterator[str]:
    """A file itself, or every file below a folder that is not hidden, in sorted order."""
    if not paths.isdir(path):
        yield os.fspath(path)
        return
    for name in paths.listdir(path):
        if not name.startswith(".") and not _links_back(paths.join(path, name)):
            yield from files_under(paths.join(path, name))


def _links_back(path: str) -> bool:
    """Whether this is a link to a folder on the way to it, through which the same files would come again and again."""
    if not paths.is_local(path) or not os.path.islink(path):
        return False
    return os.path.realpath(path) in map(os.path.realpath, pathlib.Path(path).absolute().parents)


def expand(inputs: PathLike | Sequence[PathLike]) -> list[str]:
    """The files that files, folders and globs name, each once, in the order given."""
    found: dict[str, str] = {}
    patterns = [os.fspath(one) for one in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    for pattern in patterns:
        matches = [pattern] if paths.exists(pattern) else paths.matching(pattern)
        files = [file for match in matches for file in files_under(match)]
        if not files:
            cause = "this folder holds no files" if paths.isdir(pattern) else "no file matches"
            raise InputError(f"{cause}. Give a file, a folder of files or a quoted glob.", path=pattern)
        for file in files:
            found.setdefault(os.path.abspath(file) if paths.is_local(file) else file, file)
    return list(found.values())
