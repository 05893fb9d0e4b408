"""The `distill` job: a student learns from a teacher's logits and hidden states, and from whatever labels there are."""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import is_model_folder
from keras_bert.errors import InputError
from keras_bert.inference.predictor import Predictor
from keras_bert.layers.config import BertConfig
from keras_bert.readers import Columns
from keras_bert.readers.datasets.inputs import with_shared_columns
from keras_bert.readers.formats.memory import Data, as_source, as_sources, files_among
from keras_bert.readers.inspection import report_overlap
from keras_bert.runtime.devices import Devices
from keras_bert.settings import Config, gather, validate
from keras_bert.storage import paths
from keras_bert.tasks.classes import TaskLike, tasks_with
from keras_bert.tasks.contract.distillation import Distillable
from keras_bert.tasks.published import open_model
from keras_bert.tasks.shared.long_texts import Windowed
from keras_bert.tasks.shared.sparse import Array, SparseArray, blocks, joined, sparse
from keras_bert.tasks.stored import make_task, stored_class, stored_task, with_borrowed_head
from keras_bert.tasks.task import Row, Task
from keras_bert.text.tokenizer import Tokenizer
from keras_bert.training.data.arrays import training_arrays
from keras_bert.training.data.compact_rows import CompactRows
from keras_bert.training.data.reading import check_texts, development_file, read_examples
from keras_bert.training.distill.losses import objective
from keras_bert.training.distill.models import Student, with_states
from keras_bert.training.distill.settings import DistillSettings
from keras_bert.training.distill.teacher import Teacher, standardise, teacher_name
from keras_bert.training.engine.keras_parts import KerasParts, Optimizer
from keras_bert.training.engine.trainer import Trainer
from keras_bert.training.jobs.planning import without_foreign_head
from keras_bert.training.jobs.recipe import default_rate, has_nested_texts
from keras_bert.training.jobs.start import Model, new_model, stored_model
from keras_bert.training.jobs.task_run import epoch_batches, train_and_dev, train_task, with_epochs
from keras_bert.training.run.earlier_runs import with_stored_choices
from keras_bert.training.run.folder import RunFolder
from keras_bert.training.run.identity import Identity, model_checksums, rows_checksum
from keras_bert.training.run.output import RunOutput
from keras_bert.training.run.provenance import Origins, origins

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Job:
    """A distillation with everything read and checked. `task` is the student's."""

    task: Student
    teacher: Checkpoint
    start: Checkpoint
    labelled: Sequence[Row]
    unlabelled: Sequence[Row]
    dev: Sequence[Row]
    settings: DistillSettings
    devices: Devices
    parts: KerasParts

    def run(self, output: RunOutput, cache: paths.PathLike | None, named: Origins) -> dict[str, Any]:
        inputs = {
            "teacher": teacher_name(
                self.teacher, stored_task(self.teacher, type(self.task), {}), self.settings.hidden_layers
            ),
            "train": rows_checksum(self.labelled),
            "unlabelled": rows_checksum(self.unlabelled),
            "dev": rows_checksum(self.dev),
            **model_checksums(self.start),
            **self.parts.described(),
        }
        sections = {"model": self.start.config, "task": self.task, "training": self.settings}
        identity = Identity(f"distill {self.task.name}", inputs, sections)
        folder = output.folder(identity, named)
        return folder.finished_result() or self._train(folder, folder.cache if cache is None else cache)

    def _train(self, folder: RunFolder, cache: paths.PathLike) -> dict[str, Any]:
        task, start, settings, devices = self.task.weighed(self.labelled), self.start, self.settings, self.devices
        # The teacher reads the student's arrays, so it takes the windows and the rows of an entry as they lie there.
        layout = task.model_dump(include={"max_seq_length", "max_windows", "negatives"})
        taught = cast(Student, stored_task(self.teacher, type(task), layout))
        teacher = Teacher(self.teacher, taught, settings.hidden_layers)
        with devices.building(settings.seed):
            width = self.teacher.config.hidden_size
            network, trained = with_states(
                task, start.config, settings.hidden_layers, width, recompute=settings.recompute
            )
        if start.weights:
            start.restore(network)
        tokenizer = Tokenizer(start.vocabulary)
        arrays, truncated = self._arrays(task, tokenizer)
        settings = with_epochs(settings, arrays)
        if isinstance(task, Windowed) and task.has_windows and "accumulation_steps" not in settings.model_fields_set:
            (_, *texts, widest), rows = arrays["input_mask"].shape, settings.batch_size // devices.replicas
            steps = task.accumulation_steps(start.config, rows, math.prod(texts), widest)
            settings = settings.model_copy(update={"accumulation_steps": steps})
        folder.begin(model=start.config, distill=settings, task=self.task)

        batches = epoch_batches(*self._with_targets(arrays, teacher, cache), start.config, settings, devices)
        computed = teacher.computed
        del teacher  # Training may need its memory.
        trainer = Trainer(
            trained, objective(task, settings), devices, settings, batches.steps, known=batches.known, parts=self.parts
        )
        predictor = Predictor(task, tokenizer, network)
        counts = {
            "train_examples": len(self.labelled),
            "unlabelled_examples": len(self.unlabelled),
            "dev_examples": len(self.dev),
            "truncated": truncated,
            "teacher_computed": computed,
            "parameters": network.count_params(),
        }
        return train_task(
            trainer, predictor, start, batches, dev=self.dev, patience=settings.patience, folder=folder, counts=counts
        )

    def _arrays(self, task: Student, tokenizer: Tokenizer) -> tuple[dict[str, SparseArray], int]:
        """The task's arrays, in which the labels of unlabelled rows weigh 0, and how many rows were truncated."""
        filled = [{**row, **task.placeholder(row)} for row in self.unlabelled]
        made = [training_arrays(task, tokenizer, rows) for rows in (self.labelled, filled) if rows]
        parts, counts = zip(*made, strict=True)
        if filled:
            parts[-1]["weights"].values[...] = 0
        return joined(parts), sum(counts)

    def _with_targets(
        self, arrays: dict[str, SparseArray], teacher: Teacher, cache: paths.PathLike
    ) -> tuple[dict[str, Array], list[str]]:
        """`arrays` and what the teacher says of them, and the names of those whose last axis runs over tokens."""
        vocabulary, theirs = self.start.vocabulary, self.teacher.vocabulary
        asked = arrays if theirs == vocabulary else self._arrays(self.task, Tokenizer(theirs))[0]
        logits, states = teacher.outputs(asked, cache)
        parts = (dict(zip(arrays, part, strict=True)) for part in zip(*map(blocks, arrays.values()), strict=True))
        taught = joined([sparse({"taught": self.task.taught(part, vocabulary).astype(np.float32)}) for part in parts])
        sequences = np.concatenate([mask.max(axis=-1) > 0 for mask in blocks(arrays["input_mask"])])
        targets: dict[str, Array] = {"teacher_logits": logits, **taught, "sequences": sequences.astype(np.float32)}
        if states is not None:
            standardise(states, sequences)
            targets["teacher_states"] = states
        token_fields = [*self.task.token_fields, *["teacher_logits"] * self.task.logits_by_token]
        return {**arrays, **targets}, [*token_fields, "taught"] if "weights" in token_fields else token_fields


