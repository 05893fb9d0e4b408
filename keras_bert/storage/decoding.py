"""Bytes to text, in whatever encoding they were saved."""

import codecs
import contextlib
import logging
import re
from collections.abc import Iterable, Iterator

from charset_normalizer import from_bytes

from keras_bert.errors import InputError
from keras_bert.storage.paths import PathLike

logger = logging.getLogger(__name__)

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_BINARY_FORMATS = {
    rb"PK\x03\x04": "a ZIP archive or an Office file, not text. Unpack it, or save it as text",
    rb"%PDF-\d": "a PDF, not text. Extract its text first",
    rb"PAR1[\x00-\x1f]": "a Parquet file, not text. Save it as JSON lines or CSV",
    rb"\xd0\xcf\x11\xe0": "an old Office file, not text. Save it as .xlsx, CSV or text",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive, not text. Unpack it first",
}
_WESTERN = "cp1252"
# What systems really save, the most common first. Left to choose among all, the detector often picks a rare one.
_LEGACY = (
    *(_WESTERN, "cp1250", "cp1251", "gb18030", "cp950", "cp932", "cp949", "euc_jp"),
    *("cp1254", "cp1253", "cp1255", "cp1256", "cp1257", "cp874", "koi8_r", "iso8859_2"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_STRAY = re.compile("[\udc80-\udcff]")


def _has_many_controls(text: str) -> bool:
    return len(_CONTROL.findall(text)) > 1 + len(text) / 25


def _is_mostly_utf8(sample: bytes) -> bool:
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    stray = len(text) - len(text.encode("utf-16-le", "ignore").decode("utf-16-le"))
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * stray


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 without a mark shows in its ASCII characters: many of them, or at least the line ends."""
    for encoding in ("utf-16-le", "utf-16-be") if head.count(0) > 1 else ():
        text = head[: len(head) // 2 * 2].decode(encoding, "replace")
        fits = text.count("\n") > head.count(b"\n") / 2 or len(text.encode("ascii", "ignore")) > len(text) / 4
        if fits and "\ufffd" not in text[:-1] and not _has_many_controls(text):
            return encoding
    return None


def _legacy_encoding(sample: bytes) -> str:
    # Only the words around other bytes than ASCII tell encodings apart, and they may be few in a long file.
    evidence = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    evidence = re.sub(rb"(?<=[\x00-\x7f]{40})[\x00-\x7f]+(?=[\x00-\x7f]{40})", b" ", evidence)
    if len(evidence) > 1 << 15:  # Cut at a byte that is never the half of a character.
        evidence = re.sub(rb"[^\x00-\x2f]{0,4096}\Z", b"", evidence[: 1 << 15])
    if len(evidence) - len(evidence.decode("ascii", "ignore")) <= 3:  # Too few for the detector to go by.
        return _WESTERN
    matches = from_bytes(evidence, cp_isolation=list(_LEGACY), preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        return _WESTERN
    # A few accents fit several Latin code pages about equally well. The Western one is by far the likeliest.
    western = next((match for match in matches if _WESTERN in match.could_be_from_charset), None)
    if western and western.chaos <= best.chaos + 0.01 and western.coherence >= best.coherence - 0.1:
        return _WESTERN
    return min(best.could_be_from_charset, key=_LEGACY.index)


def detect_encoding(sample: bytes, path: PathLike | None = None) -> str:
    """The codec for text that starts with `sample`. UTF-8 with a few stray bytes is UTF-8; binary data is refused."""
    head = sample[:8192]
    for signature, problem in _BINARY_FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"this is {problem}.", path=path)
    if encoding := next((name for mark, name in _MARKS.items() if head.startswith(mark)), _unmarked_utf16(head)):
        return encoding
    if _has_many_controls(head.decode("latin-1")):
        raise InputError("this is binary data, not text. Give a text file.", path=path)
    return "utf-8" if _is_mostly_utf8(sample) else _legacy_encoding(sample)


def _as_western(stray: re.Match[str]) -> str:
    return stray[0].encode("ascii", "surrogateescape").decode(_WESTERN, "replace")


def decode_piece(data: bytes, encoding: str, *, guessed: bool) -> tuple[str, str, int]:
    """Whole lines from anywhere in a file, by the rules of `decode`: their text, its encoding, and its stray bytes.

    `encoding` suits the start of the file. If it was `guessed`, ASCII or one stray byte there does not bind the rest.
    """
    if guessed and encoding in ("utf-8", _WESTERN):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode(), "utf-8", 0
        encoding = "utf-8" if _is_mostly_utf8(data) else _WESTERN if encoding == _WESTERN else _legacy_encoding(data)
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode(encoding), encoding, 0
    try:
        text, strays = _STRAY.subn(_as_western, data.decode(encoding, "surrogateescape"))
    except UnicodeDecodeError:  # In ISO-2022 and its like, ASCII bytes can be wrong too.
        text = data.decode(encoding, "replace")
        strays = text.count("\ufffd")
    return text, encoding, strays


def decode(chunks: Iterable[bytes], path: PathLike | None = None) -> Iterator[str]:
    """Decode a stream chunk by chunk. A guessed encoding, and bytes that do not fit the encoding, are reported."""
    encoding, strays, settled = "", 0, False
    decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    try:
        for chunk in chunks:
            # ASCII fits nearly every encoding, so the first other bytes decide, however late they come. A Western
            # guess may rest on one stray byte: it gives way when UTF-8 follows.
            news = not settled and not chunk.isascii() and (encoding != _WESTERN or _is_mostly_utf8(chunk))
            if news or not encoding:
                encoding = detect_encoding(chunk, path)
                settled = encoding != _WESTERN and not (encoding == "utf-8" and chunk.isascii())
                errors = "strict" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
                decoder = codecs.getincrementaldecoder(encoding)(errors)
                if not encoding.startswith("utf"):
                    logger.warning(
                        "%s is not UTF-8: reading it as %s. If that is wrong, save it as UTF-8.", path, encoding
                    )
            text = decoder.decode(chunk)
            text, count = (text, 0) if text.isascii() else _STRAY.subn(_as_western, text)
            strays += count
            yield text
        text, count = _STRAY.subn(_as_western, decoder.decode(b"", final=True))
    except UnicodeError as error:
        raise InputError(f"this {encoding} text is damaged or cut off. Save it again as UTF-8.", path=path) from error
    if strays + count:
        logger.warning("%s: read %d bytes that are not valid %s as %s.", path, strays + count, encoding, _WESTERN)
    yield text
