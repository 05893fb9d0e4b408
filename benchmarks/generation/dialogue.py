"""T5, fine-tuned on DailyDialog: replies drawn at random, and perplexity with the true and with shuffled histories.

    python benchmarks/generation/dialogue.py $KERAS_BERT_DATA/dialogue/dailydialog build/dialogue

Held-out conversations that also occur in the training set are dropped, and the first 40 others of each part count.
`--limit` cuts each part to its first conversations.
"""

import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np
from command_line import start

import keras_bert
from keras_bert.readers import read_generation

SHUFFLES, SHOWN, HELD_OUT = 3, 10, 40
SETTINGS = {"prefix": "reply:", "max_turns": 4, "max_seq_length": 128, "max_target_length": 48, "block_ngrams": 3}
SETTINGS |= {"batch_size": 16}
Conversation = tuple[str, ...]


def read(path: Path) -> list[Conversation]:
    with gzip.open(path, "rb") as lines:
        return [tuple(json.loads(line)["turns"]) for line in lines]


def write_parts(data: Path, output: Path, limit: int | None) -> list[Path]:
    train = read(data / "train.jsonl.gz")
    seen = set(train)
    dev, test = ([one for one in read(data / f"{name}.jsonl.gz") if one not in seen] for name in ("validation", "test"))
    parts = {"train.jsonl": train, "dev.jsonl": dev[:HELD_OUT], "test.jsonl": test[:HELD_OUT]}
    for name, conversations in parts.items():
        (output / name).write_text("".join(f"{json.dumps({'turns': one})}\n" for one in conversations[:limit]))
    return [output / name for name in parts]


def perplexities(predictor: keras_bert.Predictor, rows: list[dict[str, Any]]) -> dict[str, Any]:
    def perplexity(order: np.ndarray) -> float:
        mixed = [row | {"turns": rows[other]["turns"]} for row, other in zip(rows, order, strict=True)]
        return round(float(np.exp(np.concatenate(predictor.task.losses(predictor, mixed)).mean())), 1)

    shuffled = [perplexity(np.random.default_rng(seed).permutation(len(rows))) for seed in range(SHUFFLES)]
    return {"replies": len(rows), "true_history": perplexity(np.arange(len(rows))), "shuffled": shuffled}


def main() -> None:
    arguments = start(__doc__, model="google/flan-t5-base", epochs=1)
    train, dev, test = write_parts(arguments.data, arguments.output, arguments.limit)
    model, settings = arguments.output / "model", SETTINGS | {"epochs": arguments.epochs}
    print(json.dumps(keras_bert.finetune("generate", train, model, model=arguments.model, dev=dev, **settings)))

    predictor, rows = keras_bert.load(model), list(read_generation(test).rows)
    print(json.dumps(perplexities(predictor, rows)))
    shown = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[:SHOWN]]
    for row, answer in zip(shown, predictor.predict(shown), strict=True):
        history = row["turns"][-predictor.task.max_turns :]
        print(json.dumps({"history": history, "reference": row["targets"][0], "reply": answer["text"]}))


if __name__ == "__main__":
    main()
