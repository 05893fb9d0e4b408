"""Text from a file or from standard input, whatever its compression, encoding and line ends."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import BinaryIO

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.compression import chunks_of, decompressed
from keras_bert.storage.decoding import decode
from keras_bert.storage.paths import PathLike

# In characters. War and Peace has 3.2 million, and SQuAD 2.0's training set is one line of 42 million.
MAX_TEXT_LENGTH = 5_000_000
MAX_LINE_LENGTH = 100_000_000
MAX_FILE_LENGTH = 500_000_000


def name_of(path: PathLike | None) -> str:
    """What messages call an input."""
    return "standard input" if path is None else str(path)


@contextlib.contextmanager
def open_input(path: PathLike | None) -> Iterator[BinaryIO]:
    """The decompressed bytes of a file, or of standard input for None."""
    if path is None:
        if sys.stdin is None:
            raise InputError("standard input is closed. Name a file instead.")
        yield decompressed(sys.stdin.buffer, name_of(path))
        return
    if paths.isdir(path):
        raise InputError("this is a folder. Name a file in it.", path=path)
    if not paths.exists(path):
        raise InputError("there is no such file. Check the path.", path=path)
    with paths.open_binary(path) as file:
        yield decompressed(file, path)


def _text_chunks(stream: BinaryIO, path: PathLike | None) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for text in decode(chunks_of(stream), path):
        yield newlines.decode(text)
    yield newlines.decode("", final=True)


def lines_of(stream: BinaryIO, path: PathLike | None = None) -> Iterator[str]:
    """The lines of a stream that is open and decompressed, as `read_lines` gives them. `path` is for messages."""
    pieces: list[str] = []
    length, number = 0, 1
    for text in _text_chunks(stream, path):
        lines = text.split("\n")
        pieces.append(lines[0])
        length += len(lines[0])
        if length > MAX_LINE_LENGTH:
            message = f"this line has more than {MAX_LINE_LENGTH:,} characters. Split it into several."
            raise InputError(message, path=path, line=number)
        if len(lines) > 1:
            lines[0] = "".join(pieces)
            pieces = [lines.pop()]
            length, number = len(pieces[0]), number + len(lines)
            yield from lines
    if length:
        yield "".join(pieces)


def read_lines(path: PathLike | None) -> Iterator[str]:
    """Stream the lines of a file, or of standard input for None, without their ends.

    Only LF, CRLF and CR end a line: U+2028 and the others that `str.splitlines` knows are text.
    """
    with open_input(path) as stream:
        yield from lines_of(stream, name_of(path))


def read_text(path: PathLike | None, max_length: int | None = None) -> str:
    """A whole file, with every line end as LF."""
    pieces, length, limit = [], 0, max_length or MAX_FILE_LENGTH
    with open_input(path) as stream:
        for text in _text_chunks(stream, name_of(path)):
            pieces.append(text)
            length += len(text)
            if length > limit:
                message = f"this file has more than {limit:,} characters. Check the path, or split the file."
                raise InputError(message, path=name_of(path))
    return "".join(pieces)
