"""The output folder of a training job: what run it belongs to, its checkpoints, and at last the model."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.folder import DESCRIPTION, is_model_folder, read_model_folder, write_model_folder
from keras_bert.errors import InputError
from keras_bert.settings import Settings, save_settings
from keras_bert.storage import paths
from keras_bert.storage.arrays import read_arrays, write_arrays
from keras_bert.storage.stamped import read_json, read_stamped, write_json, write_stamped

logger = logging.getLogger(__name__)

RUN, RESULT, STATE = "run.json", "result.json", "training_state.safetensors"
FORMAT_VERSION = 1

Arrays = Mapping[str, np.ndarray]


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 200 else f"{text[:100]}..."


class RunFolder:
    """Every worker reads it, and only the chief writes.

    `identity` holds all that decides the result. The same identity continues a run, and another is refused. A
    checkpoint is a model folder with the training state in it, and like any model folder it is whole once it has its
    `model.json`.
    """

    def __init__(self, path: paths.PathLike, identity: Mapping[str, Any], *, chief: bool, overwrite: bool) -> None:
        self.path, self._chief = str(path), chief
        self._identity = json.loads(json.dumps(identity))
        self._continues = not overwrite and self._holds_this_run()

    def _file(self, *names: str) -> str:
        return paths.join(self.path, *names)

    @property
    def tensorboard(self) -> str:
        return self._file("tensorboard")

    def _holds_this_run(self) -> bool:
        if not paths.exists(self.path):
            return False
        if not paths.isdir(self.path):
            raise InputError("this is a file. Give a folder as the output.", path=self.path)
        if not paths.exists(self._file(RUN)):
            # The chief of this very job may have just begun.
            if self._chief and not all(map(paths.is_unfinished, paths.listdir(self.path))):
                raise InputError("this folder is not empty. Choose another, or pass --overwrite.", path=self.path)
            return False
        stored = read_stamped(self._file(RUN), "run", FORMAT_VERSION)
        changes = [
            f"{key} was {_shown(stored[key])} and is now {_shown(value)}"
            for key, value in self._identity.items()
            if stored.get(key, value) != value
        ]
        if changes:
            raise InputError(
                f"this folder holds another run: {'; '.join(changes)}. "
                "Repeat the original command to continue it, choose another folder, or pass --overwrite.",
                path=self.path,
            )
        return True

    def finished_result(self) -> dict[str, Any] | None:
        """What the run printed, if it has already ended. A scheduler may well start a finished job again."""
        if not (self._continues and is_model_folder(self.path)):
            return None
        logger.info("%s already holds this run, finished. Pass --overwrite to train it again.", self.path)
        return dict(read_json(self._file(RESULT)))

    def begin(self, **settings: Settings) -> None:
        if not self._chief:
            return
        if not self._continues:
            # In this order, so that a kill never leaves the old run's work under the new run's name.
            for name in (DESCRIPTION, RESULT, "checkpoints", "sweep", "tensorboard"):
                paths.remove(self._file(name))
            write_stamped(self._file(RUN), "run", FORMAT_VERSION, self._identity)
        save_settings(self._file("settings.yaml"), **settings)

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
            raise InputError("no checkpoint can be read. Restore one, or pass --overwrite.", path=self.path) from damage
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
            write_json(self._file(RESULT), result)
            write_model_folder(self.path, model)
            self._delete(self._checkpoints())
            paths.remove(self._file("checkpoints"))
