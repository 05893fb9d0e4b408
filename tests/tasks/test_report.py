import json

import matplotlib.image
import openpyxl
import pytest

from keras_bert.tasks.classify import Classify
from keras_bert.tasks.regress import Regress
from keras_bert.tasks.report import check_report_folder, write_report
from keras_bert.tasks.tag import Tag

TEXTS = ["fine", "=1+1", "007\x00", "also fine"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("report"), ("$a^$", "好")
    rows = [{"text": text, "label": labels[index]} for text, index in zip(TEXTS, (0, 0, 0, 1), strict=True)]
    answers = [
        {"label": labels[score < 0.5], "scores": dict(zip(labels, (score, 1 - score), strict=True))}
        for score in (0.9, 0.4, 0.1, 0.2)
    ]
    write_report(folder, Classify(labels=labels), rows, answers)
    return folder


def test_a_report_scores_each_class_and_lists_the_surest_errors_first(report):
    content = json.loads((report / "report.json").read_text())
    assert [list(one.values()) for one in content["classes"]] == [
        ["$a^$", 1, 1 / 3, 0.5, 3, 1],
        ["好", 1 / 3, 1, 0.5, 1, 3],
    ]
    assert [(one["example"], one["text"]) for one in content["errors"]] == [(3, "007\x00"), (2, "=1+1")]
    assert matplotlib.image.imread(report / "confusion.png").std() > 0


def test_texts_stay_texts_in_the_workbook(report):
    _, *cells = openpyxl.load_workbook(report / "report.xlsx")["errors"]["B"]
    assert [(cell.value, cell.data_type) for cell in cells] == [("007\ufffd", "s"), ("=1+1", "s")]


def test_a_later_report_leaves_no_picture_of_an_earlier_one(tmp_path):
    row = {"words": ["New", "York", "Bob"], "tags": ["B-LOC", "I-LOC", "O"]}
    write_report(tmp_path, Tag(labels=row["tags"]), [row], [{"tags": ["O", "O", "B-LOC"]}])
    (error,) = json.loads((tmp_path / "report.json").read_text())["errors"]
    assert (error["expected"], error["found"]) == (["New York (LOC)"], ["Bob (LOC)"])
    check_report_folder(tmp_path)
    write_report(tmp_path, Regress(), [{"text": "a", "value": 1.0}], [{"value": 2.0}])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.json", "report.xlsx", "scatter.png"]
