"""The `distill` job: a student learns from a teacher's logits and hidden states, and from whatever labels there are."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.readers import Columns, read_inputs
from keras_bert.settings import Config, gather, validate
from keras_bert.storage import paths
from keras_bert.tasks.catalogue import task_class
from keras_bert.tasks.loading import describe, make_task, stored_task
from keras_bert.tasks.predictor import Predictor
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer
from keras_bert.training.batches import BucketedBatches, cost_of_a_shape, training_arrays
from keras_bert.training.devices import Devices
from keras_bert.training.distill_lessons import LESSONS, objective
from keras_bert.training.distill_models import with_states
from keras_bert.training.distill_settings import DistillSettings
from keras_bert.training.distill_teacher import Teacher, joined, standardise
from keras_bert.training.finetune import default_epochs, default_rate, rows_checksum, without_foreign_head
from keras_bert.training.run_folder import RunFolder
from keras_bert.training.sampling import hold_out
from keras_bert.training.start import model_identity, new_model, stored_model
from keras_bert.training.task_run import train_task
from keras_bert.training.trainer import Trainer

logger = logging.getLogger(__name__)

_OWN_CACHE = "teacher-outputs"


@dataclasses.dataclass(frozen=True)
class _Job:
    """A distillation with everything read and checked. `task` is the student's."""

    task: Task
    teacher: Checkpoint
    start: Checkpoint
    labelled: Sequence[Row]
    unlabelled: Sequence[Row]
    dev: Sequence[Row]
    settings: DistillSettings
    devices: Devices

    def run(self, output: paths.PathLike, cache: paths.PathLike | None, overwrite: bool) -> dict[str, Any]:
        task, start, settings, devices = self.task, self.start, self.settings, self.devices
        teacher = Teacher(self.teacher, stored_task(self.teacher, None, {}), settings.hidden_layers)
        identity = {
            "the job": "distill",
            "the teacher": teacher.name,
            "the training examples": rows_checksum(self.labelled),
            "the unlabelled examples": rows_checksum(self.unlabelled),
            "the development examples": rows_checksum(self.dev),
            **describe(task),
            **model_identity(start),
            **settings.decisive(),
        }
        folder = RunFolder(output, identity, chief=devices.is_chief, overwrite=overwrite)
        if result := folder.finished_result():
            return result
        with devices.building(settings.seed):
            width = self.teacher.config.hidden_size
            network, trained = with_states(
                task, start.config, settings.hidden_layers, width, recompute=settings.recompute
            )
        if start.weights:
            start.restore(network)
        tokenizer = Tokenizer(start.vocabulary)
        arrays, truncated = self._arrays(tokenizer)
        epochs = settings.epochs or default_epochs(len(arrays["input_ids"]), settings.batch_size)
        settings = settings.model_copy(update={"epochs": epochs})
        folder.begin(model=start.config, distill=settings, task=task)

        own_cache = paths.join(folder.path, _OWN_CACHE)
        batches = self._batches(arrays, teacher, own_cache if cache is None else cache, epochs)
        computed = teacher.computed
        del teacher  # Training may need its memory.
        trainer = Trainer(trained, objective(task, settings), devices, settings, epochs * batches.steps_per_epoch)
        predictor = Predictor(task, tokenizer, network)
        counts = {
            "train_examples": len(self.labelled),
            "unlabelled_examples": len(self.unlabelled),
            "dev_examples": len(self.dev),
            "truncated": truncated,
            "teacher_computed": computed,
            "parameters": network.count_params(),
        }
        result = train_task(
            trainer, predictor, start, batches, dev=self.dev, patience=settings.patience, folder=folder, counts=counts
        )
        if cache is None and devices.is_chief:
            paths.remove(own_cache)
        return result

    def _arrays(self, tokenizer: Tokenizer) -> tuple[dict[str, np.ndarray], int]:
        """The task's arrays, in which the labels of unlabelled rows weigh 0, and how many rows were truncated."""
        placeholder = LESSONS[self.task.name].placeholder
        filled = [{**row, **placeholder(self.task, row)} for row in self.unlabelled]
        made = [training_arrays(self.task, tokenizer, rows) for rows in (self.labelled, filled) if rows]
        parts, counts = zip(*made, strict=True)
        if filled:
            parts[-1]["weights"][...] = 0
        return {name: joined([part[name] for part in parts]) for name in parts[0]}, sum(counts)

    def _batches(
        self, arrays: dict[str, np.ndarray], teacher: Teacher, cache: paths.PathLike, epochs: int
    ) -> BucketedBatches:
        lesson, vocabulary = LESSONS[self.task.name], self.start.vocabulary
        same = self.teacher.vocabulary == vocabulary
        outputs = teacher.outputs(arrays if same else self._arrays(Tokenizer(self.teacher.vocabulary))[0], cache)
        sequences = arrays["input_mask"].max(axis=-1) > 0
        lessons = {
            "teacher_logits": outputs["logits"].swapaxes(1, 2) if lesson.by_token else outputs["logits"],
            "taught": lesson.taught(arrays, vocabulary).astype(np.float32),
            "sequences": sequences.astype(np.float32),
        }
        if "states" in outputs:
            standardise(outputs["states"], sequences)
            lessons["teacher_states"] = outputs["states"]
        token_fields = [*self.task.token_fields, *["teacher_logits"] * lesson.by_token]
        return BucketedBatches(
            arrays | lessons,
            [*token_fields, "taught"] if "weights" in token_fields else token_fields,
            batch_size=self.settings.batch_size,
            epochs=epochs,
            seed=self.settings.seed,
            one_shape=self.devices.name == "tpu",
            shape_cost=cost_of_a_shape(self.start.config.hidden_size),
        )


