"""From a stored model to a `Predictor`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.checkpoints.keras_models import remember_origin
from keras_bert.errors import InputError
from keras_bert.inference.engine import Start, delegated, refuse_decoders
from keras_bert.inference.predictor import Predictor
from keras_bert.runtime.backend import require_tensorflow
from keras_bert.runtime.extras import require_extra
from keras_bert.runtime.precision import best_precision, computing_in, cpu_lacks_vnni
from keras_bert.storage.paths import PathLike
from keras_bert.tasks.classes import TaskLike
from keras_bert.tasks.published import open_model
from keras_bert.tasks.stored import describe, stored_task
from keras_bert.tasks.task import Task
from keras_bert.text.tokenizer import Tokenizer


def _int8_engine() -> Start:
    """LiteRT is the faster with VNNI. Without it, only ONNX Runtime multiplies bytes without widening them first."""
    if cpu_lacks_vnni():
        from keras_bert.inference.onnx_engine.session import start_encoder
    else:
        from keras_bert.inference.litert_engine.session import start_encoder
    return start_encoder


class _Int8Predictor(Predictor):
    """Its `model` holds no weights of the encoder, so a copy loads the stored model again."""

    def __init__(self, task: Task, checkpoint: Checkpoint, reload: Callable[[], Predictor]) -> None:
        refuse_decoders(task, "precision=int8")
        with computing_in("float32"):
            network = delegated(task, checkpoint, _int8_engine())
        remember_origin(network, dataclasses.replace(checkpoint, task=describe(task)))
        super().__init__(task, Tokenizer(checkpoint.vocabulary), network)
        self._reload = reload

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return self._reload, ()


def predictor_of(task: Task, checkpoint: Checkpoint, precision: str) -> Predictor:
    with computing_in(precision):
        network = task.restored(checkpoint)
    remember_origin(network, dataclasses.replace(checkpoint, task=describe(task)))
    return Predictor(task, Tokenizer(checkpoint.vocabulary), network)


def load(model: PathLike, task: TaskLike | None = None, *, precision: str = "float32", **options: Any) -> Predictor:
    """Open a model for prediction.

    Args:
        model: Our model folder, a Hugging Face name or folder, or a Google TF1 checkpoint folder.
        task: What to do with it. By default, the task that it was fine-tuned for. A task of your own is given as
            its class.
        precision: `float32` gives the reference's outputs. `bfloat16` is faster on hardware that has it, and keeps
            about two digits of each score. `auto` is the faster of the two. `int8` is the fastest on a CPU, and needs
            the `int8` extra.
        **options: Options of the task that replace the stored ones, such as `max_seq_length`.

    Example:
        >>> len(keras_bert.load("encoder", "embed").predict(["a good film"])[0]["embedding"])
        16
    """
    require_tensorflow()
    if precision not in ("auto", "float32", "bfloat16", "int8"):
        raise InputError(f"precision is '{precision}'. For prediction it can be float32, bfloat16, auto or int8.")
    if precision == "int8":
        require_extra("int8", "precision=int8")
    checkpoint = open_model(model)
    chosen = stored_task(checkpoint, task, options)
    if precision == "int8":
        return _Int8Predictor(chosen, checkpoint, functools.partial(load, model, task, precision=precision, **options))
    return predictor_of(chosen, checkpoint, best_precision(on_tpu=False) if precision == "auto" else precision)
