"""The numbered folders that the server polls. It loads whatever it finds, so a version must appear whole."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator

from keras_bert.errors import InputError
from keras_bert.storage import finding, paths

GRAPH = "saved_model.pb"
_PARTS = {GRAPH, "variables", "assets", "assets.extra", "fingerprint.pb"}
_LARGEST = 2**63 - 1


def versions(output: paths.PathLike) -> dict[int, str]:
    """The numbered folders, finished or not, from the oldest to the newest."""
    names = paths.listdir(output) if paths.isdir(output) else []
    return dict(sorted((int(name), paths.join(output, name)) for name in names if name.isascii() and name.isdigit()))


def is_finished(folder: paths.PathLike) -> bool:
    return paths.exists(paths.join(folder, GRAPH))


def newest(export: paths.PathLike) -> str:
    """The folder of a version, given that folder or the one above it."""
    for folder in (os.fspath(export), *reversed(versions(export).values())):
        if is_finished(folder):
            return folder
    raise InputError("there is no export here. Write one with `keras-bert export`.", path=export)


def _is_leftover(folder: str) -> bool:
    """Whether this is what an interrupted upload leaves."""
    if not paths.isdir(folder) or is_finished(folder):
        return False
    return all(name in _PARTS or paths.is_unfinished(name) for name in paths.listdir(folder))


def choose(output: paths.PathLike, version: int | None, overwrite: bool) -> tuple[int, str]:
    """The number and the folder to write: by default the next version, and with `overwrite` the newest."""
    paths.require_folder(output)
    if is_finished(output):
        raise InputError("this is one version of an export. Give the folder above it as --output.", path=output)
    existing = versions(output)
    if version is None:
        version = max(existing, default=0)
        if not existing or not (overwrite or _is_leftover(existing[version])):
            version += 1
    if isinstance(version, bool) or not isinstance(version, int) or not 0 <= version <= _LARGEST:
        raise InputError(f"a version is a whole number from 0 to {_LARGEST}, not {version!r}.")
    folder = existing.get(version, paths.join(output, str(version)))
    if version in existing and not _is_leftover(folder):
        if not is_finished(folder):
            raise InputError("this is not an export. Move it away, or choose another --version.", path=folder)
        if not overwrite:
            raise InputError("this version exists. Choose another --version, or add --overwrite.", path=folder)
    return version, folder


@contextlib.contextmanager
def publishing(folder: str, overwrite: bool) -> Iterator[str]:
    """A local folder to fill. On success it becomes `folder`; after a failure, what was there is untouched."""
    if not paths.is_local(folder):
        with tempfile.TemporaryDirectory() as draft:
            yield draft
            _refuse_if_taken(folder, overwrite)
            _upload(draft, folder)
        return
    # Beside the target, so that a rename moves it. The server ignores names that are not numbers.
    draft, replaced = (paths.join(os.path.dirname(folder), f".{uuid.uuid4().hex[:8]}.unfinished") for _ in range(2))
    paths.makedirs(draft)
    try:
        yield draft
        _refuse_if_taken(folder, overwrite)
        for file in finding.files_under(draft):
            with open(file, "rb") as written:
                os.fsync(written.fileno())
        if paths.exists(folder):
            os.rename(folder, replaced)
        os.rename(draft, folder)
    finally:
        if paths.exists(replaced) and not paths.exists(folder):
            os.rename(replaced, folder)
        paths.remove(draft)
        paths.remove(replaced)


def _refuse_if_taken(folder: str, overwrite: bool) -> None:
    if is_finished(folder) and not overwrite:
        raise InputError("another export took this version in the meantime. Run the command again.", path=folder)


def _upload(draft: str, folder: str) -> None:
    """Object stores cannot rename a folder. The graph goes first and comes last: without it nothing loads."""
    paths.remove(paths.join(folder, GRAPH))
    paths.remove(folder)
    copy_version(draft, folder)


def copy_version(source: str, target: str) -> None:
    names = [file.removeprefix(source).lstrip("/") for file in finding.files_under(source)]
    for name in sorted(names, key=lambda name: name == GRAPH):
        paths.copy(paths.join(source, name), paths.join(target, name))
