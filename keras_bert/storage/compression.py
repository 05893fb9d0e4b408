"""Decompression that goes by a stream's content, and refuses cut-off archives and bombs."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import zstandard

from keras_bert.errors import InputError
from keras_bert.storage.paths import PathLike

# Prose shrinks 3 to 5 times and the most repetitive logs about 50 times.
MAX_EXPANSION = 250
# Below this size any ratio is harmless.
FREE_BYTES = 32 << 20
SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_CHUNK = 1 << 20
_ZSTD_WINDOW = 1 << 31  # `zstd --long=31`, as large dumps are packed.
_SIGNATURES = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)


class BombError(InputError):
    """Data that expands past the limit. Unlike what precedes a break in an archive, none of it should be used."""


def uncompressed_name(path: str) -> str:
    """A path without its compression's suffix, if it has one."""
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in SUFFIXES else path


def suffix_of(path: str) -> str:
    """The suffix that says what a file holds: `.csv` for `a.CSV.gz`."""
    return os.path.splitext(uncompressed_name(path))[1].lower()


def most_unpacked(size: int) -> int:
    """How many bytes may come out of so many compressed ones."""
    return max(FREE_BYTES, MAX_EXPANSION * size)


class _ChunkStream(io.RawIOBase):
    """Chunks of bytes as a stream, which counts what it has given out."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self.given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self.given += count
        return count


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    """A file in large chunks, or a pipe in whatever has arrived, so that nobody waits for a chunk to fill."""
    read = stream.read if stream.seekable() else getattr(stream, "read1", stream.read)
    return iter(lambda: read(_CHUNK), b"")


def _inflate_zstd(source: BinaryIO) -> Iterator[bytes]:
    # The library's stream reader takes a cut-off frame for a whole one. Its decompression object knows better, but has
    # no bound on its output, so it is fed small portions.
    context, frame = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW), None
    while data := source.read(1024):
        while data:
            frame = frame or context.decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError


def _inflate(kind: str, source: BinaryIO) -> Iterator[bytes]:
    if kind == "zstd":
        yield from _inflate_zstd(source)
        return
    with gzip.open(source) if kind == "gzip" else bz2.open(source) if kind == "bzip2" else lzma.open(source) as file:
        yield from iter(lambda: file.read1(_CHUNK), b"")  # At a break, `read` would discard what it has.


def _gathered(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Large chunks, of which none is empty. What precedes a break is sound, and comes out before the error."""
    output = bytearray()
    try:
        for piece in pieces:
            output += piece
            if len(output) >= _CHUNK:
                yield bytes(output)
                output.clear()
    except EOFError:
        if output:
            yield bytes(output)
        raise
    if output:
        yield bytes(output)


def _inflate_with_checks(kind: str, stream: BinaryIO, path: PathLike | None) -> Iterator[bytes]:
    source, total = _ChunkStream(chunks_of(stream)), 0
    try:
        for chunk in _gathered(_inflate(kind, cast(BinaryIO, io.BufferedReader(source)))):
            total += len(chunk)
            if total > most_unpacked(source.given):
                raise BombError(
                    f"this {kind} data expands more than {MAX_EXPANSION} times, like a compression bomb. "
                    "If you trust it, decompress it first.",
                    path=path,
                )
            yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        if getattr(error, "errno", None):  # The disk or the network failed, not the data.
            raise
        cause = "is cut off" if isinstance(error, EOFError) else f"is damaged ({error})"
        raise InputError(f"this {kind} data {cause}. Copy or download the file again.", path=path) from error


def decompressed(stream: BinaryIO, path: PathLike | None = None) -> BinaryIO:
    """The content of a gzip, bzip2, xz or zstd stream; any other stream's own bytes. The result has `peek`.

    `path` is for messages. The caller still closes `stream`.
    """
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(_ChunkStream(chunks_of(stream)), _CHUNK)
    signature = _SIGNATURES.match(buffered.peek(10))
    if signature:
        buffered = io.BufferedReader(
            _ChunkStream(_inflate_with_checks(str(signature.lastgroup), buffered, path)), _CHUNK
        )
    return cast(BinaryIO, buffered)
