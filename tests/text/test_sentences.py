import pytest
import tensorflow as tf

from keras_bert.text.sentences import split_sentences


def split(texts, function=split_sentences):
    return [[sentence.decode() for sentence in row] for row in function(texts).to_list()]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It rained.", "Did it?", "Yes!", "3 days long."],
        ['He said "Stop."', '"Why?" she asked.'],
        ["Dr. J. Smith of the U.S. Navy paid $3.50.", "See No. 5, e.g. Fig. 2."],
        ["He said no.", "Then he left."],
        ["it was late .", "we went home ."],
        ["Он ушёл.", "Élise resta."],
    ],
)
def test_sentences_end_at_stops_but_not_at_abbreviations(sentences):
    assert split([" ".join(sentences)]) == [sentences]


def test_chinese_stops_and_blank_lines_need_no_space_and_a_wrapped_line_ends_nothing():
    texts = ["他说：“好。”我们走了！", " Title\r\n\r\nOne long\nsentence. "]
    assert split(texts) == [["他说：“好。”", "我们走了！"], ["Title", "One long\nsentence."]]


def test_no_content_makes_a_graph_fail_or_shifts_its_rows():
    function = tf.function(split_sentences, input_signature=[tf.TensorSpec([None], tf.string)])
    texts = tf.constant([b"", b"A\xff b", b"A\x1eb", b" \n"])
    assert split(texts, function) == [[], ["A\ufffd b"], ["A b"], []]
