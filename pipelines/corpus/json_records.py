"""JSON lines, WikiExtractor's among them, and JSON files small enough to parse whole."""

import contextlib
import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from keras_bert.errors import InputError
from keras_bert_pipelines.corpus import fields
from keras_bert_pipelines.corpus.collector import Collector
from keras_bert_pipelines.corpus.source import Source
from keras_bert_pipelines.corpus.wiki import article_text

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:|\s*\[\s*"(?:[^"\\\n]|\\.)*"\s*[,\]]')
_WIKIEXTRACTOR_FIELDS = {"id", "url", "title", "text"}
# Arrays are entered, except one of strings inside another: that is a document's paragraphs.
_BETWEEN_VALUES = re.compile(r'(?:\A\s*\[)?(?:[\s,\]]|\[(?!\s*"))*+')
_DECODER = json.JSONDecoder(strict=False)  # It lets raw tabs through.


def _first_lines(head: str) -> list[Any]:
    records = []
    for line in head.split("\n", 100)[:100]:
        with contextlib.suppress(ValueError, RecursionError):
            records.append(_DECODER.decode(line))
    return records


def is_json_lines(head: str, *, named: bool) -> bool:
    """`named` says that the file's name claims so."""
    first, _, rest = head.lstrip().partition("\n")
    if first.startswith("["):  # One array, unless each line is a list of paragraphs.
        is_whole = first.rstrip().endswith("]")
        goes_on = (is_whole or not rest.strip()) if named else (is_whole and rest.lstrip().startswith('["'))
        return goes_on and bool(re.match(r'\[\s*"', first))
    # The first line may be longer than the head, or damaged.
    starts = [bool(JSON_START.match(line)) for line in head.split("\n", 20)[:20] if line.strip()]
    return sum(starts) > len(starts) / 2 and (starts[0] or any(isinstance(r, dict) for r in _first_lines(head)))


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """The members of a JSON array, or a series of objects, each with its offset."""
    offset = 0
    while (offset := _BETWEEN_VALUES.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        value, end = _DECODER.raw_decode(text, offset)
        yield offset, value
        offset = end


def _as_text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n".join(value)
    return value if isinstance(value, str) else None


def _lengths(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, int]]:
    for name, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 4:
            yield from _lengths(value, f"{prefix}{name}.")
        else:
            yield prefix + name, len(_as_text(value) or "")


def recognise(source: Source, head: str, wanted: str | int | None) -> Source:
    records = _first_lines(head) if source.format == "jsonl" else []
    if source.format == "json":
        with contextlib.suppress(ValueError, RecursionError):
            for _, value in _values(head):
                records.append(value)
    lengths: Counter[str] = Counter()
    for record in records:
        lengths.update(dict(_lengths(record)) if isinstance(record, dict) else {})
    if not lengths:  # Bare strings, or a first record longer than the head.
        if not records and not JSON_START.match(head):
            raise InputError("this is not JSON. Check --format.", path=source.path)
        usual = fields.usual_name(re.findall(r'"(\w+)"\s*:', head))
        return dataclasses.replace(source, field=str(wanted or usual or "text"))
    field, notes = fields.choose(lengths, wanted, source.path)
    return dataclasses.replace(source, field=field, notes=source.notes + notes)


def _keep(record: Any, source: Source, found: Collector, at: int) -> None:
    value = record
    if isinstance(record, dict):
        for name in [source.field] if source.field in record else source.field.split("."):
            value = value.get(name, ...) if isinstance(value, dict) else ...
    text = "" if value is None else _as_text(value)
    if text is None:
        found.set_aside(f"this record has no text in a field '{source.field}'.", at)
        return
    if isinstance(record, dict) and record.keys() >= _WIKIEXTRACTOR_FIELDS:
        text = article_text(text, str(record["title"]))
    # JSON can spell half a surrogate pair, which is no character.
    found.keep(text if text.isascii() else text.encode(errors="ignore").decode(), at)


def _reason(error: Exception) -> str:
    cause = error.msg.removesuffix(" at").removesuffix(" starting") if isinstance(error, json.JSONDecodeError) else ""
    return f"this is not valid JSON ({cause or 'it is nested too deeply, or a number is too long'})."


def parse_lines(text: str, source: Source, found: Collector) -> None:
    for line in re.finditer(r"[^\s\ufeff].*", text):
        try:
            _keep(_DECODER.decode(line[0]), source, found, line.start())
        except (ValueError, RecursionError) as error:
            found.set_aside(_reason(error), line.start())


def parse_whole(text: str, source: Source, found: Collector) -> None:
    at = 0
    try:
        for at, record in _values(text):
            _keep(record, source, found, at)
    except (ValueError, RecursionError) as error:
        found.set_aside(f"{_reason(error)} The rest of the file was not read.", getattr(error, "pos", at))
