"""Write a little invented data for trying the examples. It comes from a few patterns, so scores on it mean nothing.

python sample_data.py [FOLDER]
"""

import argparse
import csv
import itertools
import json
import random
from pathlib import Path

PROBLEMS = {
    "billing": ["I was charged twice", "My invoice is wrong", "The refund is missing", "The fee is too high"],
    "delivery": ["My card has not arrived", "The parcel is late", "The courier never came", "My parcel got lost"],
    "login": ["I forgot my password", "My account is locked", "I cannot sign in", "The password reset fails"],
}
GREETINGS = ["", "Hello. ", "Hi there. ", "Good morning. ", "Dear team, "]
REQUESTS = ["", " Please help.", " What can I do?", " Thank you.", " This is urgent."]

PARTS = ["pump", "valve", "gasket", "drive belt", "oil filter", "fuel line"]
SITES = ["Oslo", "Porto", "Lyon", "Cape Town", "New York"]
NOTES = [
    "The PART failed at the plant in SITE",
    "We replaced the PART in SITE",
    "The crew in SITE ordered a new PART",
    "In SITE the PART was cleaned and tested",
]


def tickets(chance: random.Random) -> list[tuple[str, str]]:
    rows = [
        (f"{greeting}{problem}.{request}", team)
        for team, problems in PROBLEMS.items()
        for greeting, problem, request in itertools.product(GREETINGS, problems, REQUESTS)
    ]
    chance.shuffle(rows)
    return rows


def tagged_note(chance: random.Random) -> list[tuple[str, str]]:
    """The words of a sentence, each with its tag."""
    entities = {"PART": chance.choice(PARTS), "SITE": chance.choice(SITES)}
    tagged = []
    for slot in [*chance.choice(NOTES).split(), "."]:
        for place, word in enumerate(entities.get(slot, slot).split()):
            tagged.append((word, f"{'I' if place else 'B'}-{slot}" if slot in entities else "O"))
    return tagged


def report(chance: random.Random) -> str:
    sentences = (" ".join(word for word, _ in tagged_note(chance)) for _ in range(12))
    return " ".join(sentences).replace(" .", ".")


def write(folder: Path) -> None:
    chance = random.Random(0)
    (folder / "documents").mkdir(parents=True)
    for number in range(40):
        (folder / "documents" / f"report-{number}.txt").write_text(f"{report(chance)}\n")
    with open(folder / "tickets.csv", "x", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *tickets(chance)])
    with open(folder / "tagged.conll", "x") as file:
        for _ in range(200):
            print(*(f"{word}\t{tag}" for word, tag in tagged_note(chance)), "", sep="\n", file=file)
    with open(folder / "articles.jsonl", "x") as file:
        for number in range(40):
            body = f"{report(chance)} Write to plant{number}@example.com for more."
            print(json.dumps({"status": "published" if number % 4 else "draft", "body": body}), file=file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=".", type=Path)
    folder = parser.parse_args().folder
    for name in ("documents", "tickets.csv", "tagged.conll", "articles.jsonl"):
        if (folder / name).exists():
            parser.error(f"{folder / name} exists. Give another folder.")
    write(folder)
