"""Streams a text file as chunks of whole documents, each of which can be parsed alone."""

import codecs
import io
from collections.abc import Iterator
from typing import NamedTuple

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.compression import BombError, chunks_of, decompressed
from keras_bert.storage.decoding import decode_piece
from keras_bert_pipelines.corpus.formats import TEXT_FORMATS, guessed_encoding
from keras_bert_pipelines.corpus.source import Source
from keras_bert_pipelines.tally import Damage, Tally

MAX_DOCUMENT_BYTES = 16 << 20

_CUT_NOTE = (
    f"over {MAX_DOCUMENT_BYTES >> 20} MB of text without the end of a document were cut into several documents. "
    "Check --format, and mark where documents end."
)


class Chunk(NamedTuple):
    """`offset` is where the same bytes stand in the file, unless they had to be decompressed or recoded."""

    data: bytes
    line: int
    offset: int | None


def reason_of(error: InputError, path: str) -> str:
    return str(error).removeprefix(f"{path}: ")


def _as_utf8(parts: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    for part in parts:
        yield decoder.decode(part).encode()
    yield decoder.decode(b"", final=True).encode()


def _forced_cut(data: bytes, source: Source, line: int, tally: Tally) -> int:
    end = data.rfind(b"\n", 0, MAX_DOCUMENT_BYTES) + 1
    if end and source.format in ("sentences", "paragraphs", "file"):
        tally.note(_CUT_NOTE, source.path, count=line == 1)
        return end
    way_out = "Convert the file to JSON lines" if source.format == "json" else "Split it, or check --format"
    raise InputError(f"this document is over {MAX_DOCUMENT_BYTES >> 20} MB. {way_out}.", path=source.path, line=line)


def chunks(source: Source, size: int, tally: Tally) -> Iterator[Chunk]:
    """Chunks of about `size` bytes. Where compressed data breaks off, the unfinished document is set aside."""
    last_start = TEXT_FORMATS[source.format].last_start
    buffer, line, offset, enough = bytearray(), 1, 0, size
    with paths.open_binary(source.path) as file:
        stream = decompressed(file)
        in_place = stream is file and not source.recoded
        parts = _as_utf8(chunks_of(stream), source.encoding) if source.recoded else chunks_of(stream)

        def cut(end: int) -> Iterator[Chunk]:
            nonlocal line, offset
            if data := bytes(buffer[:end]):
                del buffer[:end]
                yield Chunk(data, line, offset if in_place else None)
                line, offset = line + data.count(b"\n"), offset + end

        while True:
            try:
                buffer += next(parts)
            except StopIteration:
                break
            except BombError as error:
                raise InputError(str(error), path=source.path) from error
            except InputError as error:
                yield from cut(last_start(bytes(buffer), source))
                tally.set_aside(Damage(source.path, line, f"from here on, {reason_of(error, source.path)}"))
                return
            while len(buffer) > enough:
                end = last_start(bytes(buffer[:enough]), source)
                if not end and enough >= MAX_DOCUMENT_BYTES:
                    end = _forced_cut(bytes(buffer), source, line, tally)
                enough = size if end else min(2 * enough, MAX_DOCUMENT_BYTES)
                yield from cut(end)
        yield from cut(len(buffer))


def decode(data: bytes, source: Source, fixed_encoding: bool, tally: Tally) -> str:
    """A chunk's text, with LF line ends. Bytes that do not fit its encoding are reported."""
    expected = "utf-8" if source.recoded else source.encoding
    text, encoding, strays = decode_piece(data, expected, guessed=not (fixed_encoding or source.recoded))
    if encoding not in (expected, "utf-8"):
        tally.note(guessed_encoding(encoding), source.path)
    if strays:
        tally.note(f"bytes that are not valid {encoding} were read as cp1252.", source.path)
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n") if "\r" in text else text