def _student(
    model: Model | None, vocab: paths.PathLike | None, teacher: Checkpoint, values: Mapping[str, Any]
) -> Checkpoint:
    if vocab is not None and not isinstance(model, keras.Model):
        raise InputError("vocab is for a student in memory. Any other has its own or the teacher's: leave it out.")
    if model is not None:
        return stored_model(model, values, vocab)
    if not values:
        raise InputError("give the student: --model, or a size such as --config tiny to train it from new weights.")
    return new_model(teacher.vocabulary, values)


def _student_task(cls: type[Task], teacher: Checkpoint, start: Checkpoint, options: Mapping[str, Any]) -> Student:
    """The teacher's task, since the student learns the very same outputs."""
    taught, positions = stored_task(teacher, cls, {}), min(teacher.config.max_positions, start.config.max_positions)
    inherited = taught.model_dump(exclude={"frozen", "class_weights", "label_weights", "abstain_below"})
    if getattr(taught, "abstain_below", None) is not None and "abstain_below" not in options:
        logger.warning("The teacher's abstain_below does not fit a student's scores. Give the student its own.")
    inherited["max_seq_length"] = min(taught.max_seq_length, positions)
    inherited |= cast(Student, taught).student_options(teacher.config, start.config)
    task = cast(Student, make_task(cls, inherited | taught.implied(options) | dict(options), positions))
    for key in task.teachers_options:
        if getattr(task, key) != getattr(taught, key):
            raise InputError(f"a student takes its {key} from the teacher. Drop that setting.")
    if task.frozen:
        raise InputError("a frozen student cannot learn the teacher's hidden states. Drop `frozen`.")
    if task.needs_teachers_tokens and start.vocabulary != teacher.vocabulary:
        raise InputError(
            f"{task.name} is taught token by token, and this student's vocabulary is not the teacher's. "
            "Choose a student with that vocabulary, or leave out --model and give a size such as --config tiny.",
            path=start.source,
        )
    return task


