"""Every task by name. This module loads no TensorFlow, so a mistyped name is refused at once."""

import pkgutil
from typing import TYPE_CHECKING

from keras_bert.errors import InputError, nearest

if TYPE_CHECKING:
    from keras_bert.tasks.task import Task

TASKS = {
    "classify": "keras_bert.tasks.classify:Classify",
}


def task_class(name: str) -> "type[Task]":
    if name not in TASKS:
        raise InputError(f"unknown task '{name}'.{nearest(name, TASKS)} The tasks are {', '.join(TASKS)}.")
    found: type[Task] = pkgutil.resolve_name(TASKS[name])
    return found
