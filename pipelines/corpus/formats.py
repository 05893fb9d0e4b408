"""The formats, and which of them a file is in."""

import codecs
import re
from collections.abc import Callable
from typing import NamedTuple

from keras_bert.errors import InputError
from keras_bert.storage import paths
from keras_bert.storage.compression import decompressed, suffix_of
from keras_bert.storage.decoding import detect_encoding
from keras_bert_pipelines.corpus import delimited, json_records, mediawiki, parquet, plain, wiki
from keras_bert_pipelines.corpus.collector import Collector
from keras_bert_pipelines.corpus.settings import CorpusSettings, Format
from keras_bert_pipelines.corpus.source import Source

_HEAD = 1 << 18
_JSON_SUFFIXES: dict[str, Format] = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}


class TextFormat(NamedTuple):
    """`last_start` finds the last place in some bytes where a document starts (0: none). `parse` reads whole ones."""

    description: str
    last_start: Callable[[bytes, Source], int]
    parse: Callable[[str, Source, Collector], None]


def _nowhere(data: bytes, source: Source) -> int:
    return 0


TEXT_FORMATS: dict[Format, TextFormat] = {
    "sentences": TextFormat(
        "a sentence a line, blank lines between documents", plain.last_document_start, plain.parse_blocks
    ),
    "paragraphs": TextFormat("prose, blank lines between documents", plain.last_document_start, plain.parse_blocks),
    "lines": TextFormat("a document a line", plain.last_line_start, plain.parse_lines),
    "file": TextFormat("a document a file", _nowhere, plain.parse_file),
    "wikiextractor": TextFormat("<doc> blocks", wiki.last_doc_start, wiki.parse_docs),
    "mediawiki": TextFormat("a MediaWiki XML dump", mediawiki.last_page_start, mediawiki.parse),
    "wikitext": TextFormat("articles under ' = Title = '", wiki.last_article_start, wiki.parse_wikitext),
    "jsonl": TextFormat("a JSON record a line", plain.last_line_start, json_records.parse_lines),
    "json": TextFormat("JSON records", _nowhere, json_records.parse_whole),
    "csv": TextFormat("a document a row", delimited.last_row_start, delimited.parse),
}


def _read_head(path: str) -> bytes:
    head = b""
    with paths.open_binary(path) as file:
        stream = decompressed(file)
        try:
            while len(head) < _HEAD and (data := stream.read1(_HEAD - len(head))):  # type: ignore[attr-defined]
                head += data
        except InputError:
            if not head:  # Otherwise the documents before the damage are good, and the reader will come to it.
                raise
    return head


def _marked_format(path: str, head: str, wanted: str | int | None) -> Format | None:
    start, by_name = head.lstrip()[:2000], _JSON_SUFFIXES.get(suffix_of(path))
    if re.match(r"(<\?xml[^>]*>\s*)?<mediawiki\b", start) or start.startswith("<page>"):
        return "mediawiki"
    if wiki.DOC_TAG.match(start) or "\n</doc>\n<doc " in head:
        return "wikiextractor"
    if json_records.is_json_lines(head, named=by_name == "jsonl"):
        return "jsonl"
    if json_records.JSON_START.match(start) or re.match(r"\[\s*\[\s*[\[{\"]", start):
        return "json"
    if by_name:  # Broken JSON must not pass for prose.
        return by_name
    if wiki.WIKITEXT_START.match(start):
        return "wikitext"
    if re.match(r"<\?xml|<!doctype|<html|\{\\rtf", start, re.IGNORECASE):
        raise InputError("this is markup (HTML, XML or RTF). Extract its text first, or pass --format file.")
    return "csv" if delimited.table_suffix(path) or delimited.has_header(head, wanted) else None


def recognise(path: str, settings: CorpusSettings, size: int, alone: bool) -> Source:
    """Look at the beginning of a file. `size` estimates its text, and `alone` says that the corpus has no other."""
    data = _read_head(path)
    if settings.format == "parquet" or (settings.format == "auto" and re.match(parquet.MAGIC, data)):
        return parquet.recognise(path, settings.text_column)

    encoding = settings.encoding or detect_encoding(data)
    try:
        head = codecs.getincrementaldecoder(encoding)("replace").decode(data).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"this is not {encoding} text ({error}). Check the encoding setting.") from error
    # Excel for the Mac ends rows in CR, and the lines of a cell in LF.
    ends_in_cr = head.count("\r") > 2 * head.count("\n") or bool(re.match(r"[^\r\n]*+\r++[^\n]", head))
    recoded = encoding.startswith(("utf-16", "utf-32")) or ends_in_cr
    head = head.replace("\r\n", "\n").replace("\r", "\n")
    notes = () if settings.encoding or encoding.startswith("utf") else (guessed_encoding(encoding),)

    named = settings.format if settings.format != "auto" else _marked_format(path, head, settings.text_column)
    source = Source(path, named or "file", encoding.removesuffix("-sig"), recoded, notes)
    if not head.strip():
        return source if named in (None, "file") or len(data) == _HEAD else Source(path, "file")
    if len(data) == _HEAD and "\n" in head.strip():
        head = head[: head.rindex("\n") + 1]
    match named:
        case None:
            return plain.recognise(source, head, size, alone)
        case "paragraphs" | "file":
            return plain.inspect_lines(source, head)
        case "mediawiki":
            return mediawiki.recognise(source, head)
        case "jsonl" | "json":
            return json_records.recognise(source, head, settings.text_column)
        case "csv":
            return delimited.recognise(source, head, settings.text_column)
    return source


def guessed_encoding(encoding: str) -> str:
    return f"not UTF-8, and read as {encoding}. If that is wrong, pass --set encoding=NAME."
