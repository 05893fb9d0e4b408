"""The `finetune` job."""

import dataclasses
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import read_model_folder
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.models.stack import EncoderStack
from keras_bert.models.weights import named_weights
from keras_bert.readers import Columns, Examples
from keras_bert.settings import Config, gather, validate
from keras_bert.storage import paths
from keras_bert.tasks.catalogue import task_class
from keras_bert.tasks.loading import describe, make_task
from keras_bert.tasks.predictor import Predictor
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer
from keras_bert.text.vocabulary import Vocabulary
from keras_bert.training.batches import BucketedBatches, cost_of_a_shape, training_arrays
from keras_bert.training.devices import Devices
from keras_bert.training.run_folder import RunFolder
from keras_bert.training.sampling import few_shots, hold_out
from keras_bert.training.settings import FinetuneSettings
from keras_bert.training.start import model_identity, new_model, stored_model
from keras_bert.training.task_run import train_task
from keras_bert.training.trainer import Trainer

logger = logging.getLogger(__name__)

_RATE_BY_WIDTH = {128: 3e-4, 256: 2e-4, 512: 1e-4, 768: 3e-5}
_EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 3, 30, 500


def default_rate(config: BertConfig, frozen: bool) -> float:
    if frozen:
        return 2e-3
    return next((rate for width, rate in _RATE_BY_WIDTH.items() if config.hidden_size <= width), 2e-5)


