"""File operations on local paths and on URLs such as `gs://`.

URLs go through `tf.io.gfile`. Local paths do not, so that a mistyped one is refused before TensorFlow loads. Either
way a failure is an `OSError`.
"""

import contextlib
import errno
import glob
import io
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal, cast

from keras_bert.errors import InputError

PathLike = str | os.PathLike[str]

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_UNFINISHED = ".unfinished"


def is_local(path: PathLike) -> bool:
    return not _SCHEME.match(os.fspath(path))


def join(folder: PathLike, *names: str) -> str:
    return posixpath.join(os.fspath(folder), *names)


@contextlib.contextmanager
def _gfile(path: PathLike) -> Iterator[Any]:
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path)) from error
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, error.message, os.fspath(path)) from error


def exists(path: PathLike) -> bool:
    if is_local(path):
        return os.path.exists(path)
    with _gfile(path) as gfile:
        return bool(gfile.exists(path))


def isdir(path: PathLike) -> bool:
    if is_local(path):
        return os.path.isdir(path)
    with _gfile(path) as gfile:
        return bool(gfile.isdir(path))


def listdir(folder: PathLike) -> list[str]:
    """The names in a folder, sorted."""
    if is_local(folder):
        return sorted(os.listdir(folder))
    with _gfile(folder) as gfile:
        return sorted(name.strip("/") for name in gfile.listdir(folder))


def matching(pattern: str) -> list[str]:
    """The paths that a glob matches, sorted."""
    if is_local(pattern):
        return sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
    with _gfile(pattern) as gfile:
        return sorted(gfile.glob(pattern))


def size(path: PathLike) -> int:
    if is_local(path):
        return os.path.getsize(path)
    with _gfile(path) as gfile:
        return int(gfile.stat(path).length)


def makedirs(folder: PathLike) -> None:
    if is_local(folder):
        os.makedirs(folder, exist_ok=True)
        return
    with _gfile(folder) as gfile:
        gfile.makedirs(folder)


def require_folder(path: PathLike) -> None:
    """Refuse a file where a folder is to be written. One that does not exist yet will do."""
    if exists(path) and not isdir(path):
        raise InputError("this is a file. Give a folder.", path=path)


def require_writable(folder: PathLike) -> None:
    """Find out before long work that its results can be written. A new folder is made for that, and stays."""
    try:
        write_bytes(trial := join(folder, f".{uuid.uuid4().hex[:8]}{_UNFINISHED}"), b"")
        remove(trial)
    except OSError as error:
        raise InputError(f"this folder cannot be written ({error.strerror}). Choose another.", path=folder) from error


def is_stream(path: PathLike) -> bool:
    """Whether a path names a pipe or a device, such as /dev/stdin."""
    return is_local(path) and os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _refuse_stream(path: PathLike) -> None:
    if is_stream(path):
        raise InputError("this is a pipe or a device, which cannot be replaced. Name an ordinary file.", path=path)


def remove(path: PathLike) -> None:
    """Delete a file or a whole folder, if it is there."""
    if not exists(path):
        return
    _refuse_stream(path)
    if is_local(path):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)
        return
    with _gfile(path) as gfile:
        (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)


class _RemoteFile(io.RawIOBase):
    """A `GFile` as a standard binary stream, which decompressors and `io.TextIOWrapper` accept."""

    def __init__(self, path: str, mode: str) -> None:
        self.name = path
        self._writing = mode == "wb"
        with _gfile(path) as gfile:
            self._file = gfile.GFile(path, mode)
            # A GFile opens on first use: find out now whether it can.
            if self._writing:
                self._file.write(b"")
            else:
                self._file.size()

    def readable(self) -> bool:
        return not self._writing

    def seekable(self) -> bool:
        return not self._writing

    def writable(self) -> bool:
        return self._writing

    def readinto(self, buffer: Any) -> int:
        with _gfile(self.name):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        with _gfile(self.name):
            self._file.write(bytes(data))
        return memoryview(data).nbytes

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _gfile(self.name):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def close(self) -> None:
        if not self.closed:
            super().close()
            with _gfile(self.name):
                self._file.close()


def open_binary(path: PathLike, mode: Literal["rb", "wb"] = "rb") -> BinaryIO:
    if is_local(path):
        return open(path, mode)
    raw = _RemoteFile(os.fspath(path), mode)
    return cast(BinaryIO, io.BufferedReader(raw, 1 << 20) if mode == "rb" else io.BufferedWriter(raw, 1 << 20))


def read_bytes(path: PathLike) -> bytes:
    with open_binary(path) as file:
        return file.read()


@contextlib.contextmanager
def _draft(path: PathLike) -> Iterator[str]:
    """A temporary name beside `path`, renamed to it on success. A failure leaves the earlier file as it was."""
    _refuse_stream(path)
    folder, name = posixpath.split(os.fspath(path))
    if folder:
        makedirs(folder)
    temporary = join(folder, f".{name}.{uuid.uuid4().hex[:8]}{_UNFINISHED}")
    try:
        yield temporary
        if is_local(path):
            with open(temporary, "rb") as file:
                os.fsync(file.fileno())
            os.replace(temporary, path)
        else:
            with _gfile(path) as gfile:
                gfile.rename(temporary, path, overwrite=True)
    except OSError as error:
        if error.filename not in (None, temporary):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        remove(temporary)


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that appears under its name only once it is whole."""
    with _draft(path) as temporary, open_binary(temporary, "wb") as file:
        yield file


@contextlib.contextmanager
def writing_by_name(path: PathLike) -> Iterator[str]:
    """As `writing`, for a library that wants a local file name."""
    if is_local(path):
        with _draft(path) as temporary:
            yield temporary
        return
    with tempfile.TemporaryDirectory() as folder:
        yield join(folder, "file")
        copy(join(folder, "file"), path)


@contextlib.contextmanager
def reading_by_name(path: PathLike) -> Iterator[str]:
    """A local name for a file, for a library that wants one."""
    if is_local(path):
        yield os.fspath(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy(path, join(folder, "file"))
        yield join(folder, "file")


def is_unfinished(name: str) -> bool:
    """Whether a file is what `writing` leaves behind when its process is killed."""
    return name.endswith(_UNFINISHED)


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write a file whole or not at all."""
    with writing(path) as file:
        file.write(data)


def copy(source: PathLike, target: PathLike) -> None:
    with open_binary(source) as reader, writing(target) as writer:
        shutil.copyfileobj(reader, writer, 1 << 24)
