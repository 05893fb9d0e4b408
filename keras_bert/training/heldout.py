"""Scoring a pre-training model on records."""

import numpy as np

from keras_bert.layers.config import BertConfig
from keras_bert.records.folder import Records
from keras_bert.records.reader import evaluation_batches
from keras_bert.records.rows import Masking
from keras_bert.records.schema import Split
from keras_bert.text.vocabulary import Vocabulary
from keras_bert.training.board import Board
from keras_bert.training.settings import PretrainSettings
from keras_bert.training.trainer import Evaluator, Logs

_SAMPLES = 4


def evaluation_masking(config: BertConfig) -> Masking:
    return "left_to_right" if config.causal else "auto"


def score_records(
    evaluator: Evaluator, records: Records, split: Split, batch_size: int, limit: int | None, **options: object
) -> Logs:
    """Each of the first `limit` records counts once, whatever the number of workers."""
    masking = evaluation_masking(evaluator.network.config)

    def share(worker: tuple[int, int]) -> object:
        return evaluation_batches(records, split, batch_size=batch_size, worker=worker, limit=limit, masking=masking)[0]

    steps = -(-min(records.count(split), limit or records.count(split)) // batch_size)
    data = evaluator.devices.distribute(share, batch_size)
    return dict(evaluator.evaluate(data, steps=steps, return_dict=True, verbose=0, **options))


def _show(vocabulary: Vocabulary, row: dict[str, np.ndarray], guesses: np.ndarray) -> str:
    tokens = [vocabulary.tokens[index] for index in row["input_ids"][row["input_mask"] > 0]]
    for slot in np.flatnonzero(row["masked_lm_weights"]):
        truth, guess = vocabulary.tokens[row["masked_lm_ids"][slot]], vocabulary.tokens[guesses[slot]]
        tokens[row["masked_lm_positions"][slot]] += f"(is {truth}, guessed {guess})"
    return " ".join(tokens)


class HeldOutRecords:
    """Validation during pre-training, on the held-out records of whichever phase is running."""

    def __init__(self, evaluator: Evaluator, phases: dict[int, Records], settings: PretrainSettings) -> None:
        self.every = settings.evaluate_every
        self.memory: dict[str, np.ndarray] = {}
        self.latest: Logs = {}
        self._evaluator, self._phases, self._settings = evaluator, phases, settings

    def score(self, step: int, board: Board) -> Logs:
        settings = self._settings
        records = next(records for end, records in self._phases.items() if step <= end)
        self.latest = {}
        if records.count("heldout"):
            # Micro-batches are what is known to fit in memory.
            batch_size = settings.batch_size // settings.accumulation_steps
            self.latest = score_records(self._evaluator, records, "heldout", batch_size, settings.evaluation_records)
        if board.active:
            board.text("validation", "masked_predictions", self._samples(records), step)
            table = self._evaluator.network.get_layer("token_embedding").table
            board.embeddings(table.numpy(), records.vocabulary)
        return self.latest

    def wants_to_stop(self) -> bool:
        return False

    def _samples(self, records: Records) -> str:
        network, vocabulary = self._evaluator.network, records.vocabulary
        split: Split = "heldout" if records.count("heldout") else "train"
        masking = evaluation_masking(network.config)
        dataset, _ = evaluation_batches(records, split, batch_size=_SAMPLES, limit=_SAMPLES, masking=masking)
        batch = next(dataset.as_numpy_iterator())
        logits = network({name: batch[name] for name in network.input})["masked_lm_logits"].numpy()
        guesses = logits[..., : vocabulary.size].argmax(-1)
        rows = [{name: values[index] for name, values in batch.items()} for index in range(_SAMPLES)]
        return "\n\n".join(_show(vocabulary, row, guessed) for row, guessed in zip(rows, guesses, strict=True))
