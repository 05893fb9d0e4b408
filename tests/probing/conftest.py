"""A small model, small data sets, and one report of each kind. Every one of them holds text that looks like markup."""

import itertools
import json
from types import SimpleNamespace

import pytest

HOSTILE = "</script><b>"
SUBJECTS, VERBS, OBJECTS = ("cat", "dog", "alice", "bob"), ("was", "is"), ("film", "book", "food", HOSTILE)


def conllu(rows):
    lines = (
        f"{number}\t{word}\t_\t{'PUNCT' if word == '.' else 'X'}\t_\t_\t{head}\t{label}\t_\t_\n"
        for number, (word, head, label) in enumerate(rows, 1)
    )
    return "".join(lines) + "\n"


def _trees():
    for subject, verb, thing in itertools.product(SUBJECTS, VERBS, OBJECTS):
        start = [("the", 2, "det"), (subject, 3, "nsubj"), (verb, 0, "root")]
        yield conllu([*start, ("a", 5, "det"), (thing, 3, HOSTILE), (".", 3, "punct")])
        yield conllu([*start, ("a", 6, "det"), ("red", 6, "amod"), (thing, 3, "obj"), (".", 3, "punct")])


def _write_senses(folder, word):
    """The word has its first sense where it opens the sentence, which even the embeddings of positions show."""
    folder.mkdir(parents=True)
    (folder / "classes_map.txt").write_text(json.dumps({"0": "early", "1": "late"}))
    for split, names in (("train", SUBJECTS), ("test", ("paris", "london"))):
        rows = [(0, f"0\t{word} is {name} {thing} .") for name in names for thing in OBJECTS[2:]]
        rows += [(1, f"3\t{name} {HOSTILE} is {word} .") for name in names]
        (folder / f"{split}.data.txt").write_text("".join(f"{row}\n" for _, row in rows))
        (folder / f"{split}.gold.txt").write_text("".join(f"{gold}\n" for gold, _ in rows))


@pytest.fixture(scope="session")
def files(tmp_path_factory, vocabulary):
    from task_samples import untrained_model

    folder = tmp_path_factory.mktemp("probing")
    trees = list(_trees())
    (folder / "train.conllu").write_text("".join(tree for index, tree in enumerate(trees) if index % 5))
    (folder / "test.conllu").write_text("".join(trees[::5]))
    _write_senses(folder / "senses" / "red", "red")
    _write_senses(folder / "senses" / HOSTILE[-3:], "blue")
    lines = [f"The {one} is a {other}. Cats are no {one}." for one in ("cat", "dog") for other in (*OBJECTS, "bob")]
    (folder / "corpus.txt").write_text("\n".join(lines))
    names = {
        "train": "train.conllu",
        "test": "test.conllu",
        "senses": "senses",
        "corpus": "corpus.txt",
        "cache": "cache",
    }
    paths = {key: folder / name for key, name in names.items()}
    return SimpleNamespace(folder=folder, model=untrained_model("classify", folder, vocabulary), **paths)


@pytest.fixture(scope="session")
def reports(files):
    """What each kind of probe returned."""
    import keras_bert

    texts = [f"the {HOSTILE} cat \0 isn't 你好 \ud800 $x^$.", "a dog"]
    shared = {"train": files.train, "test": files.test, "texts": texts, "cache": files.cache}
    senses = {"train": files.senses, "test": files.senses, "words": ["cat", "dog"], "corpus": files.corpus}
    (files.folder / "index.sense").write_text("cat%1:05:00:: 02121620 1 18\n")
    senses |= {"wordnet": files.folder / "index.sense", "pairs": 6, "syntax_probe": files.folder / "syntax"}
    return {
        "attention": keras_bert.probe_attention(files.model, files.folder / "attention", **shared),
        "syntax": keras_bert.probe_syntax(files.model, files.folder / "syntax", rank=6, epochs=20, **shared),
        "senses": keras_bert.probe_senses(files.model, files.folder / "senses-report", cache=files.cache, **senses),
        "explain": keras_bert.probe_explain(
            files.model, files.folder / "explain", texts=[*texts, {"text": "good films", "text_pair": "bad"}, ""]
        ),
    }
