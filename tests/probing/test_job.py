import json
from pathlib import Path

import numpy as np
import pytest

from keras_bert.errors import InputError
from keras_bert.probing.job import Output, as_list, as_texts


@pytest.mark.parametrize("texts", [("a b", "c"), np.array(["a b", "c"]), iter(["a b", "c"])])
def test_texts_may_come_in_any_iterable(texts):
    assert as_texts(texts) == ["a b", "c"]


def test_one_value_is_a_list_of_one_and_an_array_gives_plain_numbers():
    assert [as_list(one) for one in ("ab", Path("a"), {"text": "a"})] == [["ab"], [Path("a")], [{"text": "a"}]]
    assert json.dumps(as_list(np.arange(2))) == "[0, 1]"


def test_a_gap_in_a_column_of_texts_is_named():
    with pytest.raises(InputError, match="text 2 is nan"):
        as_texts(["a", float("nan")])


def test_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="report: this folder cannot be written"):
        Output(tmp_path / "file" / "report", overwrite=False)


@pytest.mark.parametrize("name", ["results.json", "report.html", "probe.json"])
def test_an_earlier_file_needs_overwrite_even_if_it_is_damaged(name, tmp_path):
    (tmp_path / name).write_text('{"format": "keras-')
    with pytest.raises(InputError, match=f"already has a {name}"):
        Output(tmp_path, overwrite=False)
    Output(tmp_path, overwrite=True).clear()
    assert [path.name for path in tmp_path.iterdir()] == (["probe.json"] if name == "probe.json" else [])


def test_the_results_of_another_program_are_never_replaced(tmp_path):
    (tmp_path / "results.json").write_text('{"accuracy": 1}')
    with pytest.raises(InputError, match="not a keras-bert-kit probe file"):
        Output(tmp_path, overwrite=True)
