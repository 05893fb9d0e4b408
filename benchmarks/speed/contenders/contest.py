"""What every contender shares: its job, its reports, and the batches that suit a peer. It needs numpy alone."""

import concurrent.futures
import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

Job = SimpleNamespace
Arrays = dict[str, np.ndarray]

TOKEN_INPUTS = ("input_ids", "input_mask", "segment_ids")
BATCH_SIZE = 32
"""Of fine-tuning."""
LONGEST_TEXT = 256
CORES = len(os.sched_getaffinity(0))


def uses_bfloat16() -> bool:
    """Unless the row forbids it. Without these instructions bfloat16 is slower than float32 in every contender."""
    has_it = not {"avx512_bf16", "amx_bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())
    return has_it and not json.loads(sys.argv[-1]).get("float32")


def has_vnni() -> bool:
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def report(kind: str, **values: Any) -> None:
    with open(os.environ["EVENTS"], "a") as events:
        events.write(json.dumps({"kind": kind, "at": time.monotonic(), **values}) + "\n")


def warm(*packages: str) -> None:
    """Everything is loaded and compiled. Steps from here on are timed."""
    report("warm", version=", ".join(f"{name} {version(name)}" for name in packages))


def repeat_predictions(job: Job, predict: Callable[[list[str]], Any], *packages: str) -> NoReturn:
    """`predict` gives a vector for each text, in order. Those of the warm-up are kept, to be scored."""
    np.save(f"{os.environ['EVENTS']}.npy", np.asarray(predict(job.texts), np.float32))
    warm(*packages)
    while True:
        predict(job.texts)
        report("step", tokens=sum(job.lengths))


def fast_tokenizer(job: Job) -> Callable[[list[str]], list[list[int]]]:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{job.path}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST_TEXT)
    return lambda texts: [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def embedder(
    job: Job, tokenize: Callable[[list[str]], Any], encode: Callable[[np.ndarray], np.ndarray], streams: int = 1
) -> Callable[[list[str]], np.ndarray]:
    """From texts to vectors, through `encode` from padded ids to hidden states. `streams` batches run at once."""
    pool = concurrent.futures.ThreadPoolExecutor(streams)

    def pooled(batch: np.ndarray) -> np.ndarray:
        hidden, mask = encode(batch), (batch > 0)[:, None].astype(np.float32)
        # A runtime may write its next batch into the same array.
        return hidden[:, 0].copy() if job.pooling == "cls" else (mask @ hidden)[:, 0] / mask.sum(2)

    def embed(texts: list[str]) -> np.ndarray:
        ids = tokenize(texts)
        groups = grouped(list(map(len, ids)), job.batch_size, shuffle=False)[::-1]
        vectors = (pool.map if streams > 1 else map)(pooled, (padded([ids[row] for row in rows]) for rows in groups))
        return np.concatenate(list(vectors))[np.argsort(np.concatenate(groups))]

    return embed


def repeat_requests(job: Job, predict: Callable[[list[str]], Any], *packages: str) -> None:
    for text in job.texts[:20]:
        predict([text])
    warm(*packages)
    for text, length in itertools.cycle(zip(job.texts, job.lengths, strict=True)):
        predict([text])
        report("step", tokens=length)


def grouped(lengths: Sequence[int], size: int, shuffle: bool = True) -> list[np.ndarray]:
    """Batches of examples of nearly one length."""
    random = np.random.default_rng(0)
    order = random.permutation(len(lengths))
    batches = np.split(order[np.argsort(np.take(lengths, order), kind="stable")], range(size, len(order), size))
    return [batches[index] for index in random.permutation(len(batches))] if shuffle else batches


def padded(rows: Sequence[Sequence[int]], width: int = 0) -> np.ndarray:
    result = np.zeros((len(rows), width or max(map(len, rows))), np.int64)
    for target, row in zip(result, rows, strict=True):
        target[: len(row)] = row
    return result


def record_batches(job: Job, multiple: int) -> Iterator[tuple[Arrays, bool]]:
    """Endless length-grouped batches from memory, cut to a multiple of tokens, and whether the warm-up ends there.

    The warm-up has the widest batch, the narrowest, and with `multiple` over 8 one of each width.
    """
    records, batches = dict(np.load(job.arrays)), []
    lengths = records["input_mask"].sum(axis=1)
    for rows in grouped(lengths, job.batch_size):
        width = -(-lengths[rows].max() // multiple) * multiple
        masks = -(-records["masked_lm_ids"].shape[1] * width // job.length)
        cuts = {name: width if name in TOKEN_INPUTS else masks for name in records}
        batches.append({name: values[rows, : cuts[name]] for name, values in records.items()})
    by_width = [batch for _, batch in sorted({one["input_ids"].shape[1]: one for one in batches}.items())][::-1]
    for batch in by_width if multiple > 8 else (by_width[0], by_width[-1]):
        yield batch, False
    yield by_width[0], True
    # Any eight successive batches span the lengths, so that a short timing meets a fair sample of them.
    strata = np.array_split(np.argsort([batch["input_mask"].sum() for batch in batches]), 8)
    random = np.random.default_rng(0)
    for stratum in itertools.cycle([0, 7, 3, 4, 1, 6, 2, 5]):
        yield batches[random.choice(strata[stratum])], False


def main(works: Mapping[str, Any]) -> None:
    work, job, options = sys.argv[1:]
    works[work](
        Job(
            **json.loads(Path(job).read_text()),
            **{"compile": False, "pack": False, "int8": False} | json.loads(options),
        )
    )