def _student(
    model: paths.PathLike | None, teacher: Checkpoint, values: Mapping[str, Any], output: paths.PathLike
) -> Checkpoint:
    if model is not None:
        return stored_model(model, values, output)
    if not values:
        raise InputError("give the student: --model, or a size such as --config tiny to train it from new weights.")
    return new_model(teacher.vocabulary, values)


def _student_task(teacher: Checkpoint, start: Checkpoint, options: Mapping[str, Any]) -> Task:
    """The teacher's task, since the student learns the very same outputs."""
    taught, positions = stored_task(teacher, None, {}), min(teacher.config.max_positions, start.config.max_positions)
    inherited = taught.model_dump(exclude={"frozen", "class_weights", "label_weights"})
    inherited["max_seq_length"] = min(taught.max_seq_length, positions)
    task = make_task(type(taught), inherited | dict(options), positions)
    for key in ("labels", "offset", "scale"):
        if getattr(task, key, None) != getattr(taught, key, None):
            raise InputError(f"a student takes its {key} from the teacher. Drop that setting.")
    if task.frozen:
        raise InputError("a frozen student cannot learn the teacher's hidden states. Drop `frozen`.")
    if LESSONS[task.name].same_tokens and start.vocabulary != teacher.vocabulary:
        raise InputError(
            f"{task.name} is taught token by token, and this student's vocabulary is not the teacher's. "
            "Choose a student with that vocabulary, or leave out --model and give a size such as --config tiny.",
            path=start.source,
        )
    return task


def _read_unlabelled(task: Task, files: Sequence[paths.PathLike], dev: Sequence[Row]) -> list[Row]:
    """Rows that are also development examples go: the teacher would tell the student their answers."""

    def content(row: Row) -> str:
        """Without white space, so that a text and the list of its words are the same."""
        fields = (row.get(name) or "" for name in (*task.inputs, *task.optional_inputs))
        return "".join("".join(map("".join, fields)).split())

    rows = list(read_inputs(files, task.inputs, task.optional_inputs))
    filled = [row for row in rows if content(row)]
    held_out = set(map(content, dev))
    kept: list[Row] = [row for row in filled if content(row) not in held_out]
    if len(kept) < len(rows):
        message = "Left out %d empty unlabelled row(s), and %d that are among the development examples."
        logger.warning(message, len(rows) - len(filled), len(filled) - len(kept))
    if not kept:
        raise InputError("no unlabelled text is left to learn from. Check the file.", path=files[0])
    return kept


