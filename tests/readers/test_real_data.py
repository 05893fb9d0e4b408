"""Published data sets load as they are. The counts and examples are those of the published files."""

import pytest

from keras_bert import readers

pytestmark = pytest.mark.slow

SINGLE, PAIR = {"text", "label"}, {"text", "text_pair", "label"}
QA = {"id", "title", "question", "context", "answers"}

# The reader, a pattern, the fields of a row, the number of labels, and the rows of each file.
SETS = [
    ("classification", "glue/SST-2/{}.tsv", SINGLE, 2, {"train": 67349, "dev": 872}),
    ("classification", "glue/CoLA/{}.tsv", SINGLE, 2, {"train": 8551, "dev": 1043}),
    ("classification", "glue/RTE/{}.tsv", PAIR, 2, {"train": 2490, "dev": 277}),
    ("classification", "glue/WNLI/{}.tsv", PAIR, 2, {"train": 635, "dev": 71}),
    ("classification", "glue/QNLI/{}.tsv", PAIR, 2, {"dev": 5463}),
    ("classification", "glue/MRPC/{}.tsv", PAIR, 2, {"train": 3668, "dev": 408}),
    ("classification", "nli/mnli_sample/mnli_{}.tsv", PAIR, 3, {"matched": 1000, "mismatched": 1000}),
    ("classification", "classification/imdb/{}.csv.gz", SINGLE, 2, {"train": 25000}),
    ("classification", "classification/chnsenticorp/{}.tsv", SINGLE, 2, {"train": 9600, "dev": 1200}),
    ("classification", "intent/banking77/{}.csv", SINGLE, 77, {"train": 10003, "test": 3080}),
    (
        "classification",
        "intent/clinc150/data_full.json.gz#{}",
        SINGLE,
        150,
        {"train": 15000, "val": 3000, "test": 4500},
    ),
    ("classification", "intent/clinc150/data_full.json.gz#{}", SINGLE, 151, {"test+oos_test": 5500}),
    ("relation", "relation/semeval2010_task8/{}.TXT", SINGLE, 19, {"TRAIN_FILE": 8000, "TEST_FILE_FULL": 2717}),
    ("multilabel", "multilabel/goemotions/{}", {"text", "labels"}, 28, {"train.tsv.gz": 43410, "dev.tsv": 5426}),
    ("regression", "glue/STS-B/{}.tsv", {"text", "text_pair", "value"}, None, {"train": 5749, "dev": 1500}),
    ("pairs", "glue/STS-B/{}.tsv", {"text", "text_pair", "value"}, None, {"dev": 1500}),
    ("tagging", "ner/wnut17/{}", {"words", "tags"}, 13, {"wnut17train.conll": 3394, "emerging.dev.conll": 1009}),
    ("tagging", "ner/wnut17/{}", {"words", "tags"}, 13, {"emerging.test.annotated": 1287}),
    ("tagging", "syntax/ud_english_ewt/en_ewt-ud-{}.conllu", {"words", "tags"}, 17, {"dev": 2001, "test": 2077}),
    ("tagging", "syntax/ud_english_ewt/en_ewt-ud-{}.conllu.gz", {"words", "tags"}, 17, {"train": 12544}),
    ("qa", "qa/squad1/{}.json.gz", QA, None, {"dev-v1.1": 10570, "train-v1.1-slice": 11877}),
    ("qa", "qa/squad2/{}.json.gz", QA, None, {"dev-v2.0-half": 6078}),
    ("qa", "qa/xquad/xquad.{}.json.gz", QA, None, {"en": 1190, "zh": 1190}),
    (
        "choice",
        "multiple_choice/codah/{}.tsv",
        {"text", "choices", "choice"},
        None,
        {"train": 1665, "dev": 556, "test": 555},
    ),
    ("choice", "multiple_choice/swag_sample/{}.csv", {"text", "choices", "choice"}, None, {"val_full": 20}),
    ("summaries", "summarization/cnndm_sample/{}.json", {"text", "summaries"}, None, {"cnndm_element_aware": 200}),
    (
        "summaries",
        "summarization/scitldr/{}.jsonl.gz",
        {"sentences", "summaries", "sentence_labels"},
        None,
        {"train": 1992, "dev": 619, "test": 618},
    ),
]
FILES = [
    (task, name.format(part), *rest, count) for task, name, *rest, counts in SETS for part, count in counts.items()
]
INPUTS = {
    "qa": {"names": ("question", "context")},
    "choice": {"names": ("text", "choices")},
    "tagging": {"names": ("text",), "optional": ("words",)},
    "summaries": {"names": ("text",), "optional": ("sentences",)},
}


@pytest.mark.parametrize(("task", "name", "fields", "labels", "count"), FILES, ids=[file[1] for file in FILES])
def test_a_published_set_loads_whole_for_training_and_for_prediction(data_dir, task, name, fields, labels, count):
    examples = getattr(readers, f"read_{task}")(data_dir / name)
    assert len(examples.rows) == count
    assert all(row.keys() == fields for row in examples.rows)
    if labels:
        (field,) = fields & {"label", "labels", "tags"}
        assert len(readers.training_labels(examples, field)) == labels
    inputs = readers.read_inputs(
        [data_dir / name], **INPUTS.get(task, {"names": ("text",), "optional": ("text_pair",)})
    )
    assert all(given.items() <= row.items() for given, row in zip(inputs, examples.rows, strict=True))


@pytest.mark.parametrize(
    ("name", "count"), [("glue/SST-2/test.tsv", 1821), ("classification/chnsenticorp/test.tsv", 1200)]
)
def test_an_unlabelled_test_set_gives_inputs_but_no_examples(data_dir, name, count):
    assert len(list(readers.read_inputs([data_dir / name], ("text",)))) == count
    with pytest.raises(ValueError, match="no column holds labels"):
        readers.read_classification(data_dir / name)


@pytest.mark.parametrize(("name", "column"), [("STS-B/train", 7), ("MRPC/train", 3), ("QNLI/dev", 1), ("RTE/train", 1)])
def test_glue_keeps_every_quote(data_dir, name, column):
    path = data_dir / f"glue/{name}.tsv"
    expected = [line.split("\t")[column : column + 2] for line in path.read_text("utf-8").split("\n")[1:-1]]
    assert [list(row.values()) for row in readers.read_inputs([path], ("text", "text_pair"))] == expected


def test_the_right_columns_are_read(data_dir):
    assert readers.read_classification(data_dir / "glue/CoLA/dev.tsv").rows[0] == {
        "text": "The sailors rode the breeze clear of the rocks.",
        "label": "1",
    }
    assert (
        readers.read_classification(data_dir / "glue/MRPC/dev.tsv").rows[0]["text_pair"].startswith('"The foodservice')
    )
    assert readers.read_multilabel(data_dir / "multilabel/goemotions/dev.tsv").rows[1]["labels"] == [
        "approval",
        "neutral",
    ]
    assert readers.read_regression(data_dir / "glue/STS-B/dev.tsv").rows[1]["value"] == 4.75
    codah = readers.read_choice(data_dir / "multiple_choice/codah/dev.tsv").rows[0]
    assert codah["choices"][codah["choice"]] == "walked inside and bought a lotto ticket."
    swag = readers.read_choice(data_dir / "multiple_choice/swag_sample/val_full.csv").rows[0]
    assert swag["choices"][swag["choice"]] == "walks slowly towards someone."
    squad = readers.read_qa(data_dir / "qa/squad2/dev-v2.0-half.json.gz")
    assert sum(not row["answers"] for row in squad.rows) == 3168
