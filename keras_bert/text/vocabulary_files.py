"""Where vocabularies and their settings are stored: our files, Hugging Face's and Google's."""

import logging
import os
import re
from typing import Any, NamedTuple

from keras_bert.errors import InputError
from keras_bert.storage import hub, paths
from keras_bert.storage.compression import uncompressed_name
from keras_bert.storage.paths import PathLike
from keras_bert.storage.stamped import read_object, read_stamped, write_stamped
from keras_bert.storage.streams import open_input

logger = logging.getLogger(__name__)

TOKENS_FILE = "vocab.txt"
SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_FAST_TOKENIZER_FILE = "tokenizer.json"
_TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
_KIND, _VERSION = "vocabulary", 1
_SETTINGS = ("lowercase", "strip_accents", "split_chinese")
# Forty times the multilingual vocabulary. A larger file is a corpus or a checkpoint that was named by mistake.
_MAX_BYTES = 40_000_000
_MAX_TOKENS = 5_000_000


class StoredVocabulary(NamedTuple):
    """What the files say. None stands for a setting that they leave open."""

    path: str
    tokens: tuple[str, ...]
    lowercase: bool | None = None
    strip_accents: bool | None = None
    split_chinese: bool = True


def read(source: PathLike) -> StoredVocabulary:
    """Find and read the vocabulary of a file, a folder or a Hugging Face name."""
    path = _find(source)
    folder, name = os.path.split(path)
    found = _read_fast_tokenizer(path) if name == _FAST_TOKENIZER_FILE else StoredVocabulary(path, _read_tokens(path))
    if paths.exists(settings_path(path)):
        settings = read_stamped(settings_path(path), _KIND, _VERSION)
        return _with_settings(found, settings, _SETTINGS, settings_path(path))
    config_path = paths.join(folder or ".", _TOKENIZER_CONFIG_FILE)
    if name in (TOKENS_FILE, _FAST_TOKENIZER_FILE) and paths.exists(config_path):
        keys = ("do_lower_case", "strip_accents", "tokenize_chinese_chars")
        config = read_object(config_path)
        _warn_of_extensions(config, config_path)
        return _with_settings(found, config, keys, config_path)
    return found


def write(vocabulary: StoredVocabulary) -> None:
    """The tokens come last, so that they are never found without their casing."""
    settings = {name: getattr(vocabulary, name) for name in _SETTINGS}
    content = encode(vocabulary.tokens)
    if paths.exists(vocabulary.path) and paths.read_bytes(vocabulary.path) != content:
        paths.remove(vocabulary.path)  # Nor are the old tokens ever found with the new casing.
    write_stamped(settings_path(vocabulary.path), _KIND, _VERSION, settings)
    paths.write_bytes(vocabulary.path, content)


def encode(tokens: tuple[str, ...]) -> bytes:
    """The content of a vocab.txt."""
    return ("\n".join(tokens) + "\n").encode()


def settings_path(tokens_path: str) -> str:
    """Named after the file, since a cased and an uncased vocabulary may share a folder."""
    return uncompressed_name(tokens_path).removesuffix(".txt") + ".settings.json"


def _find(source: PathLike) -> str:
    given = os.fspath(source)
    if paths.exists(given) and not paths.isdir(given):
        return given
    if given.endswith((".txt", ".json", ".gz")) and not paths.exists(given):
        raise InputError("no such file. Give a vocab.txt, a model folder or a model's name.", path=given)
    for name in (TOKENS_FILE, _FAST_TOKENIZER_FILE):
        path = paths.join(hub.locate(source, [name, settings_path(name), _TOKENIZER_CONFIG_FILE]), name)
        if paths.exists(path):
            return path
    raise InputError(f"there is no {TOKENS_FILE} or {_FAST_TOKENIZER_FILE} here. Name the vocabulary file.", path=given)


def _read_text(path: str) -> str:
    with open_input(path) as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise InputError(f"over {_MAX_BYTES:,} bytes is too large for a vocabulary. Give a vocab.txt.", path=path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Give a vocab.txt in UTF-8.", path=path, line=line) from None


def _read_tokens(path: str) -> tuple[str, ...]:
    # An id is a line number, and U+2028 is a token of the Chinese vocabulary: no splitlines(), no strip().
    text = _read_text(path)
    return tuple(text.replace("\r\n" if "\n" in text else "\r", "\n").removesuffix("\n").split("\n"))


def _read_fast_tokenizer(path: str) -> StoredVocabulary:
    content = read_object(path)
    model = content.get("model")
    model = model if isinstance(model, dict) else {}
    if model.get("type", "WordPiece") != "WordPiece" or model.get("continuing_subword_prefix") != "##":
        raise InputError("this tokenizer is not BERT's WordPiece. Use a model of the BERT family.", path=path)
    _warn_of_extensions(content, path)
    ids = model.get("vocab")
    if not isinstance(ids, dict) or not all(isinstance(i, int) and 0 <= i < _MAX_TOKENS for i in ids.values()):
        raise InputError("its 'vocab' does not give each token an id from 0. Restore the file.", path=path)
    if re.search("[\ud800-\udfff]", "".join(ids)):
        raise InputError("a token holds half a surrogate pair. Restore the file.", path=path)
    if not isinstance(normalizer := content.get("normalizer") or {}, dict):
        raise InputError("its 'normalizer' is not an object. Restore the file.", path=path)
    tokens = [""] * (max(ids.values(), default=-1) + 1)  # A token that was listed twice leaves a gap.
    for token, index in ids.items():
        tokens[index] = token
    keys = ("lowercase", "strip_accents", "handle_chinese_chars")
    return _with_settings(StoredVocabulary(path, tuple(tokens)), normalizer, keys, path)


def _added_tokens(content: dict[str, Any], path: str) -> list[Any]:
    added = content.get("added_tokens") or content.get("added_tokens_decoder") or []
    added = list(added.values()) if isinstance(added, dict) else added
    if not isinstance(added, list) or not all(isinstance(token, dict) and "content" in token for token in added):
        raise InputError("its added tokens are not objects with a 'content'. Restore the file.", path=path)
    return [token["content"] for token in added]


def _warn_of_extensions(content: dict[str, Any], path: str) -> None:
    """Hugging Face's files can ask for more than BERT's tokenizer does."""
    extensions = []
    if extra := [token for token in _added_tokens(content, path) if token not in SPECIAL_TOKENS]:
        extensions.append(f"added tokens ({len(extra):,}, such as {extra[0]})")
    if content.get("never_split"):
        extensions.append("never_split")
    if content.get("do_basic_tokenize") is False or content.get("word_tokenizer_type", "basic") != "basic":
        extensions.append("another way of splitting words")
    if extensions:
        named = "; ".join(extensions).encode(errors="backslashreplace").decode()  # JSON can hold lone surrogates.
        logger.warning("%s: not applied, so ids may differ from Hugging Face's: %s.", path, named)


def _with_settings(
    vocabulary: StoredVocabulary, content: dict[str, Any], keys: tuple[str, str, str], path: str
) -> StoredVocabulary:
    """Take over the settings that a file states, under its own names for them."""
    stated = {}
    for name, key in zip(_SETTINGS, keys, strict=True):
        if content.get(key) is not None:
            if not isinstance(content[key], bool):
                raise InputError(f"'{key}' is {content[key]!r}. Set it to true or false.", path=path)
            stated[name] = content[key]
    return vocabulary._replace(**stated)