def distill(
    teacher: paths.PathLike,
    train: paths.PathLike | None,
    output: paths.PathLike,
    *,
    model: paths.PathLike | None = None,
    unlabelled: paths.PathLike | Sequence[paths.PathLike] = (),
    dev: paths.PathLike | None = None,
    teacher_cache: paths.PathLike | None = None,
    columns: Columns | None = None,
    config: Config = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a student to do a teacher's task, or continue the same call's run from where it stopped.

    Args:
        teacher: A fine-tuned model. The student gets its task and labels.
        train: The labelled file, or None to learn from `unlabelled` alone.
        output: Becomes a model folder, with the weights of the best epoch.
        model: The student to start from. Without it, `config` gives the size of a new one.
        unlabelled: Files, folders or globs of inputs, as `predict` reads them.
        dev: The labelled file that chooses the epoch. By default, a part of `train` is held out for that.
        teacher_cache: A folder that keeps the teacher's outputs for other runs.
        columns: Which columns of the labelled files to read. By default they are inferred.
        config: The name of a shipped config, or a YAML file.
        overwrite: Discard a run that `output` holds.
        **settings: Keys of the `distill`, `task` and `model` sections, which win over `config`.

    Returns:
        Counts of examples, the best epoch and its `dev` scores. Those chose the epoch: report scores from other data.
    """
    files = [unlabelled] if isinstance(unlabelled, str | os.PathLike) else list(unlabelled)
    if train is None and not files:
        raise InputError("give examples to learn from: --train, --unlabelled, or both.")
    if os.path.realpath(teacher) == os.path.realpath(output):
        raise InputError("the student would replace its teacher. Choose another output.", path=output)
    if teacher_cache is not None and paths.exists(teacher_cache) and not paths.isdir(teacher_cache):
        raise InputError("this is a file. Give a folder as --teacher-cache.", path=teacher_cache)
    source = load_checkpoint(teacher)
    if (name := (source.task or {}).get("name")) not in LESSONS:
        found = f"the task {name}" if name else "no task"
        raise InputError(f"this teacher has {found}. Give one that is tuned for {', '.join(LESSONS)}.", path=teacher)
    values = gather(config, settings, model=BertConfig, distill=DistillSettings, task=task_class(str(name)))
    job = validate(DistillSettings, values["distill"])
    devices = Devices.open(job)
    start = _student(model, source, values["model"], output)
    task = _student_task(source, start, values["task"])

    def read(path: paths.PathLike | None) -> list[Row]:
        return [] if path is None else list(task.conform(task.read(os.fspath(path), columns or Columns())).rows)

    labelled, dev_rows = read(train), read(dev)
    if labelled and dev is None:
        labelled, dev_rows = hold_out(task, labelled, job.dev_share)
        logger.info("Holding out %s labelled examples to choose the best epoch.", f"{len(dev_rows):,}")
    if job.patience and not dev_rows:
        raise InputError("early stopping needs development examples. Give --dev, or --train and a larger dev_share.")
    task = task.weighed(labelled)
    texts = _read_unlabelled(task, files, dev_rows) if files else []
    layers = min(job.hidden_layers, start.config.num_layers, source.config.num_layers) if job.hidden_weight else 0
    rate = job.learning_rate or default_rate(start.config, frozen=False)
    job = job.model_copy(update={"learning_rate": rate, "hidden_layers": layers})
    student = without_foreign_head(start, task)
    return _Job(task, source, student, labelled, texts, dev_rows, job, devices).run(output, teacher_cache, overwrite)