def _holding_out_nested(task: Task, job: DistillSettings, output: paths.PathLike, overwrite: bool) -> DistillSettings:
    """`job` with `nested_texts`, unless it continues an earlier release's run, which keeps what it held out."""
    today = Identity(f"distill {task.name}", {}, {"training": job.model_copy(update={"nested_texts": True})})
    is_new = with_stored_choices(today, ["nested_texts"], output, overwrite and is_model_folder(output)) is today
    return job.model_copy(update={"nested_texts": is_new})


def _read_unlabelled(task: Task, files: Sequence[tuple[paths.PathLike, Columns]], dev: Sequence[Row]) -> list[Row]:
    """Rows that are also development examples go: the teacher would tell the student their answers."""

    def content(row: Row) -> str:
        """Without white space, so that a text and the list of its words are the same."""
        fields = [row[one.name] for one in task.takes if one.spec.dtype == tf.string and row.get(one.name)]
        return "".join("".join(map("".join, fields)).split())

    rows = [row for file, columns in files for row in task.read_inputs([file], columns)]
    filled = [row for row in rows if content(row)]
    held_out = set(map(content, dev))
    kept: list[Row] = [row for row in filled if content(row) not in held_out]
    if len(kept) < len(rows):
        message = "Left out %d empty unlabelled row(s), and %d that are among the development examples."
        logger.warning(message, len(rows) - len(filled), len(filled) - len(kept))
    if not kept:
        raise InputError("no unlabelled text is left to learn from. Check the file.", path=files[0][0])
    return kept


