"""The `finetune` job."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import read_model_folder
from keras_bert.errors import InputError
from keras_bert.inference.predictor import Predictor
from keras_bert.layers.config import BertConfig
from keras_bert.models.lora import enable_lora
from keras_bert.models.packing_stack import PackingStack
from keras_bert.models.stack import EncoderStack
from keras_bert.models.weights import named_weights, weight_values
from keras_bert.readers import Columns
from keras_bert.readers.formats.memory import Data, as_source, files_among
from keras_bert.readers.inspection import report_overlap
from keras_bert.runtime.devices import Devices
from keras_bert.settings import Config, gather, validate
from keras_bert.storage import paths
from keras_bert.tasks.classes import TaskLike, task_class
from keras_bert.tasks.contract.optional import Generative, Smoothable, Thresholded, Untrained
from keras_bert.tasks.shared.confidence import Probabilistic, is_out_of_scope
from keras_bert.tasks.shared.head_start import HeadStart
from keras_bert.tasks.shared.out_of_scope import read_out_of_scope
from keras_bert.tasks.shared.sparse import Arrays
from keras_bert.tasks.stored import describe, with_borrowed_head
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer
from keras_bert.text.vocabulary import Vocabulary
from keras_bert.training.data.arrays import training_arrays
from keras_bert.training.data.batches import BucketedBatches, EpochBatches
from keras_bert.training.data.packed_batches import packed_if_cheaper
from keras_bert.training.data.reading import check_texts, read_train_and_dev
from keras_bert.training.data.sampling import few_shots
from keras_bert.training.engine.keras_parts import KerasParts, Optimizer
from keras_bert.training.engine.loop import DivergedError
from keras_bert.training.engine.trainer import Trainer
from keras_bert.training.jobs.calibration import Finished, on_cross_validation, on_development, on_unlabelled
from keras_bert.training.jobs.head_start import CrossValidation, HeadFitter
from keras_bert.training.jobs.planning import Plan, make_plan, task_for
from keras_bert.training.jobs.recipe import refuse_misplaced
from keras_bert.training.jobs.start import Model, new_model, stored_model
from keras_bert.training.jobs.task_run import epoch_batches, train_task, with_epochs
from keras_bert.training.run.folder import RunFolder
from keras_bert.training.run.output import RunOutput
from keras_bert.training.run.provenance import origins
from keras_bert.training.settings import FinetuneSettings

logger = logging.getLogger(__name__)


def new_weight_factors(network: keras.Model, start: Checkpoint, settings: FinetuneSettings) -> dict[str, float]:
    if not (settings.new_learning_rate and settings.learning_rate):
        return {}
    factor = settings.new_learning_rate / settings.learning_rate
    return {name: factor for name in named_weights(network) if name not in start.weights or name in start.untrained}


@dataclasses.dataclass(frozen=True)
class _Job(Plan):
    """A plan, and the devices that carry it out."""

    devices: Devices

    def run(self, folder: RunFolder, settings: FinetuneSettings) -> dict[str, Any]:
        if result := folder.finished_result():
            return result
        if settings.sweep_rates or settings.sweep_seeds:
            return self._sweep(folder, settings)
        return self._train(folder, settings)

    def _batches(
        self, arrays: Arrays, stack: EncoderStack, network: keras.Model, settings: FinetuneSettings
    ) -> EpochBatches:
        config, fields = self.start.config, self.task.token_fields
        if isinstance(stack, PackingStack):
            order = settings.model_dump(include={"batch_size", "epochs", "seed"})
            bucketed = BucketedBatches(arrays, fields, config.hidden_size, **order)
            always, parts = bool(settings.pack), self.devices.replicas * settings.accumulation_steps
            if packed := packed_if_cheaper(stack, network, arrays, bucketed, always=always, parts=parts, **order):
                return packed
        return epoch_batches(arrays, fields, config, settings, self.devices)

    def _train(self, folder: RunFolder, settings: FinetuneSettings) -> dict[str, Any]:
        start, devices = self.start, self.devices
        rows = few_shots(self.task, self.train, settings.shots, settings.seed) if settings.shots else self.train
        task, tokenizer = self.task.weighed(rows), Tokenizer(start.vocabulary)
        arrays, truncated = training_arrays(task, tokenizer, rows)
        settings = with_epochs(settings, arrays, settings.min_steps)
        kind = EncoderStack if settings.pack is False or isinstance(task, Generative) else PackingStack
        with devices.building(settings.seed):
            stack = kind(start.config, recompute=settings.recompute, frozen=task.frozen)
            network = task.build(stack)
            objective = task.objective
            if isinstance(task, Smoothable) and settings.label_smoothing:
                objective = task.smoothed(settings.label_smoothing)
        if not network.trainable_weights:
            raise InputError(f"{task.name} has no head, so a frozen encoder leaves nothing to train. Drop `frozen`.")
        if start.weights:
            start.restore(network)
        folder.begin(model=start.config, finetune=settings, task=self.task)

        predictor, checked = Predictor(task, tokenizer, network), None
        held_out = sum(not is_out_of_scope(row) for row in self.dev)
        counts = {"train_examples": len(rows), "dev_examples": held_out, "truncated": truncated}
        calibrate = bool(settings.calibrate and not held_out)
        fitter = HeadFitter(task, stack, network, tokenizer, rows, devices) if isinstance(task, HeadStart) else None
        if fitter and settings.fit_head == "only":
            return self._keep_head(predictor, rows, fitter.fit("only", calibrate), folder, settings, counts)
        batches = self._batches(arrays, stack, network, settings)  # While the stack is wired into this model alone.
        if fitter and settings.fit_head in ("first", "twice"):
            checked = fitter.fit(settings.fit_head, calibrate)
        if settings.calibrate and not (held_out or checked):
            logger.warning("Without held-out examples, the scores are not calibrated. Give --dev for that.")
        factors = new_weight_factors(network, start, settings)
        if settings.lora_rank:
            with devices.building(settings.seed + 1):
                enable_lora(network, start.weights.keys() - start.untrained, settings.lora_rank, settings.lora_alpha)
        trainer = Trainer(network, objective, devices, settings, batches.steps, factors, batches.known, self.parts)
        finish = self._finishing(predictor, rows, settings)

        def with_a_new_head() -> Finished:
            assert fitter
            fitter.fit_again(checked if settings.calibrate else None)
            return finish() if finish else Finished(task, {"dev": {}})

        return train_task(
            trainer,
            predictor,
            start,
            batches,
            dev=self.dev,
            patience=settings.patience,
            folder=folder,
            counts=counts,
            finish=with_a_new_head if settings.fit_head == "twice" else finish,
        )

    def _finishing(
        self, predictor: Predictor, rows: Sequence[Row], settings: FinetuneSettings
    ) -> Callable[[], Finished] | None:
        if not all(map(is_out_of_scope, self.dev)):
            if not isinstance(predictor.task, Probabilistic):  # Nothing changes after the best epoch was scored.
                return None
            return functools.partial(on_development, predictor, self.dev, settings)
        if settings.shots and isinstance(predictor.task, Thresholded):
            return functools.partial(on_unlabelled, predictor, rows, self.train)
        return None

    def _keep_head(
        self,
        predictor: Predictor,
        rows: Sequence[Row],
        checked: CrossValidation | None,
        folder: RunFolder,
        settings: FinetuneSettings,
        counts: dict[str, int],
    ) -> dict[str, Any]:
        """End a run whose head is fitted, and whose encoder stays as it is."""
        logger.info("Only the head is fitted. To fine-tune the encoder as well, give --set fit_head=first.")
        task, final = Finished(predictor.task, {})
        if counts["dev_examples"]:
            task, final = on_development(predictor, self.dev, settings)
        elif checked:
            task, final = on_cross_validation(predictor, checked, self.dev, settings)
        else:
            if finish := self._finishing(predictor, rows, settings):
                task, final = finish()
            if settings.calibrate:
                logger.warning("These examples are too few to calibrate the scores. Give --dev for that.")
        result: dict[str, Any] = {"output": folder.path, "task": task.name, **counts, "learning_rate": None}
        result |= {"seed": settings.seed, "steps": 0, "best_epoch": 0, "dev": {}, **final}
        model = Checkpoint(self.start.config, self.start.vocabulary, weight_values(predictor.model), describe(task))
        folder.finish(model, result)
        return result

    def _trial(self, sweep: RunFolder, settings: FinetuneSettings, rate: float | None, seed: int) -> dict[str, Any]:
        """The result of one run of a sweep. One that diverges has no `dev` scores."""
        chosen = {"learning_rate": rate, "seed": seed}
        trial = validate(FinetuneSettings, settings.model_dump() | chosen | {"sweep_rates": (), "sweep_seeds": ()})
        try:
            return self.run(sweep.trial(f"rate-{rate or 0:g}-seed-{seed}", self.identity(trial)), trial)
        except DivergedError:
            logger.warning("The loss is not finite at the rate %s with the seed %d. The sweep goes on.", rate, seed)
            return chosen | {"dev": None}

    def _sweep(self, folder: RunFolder, settings: FinetuneSettings) -> dict[str, Any]:
        folder.begin(model=self.start.config, finetune=settings, task=self.task)
        rates, seeds = settings.sweep_rates or [settings.learning_rate], settings.sweep_seeds or [settings.seed]
        results = [self._trial(folder, settings, rate, seed) for rate, seed in itertools.product(rates, seeds)]
        if not (finished := [result for result in results if result["dev"] is not None]):
            raise InputError("the loss is not finite in any trial. Give lower --sweep-rates.", path=folder.path)
        best = max(finished, key=lambda result: self.task.merit(result["dev"]))
        trials = [{key: result[key] for key in ("learning_rate", "seed", "dev")} for result in results]
        result = best | {"output": folder.path, "sweep": trials}
        self.devices.mean(0)  # The trials may move, so every worker must have read them.
        if self.devices.is_chief:
            folder.finish(read_model_folder(best["output"]), result)
        return result


def _check_start(task: type[Task], model: Model | None, vocab: paths.PathLike | None, config: Config) -> None:
    if issubclass(task, Untrained):
        raise InputError(f"{task.name} needs no training. Give --task {task.name} to predict, evaluate or export.")
    if issubclass(task, Generative) and model is None and vocab is None:
        if config is None:
            raise InputError("give --model to start from BERT, or --config transformer-small to train from scratch.")
    elif (model is None) == (vocab is None) and not isinstance(model, keras.Model):
        raise InputError(
            "give either --model, such as google-bert/bert-base-uncased, or --vocab to train from new weights."
        )


def _start(
    task: type[Task],
    model: Model | None,
    vocab: paths.PathLike | None,
    config: Config,
    values: Mapping[str, Any],
    rows: Sequence[Row],
) -> Checkpoint:
    if model is not None:
        return stored_model(model, values, vocab)
    if vocab is not None:
        return new_model(Vocabulary.load(vocab), values)
    from keras_bert.training.jobs.pair_vocabulary import learn_from_pairs  # Only this start needs Beam.

    assert issubclass(task, Generative)
    return new_model(learn_from_pairs(task.vocabulary_texts(rows), config), values)


def finetune(
    task: TaskLike,
    train: Data,
    output: paths.PathLike,
    *,
    model: Model | None = None,
    dev: Data | None = None,
    out_of_scope: Data | None = None,
    vocab: paths.PathLike | None = None,
    columns: Columns | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    optimizer: Optimizer = None,
    config: Config = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model for a task, or continue the same call's run from its last checkpoint.

    Args:
        task: Such as `classify`, or a subclass of `Task`.
        train: The labelled file, a folder of splits, or data in memory, such as a DataFrame.
        output: Becomes a model folder, with the weights of the best epoch.
        model: The model to start from: a stored one, or a `BertEncoder` or `BertPretrainer` in memory.
        dev: The labelled data that chooses the epoch. By default, a part of `train` is held out for that.
        out_of_scope: Texts that no class fits. They choose the score below which the model abstains.
        vocab: In place of `model`: start from new weights, with this vocabulary. Given neither, `generate` learns
            one from its examples, as the `vocab` section of `config` says.
        columns: Which columns of a table to read. By default they are inferred.
        callbacks: Keras callbacks. They see each epoch's `val_loss`, and each dev score as `val_` and its name.
        optimizer: A built-in one's name, a Keras optimiser, or a function that makes one.
        config: The name of a shipped config, or a YAML file.
        overwrite: Replace another run that `output` holds, or this one if it has finished, once the new is whole.
        **settings: Keys of the `finetune`, `task` and `model` sections, which win over `config`; and the
            reading settings, such as `encoding`.

    Returns:
        Counts of examples, the best epoch and its `dev` scores. Those chose the epoch: report scores from other data.

    Example:
        >>> reviews = {"text": ["a good film", "a bad book", "a great book", "an awful film"], "label": [1, 0, 1, 0]}
        >>> keras_bert.finetune("classify", reviews, "classifier", model="encoder")["train_examples"]
        4
    """
    cls = task_class(task)
    _check_start(cls, model, vocab, config)
    train = as_source(train, "train")
    dev = None if dev is None else as_source(dev, "dev")
    out_of_scope = None if out_of_scope is None else as_source(out_of_scope, "out_of_scope")
    columns, parts = (columns or Columns()).taking(settings), KerasParts.taking(settings, optimizer, callbacks)
    values = gather(config, settings, model=BertConfig, finetune=FinetuneSettings, task=cls)
    job = validate(FinetuneSettings, values["finetune"])
    refuse_misplaced(cls, job)
    devices = Devices.open(job, job.batch_size)
    job, inputs = parts.settle(job), files_among([train, dev, out_of_scope, model])

    with RunOutput(output, overwrite, inputs, chief=devices.is_chief, mean=devices.mean) as claimed:
        examples, dev_examples = read_train_and_dev(cls, train, dev, columns, shots=bool(job.shots))
        start = with_borrowed_head(_start(cls, model, vocab, config, values["model"], examples.rows), cls)
        chosen = task_for(cls, examples, start, values["task"] | {"columns": examples.layout})
        check_texts(chosen, Tokenizer(start.vocabulary), examples)
        shared = report_overlap(examples.rows, dev_examples.rows) if dev_examples else 0
        if chosen.objective.compares_rows and job.batch_size < 2:
            raise InputError(f"{cls.name} learns by comparing the examples of a batch. Raise batch_size above 1.")
        rows = [*chosen.for_training(examples).rows, *read_out_of_scope(chosen, out_of_scope, columns)]
        dev_rows = None if dev_examples is None else chosen.for_training(dev_examples).rows
        given = values["finetune"] | values["task"]
        plan = make_plan(chosen, start, rows, dev_rows, job, given, output, overwrite, parts, devices.replicas)
        named = origins(start, train=[train], dev=[dev_examples.path if dev_examples else None, out_of_scope])
        del examples, dev_examples, rows, dev_rows  # The plan has them in far less memory.
        ready = _Job(**vars(plan), devices=devices)
        result = ready.run(claimed.folder(ready.identity(plan.settings), named), plan.settings)
        return result | {"dev_in_train": shared} if shared else result