def default_epochs(examples: int, batch_size: int) -> int:
    """The paper's 3, and more where those would be too few steps for training to settle."""
    return min(max(_EPOCHS, round(_FEWEST_STEPS / -(-examples // batch_size))), _MOST_EPOCHS)


def rows_checksum(rows: Sequence[Row]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(json.dumps(row, sort_keys=True).encode())
    return f"{len(rows)} with checksum {digest.hexdigest()[:12]}"


def without_foreign_head(start: Checkpoint, task: Task) -> Checkpoint:
    """A trained head is a good start only for the same task with the same labels."""
    stored, wanted = start.task or {}, describe(task)
    same = all(json.dumps(stored.get(key)) == json.dumps(wanted.get(key)) for key in ("name", "labels"))
    if same and stored.get("frozen", False) == task.frozen:
        return start
    weights = {name: value for name, value in start.weights.items() if not name.startswith("head")}
    if len(weights) < len(start.weights):
        logger.info("The head of %s serves another task or other labels, and is replaced.", start.source)
    return dataclasses.replace(start, weights=weights)


def new_weight_factors(network: keras.Model, start: Checkpoint, settings: FinetuneSettings) -> dict[str, float]:
    if not (settings.new_learning_rate and settings.learning_rate):
        return {}
    factor = settings.new_learning_rate / settings.learning_rate
    return {name: factor for name in named_weights(network) if name not in start.weights}


@dataclasses.dataclass(frozen=True)
class _Job:
    """A fine-tuning job with everything read and checked."""

    task: Task
    start: Checkpoint
    train: Sequence[Row]
    dev: Sequence[Row]
    devices: Devices

    def run(self, output: paths.PathLike, settings: FinetuneSettings, overwrite: bool) -> dict[str, Any]:
        identity = {
            "the job": "finetune",
            "the training examples": rows_checksum(self.train),
            "the development examples": rows_checksum(self.dev),
            **describe(self.task),
            **model_identity(self.start),
            **settings.decisive(),
        }
        folder = RunFolder(output, identity, chief=self.devices.is_chief, overwrite=overwrite)
        if result := folder.finished_result():
            return result
        if settings.sweep_rates or settings.sweep_seeds:
            return self._sweep(folder, settings, overwrite)
        return self._train(folder, settings)

    def _train(self, folder: RunFolder, settings: FinetuneSettings) -> dict[str, Any]:
        start, devices = self.start, self.devices
        rows = few_shots(self.task, self.train, settings.shots, settings.seed) if settings.shots else self.train
        task, tokenizer = self.task.weighed(rows), Tokenizer(start.vocabulary)
        arrays, truncated = training_arrays(task, tokenizer, rows)
        epochs = settings.epochs or default_epochs(len(arrays["input_ids"]), settings.batch_size)
        settings = settings.model_copy(update={"epochs": epochs})
        batches = BucketedBatches(
            arrays,
            task.token_fields,
            batch_size=settings.batch_size,
            epochs=epochs,
            seed=settings.seed,
            one_shape=devices.name == "tpu",
            shape_cost=cost_of_a_shape(start.config.hidden_size),
        )
        with devices.building(settings.seed):
            network = task.build(EncoderStack(start.config, recompute=settings.recompute, frozen=task.frozen))
        if not network.trainable_weights:
            raise InputError(f"{task.name} has no head, so a frozen encoder leaves nothing to train. Drop `frozen`.")
        if start.weights:
            start.restore(network)
        folder.begin(model=start.config, finetune=settings, task=self.task)

        factors = new_weight_factors(network, start, settings)
        trainer = Trainer(network, task.objective, devices, settings, epochs * batches.steps_per_epoch, factors)
        predictor = Predictor(task, tokenizer, network)
        counts = {"train_examples": len(rows), "dev_examples": len(self.dev), "truncated": truncated}
        return train_task(
            trainer, predictor, start, batches, dev=self.dev, patience=settings.patience, folder=folder, counts=counts
        )

    def _sweep(self, folder: RunFolder, settings: FinetuneSettings, overwrite: bool) -> dict[str, Any]:
        folder.begin(model=self.start.config, finetune=settings, task=self.task)
        results: list[dict[str, Any]] = []
        rates, seeds = settings.sweep_rates or [settings.learning_rate], settings.sweep_seeds or [settings.seed]
        for rate, seed in itertools.product(rates, seeds):
            trial = {"learning_rate": rate, "seed": seed, "sweep_rates": (), "sweep_seeds": ()}
            output = paths.join(folder.path, "sweep", f"rate-{rate:g}-seed-{seed}")
            result = self.run(output, validate(FinetuneSettings, settings.model_dump() | trial), overwrite)
            results.append(result | {"output": output})  # A finished trial may have moved with its sweep.
        best = max(results, key=lambda result: self.task.merit(result["dev"]))
        trials = [{key: result[key] for key in ("learning_rate", "seed", "dev")} for result in results]
        result = best | {"output": folder.path, "sweep": trials}
        if self.devices.is_chief:
            folder.finish(read_model_folder(best["output"]), result)
        return result


def _check_start(task: str, model: paths.PathLike | None, vocab: paths.PathLike | None, config: Config) -> None:
    if task == "generate" and model is None and vocab is None:
        if config is None:
            raise InputError("give --model to start from BERT, or --config transformer-small to train from scratch.")
    elif (model is None) == (vocab is None):
        raise InputError(
            "give either --model, such as google-bert/bert-base-uncased, or --vocab to train from new weights."
        )


def _start(
    model: paths.PathLike | None,
    vocab: paths.PathLike | None,
    config: Config,
    values: Mapping[str, Any],
    output: paths.PathLike,
    rows: Sequence[Row],
) -> Checkpoint:
    if model is not None:
        return stored_model(model, values, output)
    if vocab is not None:
        return new_model(Vocabulary.load(vocab), values)
    from keras_bert.training.pair_vocabulary import learn_from_pairs  # Only this start needs Beam.

    return new_model(learn_from_pairs(rows, config), values)


def finetune(
    task: str,
    train: paths.PathLike,
    output: paths.PathLike,
    *,
    model: paths.PathLike | None = None,
    dev: paths.PathLike | None = None,
    vocab: paths.PathLike | None = None,
    columns: Columns | None = None,
    config: Config = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model for a task, or continue the same call's run from its last checkpoint.

    Args:
        task: Such as `classify`.
        train: The labelled file.
        output: Becomes a model folder, with the weights of the best epoch.
        model: The model to start from.
        dev: The labelled file that chooses the epoch. By default, a part of `train` is held out for that.
        vocab: In place of `model`: start from new weights, with this vocabulary. Given neither, `generate` learns
            one from its examples, as the `vocab` section of `config` says.
        columns: Which columns of a table to read. By default they are inferred.
        config: The name of a shipped config, or a YAML file.
        overwrite: Discard a run that `output` holds.
        **settings: Keys of the `finetune`, `task` and `model` sections, which win over `config`.

    Returns:
        Counts of examples, the best epoch and its `dev` scores. Those chose the epoch: report scores from other data.
    """
    cls = task_class(task)
    _check_start(task, model, vocab, config)
    values = gather(config, settings, model=BertConfig, finetune=FinetuneSettings, task=cls)
    job = validate(FinetuneSettings, values["finetune"])
    devices = Devices.open(job)

    def read(path: paths.PathLike) -> Examples:
        return cls.read(os.fspath(path), columns or Columns())

    examples, dev_examples = read(train), read(dev) if dev is not None else None
    start = _start(model, vocab, config, values["model"], output, examples.rows)
    options = cls.infer(examples)
    if start.task and start.task["name"] == cls.name:
        options |= cls.inherit(start.task, options)
    chosen = make_task(cls, options | values["task"], start.config.max_positions)
    rows = chosen.conform(examples).rows
    if dev_examples is not None:
        train_rows, dev_rows = list[Row](rows), list[Row](chosen.conform(dev_examples).rows)
    else:
        train_rows, dev_rows = hold_out(chosen, rows, job.dev_share)
        held_out = f"Holding out {len(dev_rows):,} of {len(rows):,} examples to choose the best epoch."
        logger.info(held_out if dev_rows else "No examples are held out, so the last epoch is kept.")
    if not dev_rows and (job.patience or job.sweep_rates or job.sweep_seeds):
        raise InputError("sweeps and early stopping need development examples. Give --dev, or a larger dev_share.")
    job = job.model_copy(update={"learning_rate": job.learning_rate or default_rate(start.config, chosen.frozen)})
    start = chosen.starting_point(without_foreign_head(start, chosen))
    return _Job(chosen, start, train_rows, dev_rows, devices).run(output, job, overwrite)