def distill(
    teacher: paths.PathLike,
    train: Data | None,
    output: paths.PathLike,
    *,
    model: Model | None = None,
    vocab: paths.PathLike | None = None,
    task: TaskLike | None = None,
    unlabelled: Data | Sequence[Data] = (),
    dev: Data | None = None,
    teacher_cache: paths.PathLike | None = None,
    columns: Columns | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    optimizer: Optimizer = None,
    config: Config = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a student to do a teacher's task, or continue the same call's run from where it stopped.

    Args:
        teacher: A fine-tuned model. The student gets its task and labels.
        train: The labelled file, data in memory, or None to learn from `unlabelled` alone.
        output: Becomes a model folder, with the weights of the best epoch.
        model: The student to start from, stored or in memory. Without it, `config` gives the size of a new one.
        vocab: The vocabulary of a student in memory that does not know its own.
        task: The teacher's class, if its task is one of your own.
        unlabelled: Files, folders or globs of inputs, as `predict` reads them, or a table of them in memory.
        dev: The labelled file that chooses the epoch. By default, a part of `train` is held out for that.
        teacher_cache: A folder that keeps the teacher's outputs for other runs.
        columns: Which columns to read. By default they are inferred. Beside labelled files, an unlabelled one takes
            them only if it has columns of these names.
        callbacks: Keras callbacks. They see each epoch's `val_loss`, and each dev score as `val_` and its name.
        optimizer: A built-in one's name, a Keras optimiser, or a function that makes one.
        config: The name of a shipped config, or a YAML file.
        overwrite: Replace another run that `output` holds, or this one if it has finished, once the new is whole.
        **settings: Keys of the `distill`, `task` and `model` sections, which win over `config`.

    Returns:
        Counts of examples, the best epoch and its `dev` scores. Those chose the epoch: report scores from other data.

    Example:
        >>> texts = {"text": ["a good book", "a bad film", "the great film", "the awful book"]}
        >>> result = keras_bert.distill("model", None, "student", model="encoder", unlabelled=texts, epochs=1)
        >>> result["unlabelled_examples"]
        4
    """
    files = as_sources(unlabelled, "unlabelled")
    train = None if train is None else as_source(train, "train")
    dev = None if dev is None else as_source(dev, "dev")
    if train is None and not files:
        raise InputError("give examples to learn from: --train, --unlabelled, or both.")
    if teacher_cache is not None:
        paths.require_folder(teacher_cache)
    source = open_model(teacher)
    cls = stored_class(source, task) if source.task else None
    if cls is None or not issubclass(cls, Distillable):
        found = f"the task {cls.name}" if cls else "no task"
        raise InputError(
            f"this teacher has {found}. Give one that is tuned for {tasks_with(Distillable)}.", path=teacher
        )
    columns, parts = (columns or Columns()).taking(settings), KerasParts.taking(settings, optimizer, callbacks)
    values = gather(config, settings, model=BertConfig, distill=DistillSettings, task=cls)
    job = validate(DistillSettings, values["distill"])
    devices = Devices.open(job, job.batch_size)
    job, inputs = parts.settle(job), files_among([teacher, train, dev, model, *files])
    with RunOutput(output, overwrite, inputs, chief=devices.is_chief, mean=devices.mean) as claimed:
        start = _student(model, vocab, source, values["model"])
        chosen = _student_task(cls, source, start, values["task"])
        named = columns.remembering(chosen.columns)

        def read(path: paths.PathLike | None) -> Sequence[Row] | None:
            if path is None:
                return None
            examples = read_examples(cls, path, named)
            check_texts(chosen, Tokenizer(start.vocabulary), examples)
            return chosen.conform(examples).rows

        rows, given = read(train) or [], read(dev := development_file(train, dev))
        report_overlap(rows, given or [])
        if given is None and has_nested_texts(chosen, rows, job, values["distill"]) and not job.nested_texts:
            job = _holding_out_nested(chosen, job, output, overwrite)
        labelled, dev_rows = train_and_dev(chosen, rows, given, job)
        del rows, given  # Those two have them in far less memory.
        texts: Sequence[Row] = []
        if files:
            alone = train is None and dev is None
            sources = [(file, named) for file in files] if alone else list(with_shared_columns(files, named))
            texts = CompactRows(_read_unlabelled(chosen, sources, dev_rows))
        layers = min(job.hidden_layers, start.config.num_layers, source.config.num_layers) if job.hidden_weight else 0
        layers = 0 if isinstance(chosen, Windowed) and chosen.has_windows else layers
        rate = None if job.has_keras_rate else job.learning_rate or default_rate(start, frozen=False)
        job = job.model_copy(update={"learning_rate": rate, "hidden_layers": layers})
        student = without_foreign_head(with_borrowed_head(start, cls), chosen)
        ready = _Job(chosen, source, student, labelled, texts, dev_rows, job, devices, parts)
        return ready.run(claimed, teacher_cache, origins(start, source, train=[train], unlabelled=files, dev=[dev]))
