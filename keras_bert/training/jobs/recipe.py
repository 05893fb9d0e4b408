"""The settings that `finetune` chooses, from the model and the examples, where the user gave none."""

from collections.abc import Collection, Sequence
from typing import Any

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.provenance import first_pretraining
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig
from keras_bert.runtime.settings import Execution
from keras_bert.tasks.classes import tasks_with
from keras_bert.tasks.contract.optional import Smoothable
from keras_bert.tasks.contract.recipe import Circumstances
from keras_bert.tasks.shared.confidence import Abstaining, Probabilistic
from keras_bert.tasks.shared.head_start import HeadStart
from keras_bert.tasks.shared.labelled import SingleLabelTask
from keras_bert.tasks.task import Row, Task
from keras_bert.training.data.nested_texts import are_nested
from keras_bert.training.data.sampling import few_shots, hold_out
from keras_bert.training.settings import EpochTraining, FinetuneSettings

_RATE_BY_WIDTH = {128: 3e-4, 256: 2e-4, 512: 1e-4, 768: 3e-5}
_SHARE_OF_MUONS_RATE = 0.2
_LORA_FACTOR, _LORA_MOST = 15, 3e-3
_PARTS: dict[str, type] = {
    "pack": Task,  # But a generative task has a setting of this name itself.
    "fit_head": HeadStart,
    "label_smoothing": Smoothable,
    "target_precision": Abstaining,
    "calibrate": Probabilistic,
}
"""The settings that serve only the tasks with an optional part."""
_NOT_ABOUT_STEPS = {
    *Execution.model_fields,
    *("seed", "shots", "dev_share", "nested_texts", "calibrate", "target_precision"),
}
"""Whoever gives any other setting of `finetune` expects gradient steps."""


def _rate_by_width(config: BertConfig) -> float:
    return next((rate for width, rate in _RATE_BY_WIDTH.items() if config.hidden_size <= width), 2e-5)


def default_rate(start: Checkpoint, frozen: bool) -> float:
    """Muon's high rates leave larger weights than published models have, and those need larger steps."""
    if frozen:
        return 2e-3
    pretraining = first_pretraining(start)
    muon_rate = pretraining.get("optimizer") == "muon" and pretraining.get("learning_rate")
    return max(_rate_by_width(start.config), float(f"{_SHARE_OF_MUONS_RATE * (muon_rate or 0):.1g}"))


def refuse_misplaced(task: type[Task], settings: FinetuneSettings) -> None:
    for key, part in _PARTS.items():
        if getattr(settings, key) is not None and key in task.model_fields:
            raise InputError(
                f"{task.name} has a {key} of its own. Move it from the section finetune to the section task."
            )
        if getattr(settings, key) and not issubclass(task, part):
            raise InputError(f"{key} is for {tasks_with(part)}, and not for {task.name}. Drop it.")
    if settings.fit_head == "twice" and not issubclass(task, SingleLabelTask):
        raise InputError(f"fit_head=twice is for one label a text, and not for {task.name}. Give first.")


def refuse_pointless(settings: FinetuneSettings, frozen: bool, has_weights: bool, has_callbacks: bool) -> None:
    if settings.lora_rank and (frozen or not has_weights):
        raise InputError("LoRA adapts a trained encoder, which must not be `frozen`. Give --model, or drop lora_rank.")
    if not settings.lora_rank and settings.lora_alpha != FinetuneSettings.model_fields["lora_alpha"].default:
        raise InputError("lora_alpha has no effect without lora_rank. Give both or neither.")
    if settings.fit_head == "only" and (has_callbacks or settings.lora_rank or settings.has_keras_rate):
        raise InputError(
            "with fit_head=only a run takes no steps, so LoRA, callbacks and optimisers would do nothing. Drop it."
        )


def _shots(task: Task, rows: Sequence[Row], settings: FinetuneSettings, holds_out: bool, has_dev: bool) -> list[Row]:
    if not settings.shots:
        return []
    held_out = settings.dev_share if holds_out else 0.0
    train = rows if has_dev else hold_out(task, rows, held_out, settings.nested_texts)[0]
    return few_shots(task, train, settings.shots, settings.seed)


def has_nested_texts(task: Task, rows: Sequence[Row], settings: EpochTraining, given: Collection[str]) -> bool:
    """The value of `nested_texts`: as it is `given`, or else as the `rows` are."""
    is_plain = task.inputs == ("text",) and all("text" in row for row in rows)
    if settings.nested_texts and not is_plain:
        raise InputError("nested_texts is for examples that are one text each. Drop it.")
    if "nested_texts" in given:
        return settings.nested_texts
    return is_plain and are_nested([row["text"] for row in rows])


def choose_settings(
    task: Task,
    start: Checkpoint,
    rows: Sequence[Row],
    settings: FinetuneSettings,
    given: Collection[str],
    *,
    replicas: int,
    keeps_head: bool,
    has_dev: bool,
    abstains: bool,
    has_callbacks: bool = False,
) -> dict[str, Any]:
    """Values for settings of the job and options of the task. None of them is among the keys that were `given`.

    The arguments are those of `Circumstances`. The task's own recipe wins over what suits every task.
    """
    chosen: dict[str, Any] = {"learning_rate": default_rate(start, task.frozen)}
    if isinstance(task, Probabilistic):
        chosen["calibrate"] = True
    if settings.shots and not has_dev:
        chosen["dev_share"] = 0.0
    is_nested = (settings.nested_texts or not settings.shots) and has_nested_texts(task, rows, settings, given)
    about_steps = settings.model_fields_set.intersection(given) - _NOT_ABOUT_STEPS
    if settings.fit_head == "only":
        about_steps.discard("fit_head")
    shots = _shots(task, rows, settings, "dev_share" in given, has_dev)
    chosen |= task.recipe(
        Circumstances(
            start=start,
            rows=rows,
            count=len(shots or rows),
            shots=shots,
            settings=dict(settings),
            given=given,
            rate=chosen["learning_rate"],
            replicas=replicas,
            keeps_head=keeps_head,
            has_dev=has_dev,
            abstains=abstains,
            expects_steps=has_callbacks or bool(about_steps),
        )
    )
    if is_nested:  # One pass over plenty of such examples already reads each word several times.
        chosen |= {"nested_texts": True} | ({"epochs": 1} if chosen.get("epochs") == 2 else {})
    if settings.lora_rank:  # The adapters and the head are all new, and share one rate.
        chosen["learning_rate"] = float(f"{min(_LORA_FACTOR * _rate_by_width(start.config), _LORA_MOST):g}")
        chosen.pop("new_learning_rate", None)
    if settings.has_keras_rate:
        chosen = {key: value for key, value in chosen.items() if not key.endswith("learning_rate")}
    return {key: value for key, value in chosen.items() if key not in given}
