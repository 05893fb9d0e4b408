"""Splits texts into sentences inside the graph, so that a SavedModel needs no help from its client."""

import tensorflow as tf

from keras_bert.text.spans import Texts, as_tensor, valid_utf8

_CUT = "\x1e"
_SPACE = r"[\s\p{Z}]"
_END = r"""[.!?…।؟]+["'”’»)\]]*"""
_OPENING = r"""["'“‘„«¿¡(\[]*"""
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|sr|jr|st|mt|rev|hon|gen|col|lt|sgt|capt|gov|sen|rep|vs|cf|al|e\\.g|i\\.e|figs?|eqs?|approx|ca"
)
_BEFORE_NUMBERS = "no|nos|vol|pp?|sec|ch|art|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
_WORD_START = r"(?:^|[^\pL\pN'’])"


def split_sentences(texts: Texts) -> tf.RaggedTensor:
    """The sentences of texts [batch], as strings [batch, None] without white space around them.

    A sentence ends at a blank line, at a Chinese or Japanese full stop, and at `.`, `!` or `?` before a capital or a
    digit, unless an initial or a usual English abbreviation precedes it. A text without any capital needs none.
    """
    text = tf.strings.regex_replace(valid_utf8(as_tensor(texts)), _CUT, " ")
    text = tf.where(
        tf.strings.regex_full_match(text, r"(?s).*\p{Lu}.*"),
        tf.strings.regex_replace(text, rf"({_END})({_SPACE}+{_OPENING}[\p{{Lu}}\p{{Lo}}\pN])", rf"\1{_CUT}\2"),
        tf.strings.regex_replace(text, rf"({_END})({_SPACE})", rf"\1{_CUT}\2"),
    )
    for pattern, replacement in (
        (rf"({_WORD_START}(?:(?i:{_ABBREVIATIONS})|\p{{Lu}}|\pL\.\pL)\.){_CUT}", r"\1"),
        (rf"({_WORD_START}(?i:{_BEFORE_NUMBERS})\.){_CUT}({_SPACE}+\pN)", r"\1\2"),
        (r"([。！？]+[”’」』）]*)", rf"\1{_CUT}"),
        (r"\n[ \t\r]*\n", _CUT),
        (rf"{_SPACE}*{_CUT}{_SPACE}*|^{_SPACE}+|{_SPACE}+$", _CUT),
    ):
        text = tf.strings.regex_replace(text, pattern, replacement)
    indices, sentences, _ = tf.raw_ops.StringSplit(input=text, delimiter=_CUT, skip_empty=True)
    return tf.RaggedTensor.from_value_rowids(sentences, indices[:, 0], tf.size(text, tf.int64), validate=False)
