"""Whatever a file holds, a reader gives well-formed rows or an `InputError`."""

import json
import random

import pytest

from keras_bert import readers
from keras_bert.errors import InputError

NAMES = ["text", "label", "labels", "score", "id", "question", "context", "answers", "answer_start", "qas"]
NAMES += ["paragraphs", "data", "words", "tags", "choices", "choice", "ending0", "ending1", "gold-ending", "other"]
NAMES += ["distractor-0", "distractor-1", "sentences", "summary", "target", "text_pair", "is_impossible"]
CELLS = [
    *NAMES,
    "",
    " ",
    "0",
    "1",
    "1,5",
    "1.234",
    "1e999",
    "²",
    "٣",
    "O",
    "B-PER",
    "a",
    "a b c",
    "Who is it?",
    "é",
    "#",
]
CELLS += [
    '"',
    '"a',
    '"a""b"',
    "[1, 0]",
    "['a' 'b']",
    "{'text': ['a']}",
    "[{}]",
    "{1}",
    "-DOCSTART-",
    "<e1>a</e1>",
    "\x00",
]
SUFFIXES = [".csv", ".tsv", ".txt", ".json", ".jsonl", ".conll", ".xlsx"]
TYPES = {"value": float, "choice": int} | dict.fromkeys(
    ["labels", "words", "tags", "answers", "choices", "sentences", "summaries", "sentence_labels", "targets", "turns"],
    list,
)
FIELDS = [
    (("text",), ("text_pair",)),
    (("text", "text_pair"), ()),
    (("question", "context"), ()),
    (("text", "choices"), ()),
]
FIELDS += [(("text",), ("words",)), (("text",), ("sentences",)), (("text",), ("turns",))]


def value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind < 4:
        return rng.choice(CELLS if kind else [None, True, 0, 1, -1, 2.5, float("nan"), float("inf"), 10**400, "\ud800"])
    items = [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind == 4 else {rng.choice(NAMES): item for item in items}


def content(rng):
    header, count = rng.sample(NAMES, rng.randint(1, 6)) + rng.choice([[], NAMES[:2], NAMES[5:8]]), rng.randrange(6)
    objects = [{name: value(rng) for name in header} for _ in range(count)]
    separator, cells = rng.choice(",;\t| "), [rng.choices(CELLS, k=len(header)) for _ in range(count)]
    text = rng.choice(
        [
            "\n".join(map(json.dumps, objects)),
            json.dumps(rng.choice([objects, {"data": objects}, value(rng)]), indent=rng.choice([None, 1])),
            "\n".join(map(separator.join, [header, *cells])),
            "\n".join(map(separator.join, cells)),
        ]
    )
    data = bytearray(text.encode(rng.choice(["utf-8"] * 5 + ["utf-16"])))
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        at = rng.randint(0, len(data))
        data[at : at + rng.randrange(4)] = rng.choice([rng.randbytes(2), b"\n", b"\n\n", b'"', b"\t", b""])
    return bytes(data)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))])
def test_any_file_gives_rows_or_an_input_error(write, seed, caplog):
    caplog.set_level("ERROR", "keras_bert")
    rng, loaded = random.Random(seed), 0
    functions = [
        getattr(readers, name) for name in readers.__all__ if name.startswith("read_") and name != "read_inputs"
    ]
    for _ in range(150):
        data = content(rng)
        path = write("file" + rng.choice(SUFFIXES), data)
        columns = readers.Columns(*(rng.choice([None] * 9 + [1, 2, "text"]) for _ in range(3)))
        for read in [*functions, *FIELDS]:
            try:
                rows = read(path, columns).rows if callable(read) else list(readers.read_inputs([path], *read, columns))
            except InputError:
                continue
            except Exception as error:
                error.add_note(f"{read} of {path} with {columns}: {data!r}")
                raise
            assert all(type(cell) is TYPES.get(name, str) for row in rows for name, cell in row.items()), data
            json.dumps(rows, ensure_ascii=False, allow_nan=False).encode()
            loaded += bool(rows)
    assert loaded > 100
