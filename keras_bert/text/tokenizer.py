"""BERT's tokenizer as a TensorFlow graph: the same ids in the Beam jobs, in training and in the server."""

import logging
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from keras_bert.text.characters import UNKNOWN
from keras_bert.text.spans import JoinedTexts, Texts, as_tensor, valid_utf8
from keras_bert.text.vocabulary import MAX_PIECE_BYTES, MAX_WORD_CHARACTERS, Vocabulary
from keras_bert.text.words import WordSplitter

logger = logging.getLogger(__name__)

_MASK = b"[MASK]"


class Tokens(NamedTuple):
    """Ids, and for each the half-open range of code points that it came from. All are int32 [batch, None]."""

    ids: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


class Tokenizer(tf.Module):
    """Turns texts into the ids and offsets of Hugging Face's BERT tokenizer, without [CLS] and [SEP].

    It runs eagerly, in a `tf.function` and in `tf.data`. No content makes it fail: bytes that are not UTF-8 are
    dropped, as control characters are. Special tokens in a text are ordinary text, so no input can forge a [SEP].
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(name="tokenizer")
        self.vocabulary = vocabulary
        self._splitter = WordSplitter(
            lowercase=vocabulary.lowercase,
            strip_accents=bool(vocabulary.strip_accents),
            split_chinese=vocabulary.split_chinese,
            known=vocabulary.ids,
        )
        self._wordpiece = build_wordpiece(_matchable_tokens(vocabulary))

    def tokenize(self, texts: Texts, keep_mask: bool = False) -> tf.RaggedTensor:
        """The ids of texts [batch], as int32 [batch, None]. With `keep_mask`, a typed `[MASK]` is that one token."""
        if keep_mask:
            return self.tokenize_with_offsets(texts, keep_mask=True).ids
        words = self._splitter.split(_batch(texts))
        return _by_text(self._wordpiece.tokenize(_give_up_on_long(words.values)), words)

    def tokenize_with_offsets(self, texts: Texts, keep_mask: bool = False) -> Tokens:
        """Like `tokenize`, with the range of each token in the text as it was given."""
        source = JoinedTexts(valid_utf8(_batch(texts)))
        # A lone bracket is always one token, so it can hold the place of the mask without moving any offset.
        visible = tf.strings.regex_replace(source.texts, r"\[MASK\]", "[     ") if keep_mask else source.texts
        words, word_starts, origins = self._splitter.locate(visible)
        pieces, piece_starts, piece_ends = self._wordpiece.tokenize_with_offsets(_give_up_on_long(words.values))
        ids = _by_text(pieces, words)

        word = pieces.value_rowids()
        first = tf.cast(piece_starts.values, tf.int32)
        whole_word = tf.gather(tf.strings.length(words.values), word)
        last = (
            tf.where(tf.equal(ids.values, self.vocabulary.unk_id), whole_word, tf.cast(piece_ends.values, tf.int32)) - 1
        )
        word_start = tf.gather(word_starts, word)
        text_start = tf.gather(source.row_starts, ids.value_rowids())
        first_byte = text_start + tf.gather(origins, word_start + first)
        last_byte = text_start + tf.gather(origins, word_start + last)

        if keep_mask:
            is_mask = _reads_mask(source.bytes, first_byte)
            ids = ids.with_values(tf.where(is_mask, self.vocabulary.mask_id, ids.values))
            last_byte = tf.where(is_mask, first_byte + len(_MASK) - 1, last_byte)

        character = tf.cumsum(tf.cast(source.starts_character(), tf.int32))
        zero = tf.gather(character, text_start)
        starts, ends = tf.gather(character, first_byte) - zero, tf.gather(character, last_byte) - zero + 1
        return Tokens(ids, ids.with_values(starts), ids.with_values(ends))


def build_wordpiece(tokens: list[str]) -> tensorflow_text.FastWordpieceTokenizer:
    """The second stage alone: cuts single words into the longest tokens that match, from the left."""
    with tf.init_scope():
        return tensorflow_text.FastWordpieceTokenizer(
            tokens, max_bytes_per_word=4 * MAX_WORD_CHARACTERS, token_out_type=tf.int32, no_pretokenization=True
        )


def _batch(texts: Texts) -> tf.Tensor:
    tensor = as_tensor(texts)
    if not tensor.shape.is_compatible_with([None]):
        raise ValueError(f"Expected a batch of texts, of shape [batch], and got shape {tensor.shape}.")
    return tensor if tensor.shape.rank == 1 else tf.reshape(tensor, [-1])


def _give_up_on_long(words: tf.Tensor) -> tf.Tensor:
    """The library's own limit counts bytes, and the reference counts characters."""
    return tf.cond(
        tf.reduce_max(tf.strings.length(words)) > MAX_WORD_CHARACTERS,  # Seldom so, and far cheaper to find out.
        lambda: tf.where(tf.strings.length(words, unit="UTF8_CHAR") > MAX_WORD_CHARACTERS, UNKNOWN, words),
        lambda: words,
    )


def _by_text(pieces: tf.RaggedTensor, words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Regroup the pieces of each word into the pieces of each text."""
    row_splits = tf.gather(pieces.row_splits, words.row_splits)
    return tf.RaggedTensor.from_row_splits(pieces.values, row_splits, validate=False)


def _reads_mask(text_bytes: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    padded = tf.pad(tf.cast(text_bytes, tf.int32), [[0, len(_MASK)]])
    ahead = tf.gather(padded, positions[:, None] + tf.range(len(_MASK)))
    return tf.reduce_all(tf.equal(ahead, list(_MASK)), axis=1)


def _matchable_tokens(vocabulary: Vocabulary) -> list[str]:
    """The library refuses repeated, empty and very long tokens: give their ids to strings that match no word."""
    tokens = list(vocabulary.tokens)
    for index, token in enumerate(tokens):
        too_long = len(token.encode()) > MAX_PIECE_BYTES
        if too_long:
            logger.warning("Token %d is over %d bytes long and will never be produced.", index, MAX_PIECE_BYTES)
        if too_long or not token or vocabulary.ids[token] != index or UNKNOWN in token or "\0" in token:
            tokens[index] = f" {index}"
    return tokens
