import gzip
import itertools

import pytest

from keras_bert.errors import InputError
from keras_bert.text import streaming
from keras_bert.text.streaming import tokenize


@pytest.fixture
def vocab(tmp_path, vocabulary):
    vocabulary.save(tmp_path)
    return tmp_path / "vocab.txt"


def test_an_endless_input_is_answered_in_order_with_little_read_ahead(vocabulary):
    numbers = itertools.count()
    rows = tokenize((str(number % 10) for number in numbers), vocabulary, batch_size=4)
    assert [row["tokens"] for row in itertools.islice(rows, 10)] == [[digit] for digit in "0123456789"]
    assert next(numbers) == 12


def test_an_overlong_text_is_refused_after_the_texts_before_it_are_answered(vocabulary, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_TEXT_LENGTH", 5)
    rows = tokenize(["cat", "a long text"], vocabulary)
    assert next(rows)["tokens"] == ["cat"]
    with pytest.raises(InputError, match="text 2 has over 5 characters"):
        next(rows)


def test_one_string_is_not_taken_for_a_text_a_character(vocabulary):
    with pytest.raises(TypeError, match="list"):
        tokenize("cat", vocabulary)


def test_the_command_prints_a_row_for_each_line_of_standard_input(run_cli, vocab):
    lines = vocab.read_text().split("\n")
    assert run_cli("tokenize", "--vocab", vocab, stdin="😀 Cats!\n\n").rows == [
        {
            "tokens": ["[UNK]", "cat", "##s", "!"],
            "ids": [lines.index(token) for token in ("[UNK]", "cat", "##s", "!")],
            "offsets": [[0, 1], [2, 5], [5, 6], [6, 7]],
        },
        {"tokens": [], "ids": [], "offsets": []},
    ]


def test_the_command_reads_compressed_json_lines_and_tables(run_cli, vocab, tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"body": " dog\\n[MASK]"}\n'))
    (tmp_path / "b.csv").write_text("text,body\nred,blue\n")
    inputs = ["--input", tmp_path / "a.jsonl.gz", "--input", tmp_path / "b.csv"]
    rows = run_cli("tokenize", "--vocab", vocab, *inputs, "--text-column", "body", "--keep-mask").rows
    assert [(row["tokens"], row["offsets"]) for row in rows] == [
        (["dog", "[MASK]"], [[1, 4], [5, 11]]),
        (["blue"], [[0, 4]]),
    ]


def test_the_command_prints_nothing_for_no_input(run_cli, vocab):
    assert run_cli("tokenize", "--vocab", vocab, stdin="").rows == []


def test_the_command_refuses_a_casing_that_contradicts_the_vocabulary(run_cli, vocab):
    outcome = run_cli("tokenize", "--vocab", vocab, "--cased", stdin="a\n")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "this vocabulary is uncased" in outcome.stderr
