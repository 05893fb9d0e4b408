"""The output folder of a training job: what run it belongs to, its checkpoints, and at last the model."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import DESCRIPTION, FILES, is_model_folder, read_model_folder, write_model_folder
from keras_bert.errors import InputError
from keras_bert.settings import Settings, save_settings
from keras_bert.storage import paths
from keras_bert.storage.arrays import read_arrays, write_arrays
from keras_bert.storage.stamped import read_stamped, write_stamped
from keras_bert.training.identity import Identity

logger = logging.getLogger(__name__)

RUN, RESULT, SETTINGS, STATE = "run.json", "result.json", "settings.yaml", "training_state.safetensors"
TEACHER_OUTPUTS = "teacher-outputs"
WORK = ("checkpoints", "sweep", "tensorboard")
"""The folders that a new run empties."""
FORMAT_VERSION = 1

Arrays = Mapping[str, np.ndarray]


class RunFolder:
    """Every worker reads it, and only the chief writes.

    The same `identity` continues a run, and another is refused. `overwrite` discards another run or a finished one, but
    never this run's own progress: a scheduler restarts a job with the flags that it had. A checkpoint is a model folder
    with the training state in it, and like any model folder it is whole once it has its `model.json`.
    """

    def __init__(self, path: paths.PathLike, identity: Identity, *, chief: bool, overwrite: bool) -> None:
        self.path, self._identity, self._chief = str(path), identity, chief
        paths.require_folder(self.path)
        self._continues = False
        if paths.exists(self._file(RUN)):
            self._continues = self._goes_on(overwrite)
        elif chief and paths.exists(self.path):  # What another worker finds may be the work of this job's chief.
            self._check_free(overwrite)

    def _file(self, *names: str) -> str:
        return paths.join(self.path, *names)

    @property
    def tensorboard(self) -> str:
        return self._file("tensorboard")

    def _check_free(self, overwrite: bool) -> None:
        """No run wrote anything in this folder, so nothing in it may be replaced."""
        names = [name for name in paths.listdir(self.path) if not paths.is_unfinished(name)]
        if taken := [name for name in names if name in (*FILES, RESULT, SETTINGS, TEACHER_OUTPUTS, *WORK)]:
            raise InputError(
                f"training would replace {', '.join(taken)} here, which no run wrote. Choose another folder.",
                path=self.path,
            )
        if names and not overwrite:
            raise InputError(
                "this folder is not empty. Choose another, or pass --overwrite to write beside its files.",
                path=self.path,
            )

    def _goes_on(self, overwrite: bool) -> bool:
        changes = self._identity.changes(read_stamped(self._file(RUN), "run", FORMAT_VERSION), self._file(RUN))
        if changes and not overwrite:
            raise InputError(
                f"this folder holds another run: {'; '.join(changes)}. "
                "Repeat the original command to continue it, choose another folder, or pass --overwrite.",
                path=self.path,
            )
        return not changes and not (overwrite and is_model_folder(self.path))

    def finished_result(self) -> dict[str, Any] | None:
        """What the run printed, if it has already ended. A scheduler may well start a finished job again."""
        if not (self._continues and is_model_folder(self.path)):
            return None
        logger.info("%s already holds this run, finished. Pass --overwrite to train it again.", self.path)
        return {"output": self.path, **read_stamped(self._file(RESULT), "result", FORMAT_VERSION)}

    def begin(self, **settings: Settings) -> None:
        if not self._chief:
            return
        if not self._continues:
            # In this order, so that a kill never leaves the old run's work under the new run's name.
            for name in (DESCRIPTION, RESULT, *WORK):
                paths.remove(self._file(name))
            write_stamped(self._file(RUN), "run", FORMAT_VERSION, self._identity.stored())
        save_settings(self._file(SETTINGS), **settings)

    def _checkpoints(self) -> list[str]:
        """Whole or not, oldest first."""
        if not paths.exists(self._file("checkpoints")):
            return []
        names = [name for name in paths.listdir(self._file("checkpoints")) if re.fullmatch(r"step-\d{9}", name)]
        return [self._file("checkpoints", name) for name in names]

    def latest(self) -> tuple[Checkpoint, Arrays] | None:
        """The newest checkpoint that can be read."""
        damage = None
        for folder in filter(is_model_folder, reversed(self._checkpoints()) if self._continues else ()):
            try:
                return read_model_folder(folder), read_arrays(paths.join(folder, STATE))
            except InputError as error:
                logger.warning("Passing over a damaged checkpoint: %s", error)
                damage = error
        if damage:
            way_out = "Restore one, or delete this folder to start again."
            raise InputError(f"no checkpoint can be read. {way_out}", path=self._file("checkpoints")) from damage
        return None

    def checkpoint_path(self, step: int) -> str:
        return self._file("checkpoints", f"step-{step:09d}")

    def save(self, step: int, model: Checkpoint, state: Arrays, keep: int | None) -> None:
        """On the chief: add a checkpoint, and only then delete all but the newest `keep`."""
        folder = self.checkpoint_path(step)
        try:
            paths.remove(paths.join(folder, DESCRIPTION))
            write_arrays(paths.join(folder, STATE), state)
            write_model_folder(folder, model)
        except OSError:
            paths.remove(folder)
            raise
        if keep:
            kept = [other for other in self._checkpoints() if other <= folder and is_model_folder(other)][-keep:]
            self._delete([other for other in self._checkpoints() if other not in kept])

    @staticmethod
    def _delete(checkpoints: list[str]) -> None:
        for folder in checkpoints:
            paths.remove(paths.join(folder, DESCRIPTION))
            paths.remove(folder)

    def finish(self, model: Checkpoint, result: Mapping[str, Any]) -> None:
        if self._chief:
            wherever = {key: value for key, value in result.items() if key != "output"}  # The folder may move.
            write_stamped(self._file(RESULT), "result", FORMAT_VERSION, wherever)
            write_model_folder(self.path, model)
            self._delete(self._checkpoints())
            paths.remove(self._file("checkpoints"))
