"""Training a task's model epoch by epoch, for the jobs that keep the best one."""

from collections.abc import Sequence
from typing import Any

from keras_bert.checkpoints.checkpoint import Checkpoint
from keras_bert.models.weights import weight_values
from keras_bert.tasks.loading import describe
from keras_bert.tasks.predictor import Predictor
from keras_bert.tasks.task import Row
from keras_bert.training.batches import BucketedBatches
from keras_bert.training.loop import Loop, Phase
from keras_bert.training.run_folder import RunFolder
from keras_bert.training.selection import BestEpoch
from keras_bert.training.trainer import Trainer


def train_task(
    trainer: Trainer,
    predictor: Predictor,
    start: Checkpoint,
    batches: BucketedBatches,
    *,
    dev: Sequence[Row],
    patience: int | None,
    folder: RunFolder,
    counts: dict[str, Any],
) -> dict[str, Any]:
    """Train, store the predictor's model at its best epoch, and return the job's result, with `counts` in it."""
    best = BestEpoch(predictor, dev, batches.steps_per_epoch, patience)
    description = Checkpoint(start.config, start.vocabulary, {}, describe(predictor.task))
    speed = Loop(trainer, folder, description, best).run([Phase(trainer.total_steps, batches.dataset)])
    task, scores, best_epoch = best.restore_best()
    result = {
        "output": folder.path,
        "task": task.name,
        **counts,
        "learning_rate": trainer.settings.learning_rate,
        "seed": trainer.settings.seed,
        "steps": trainer.step,
        "best_epoch": best_epoch,
        "dev": scores,
        **speed,
    }
    folder.finish(Checkpoint(start.config, start.vocabulary, weight_values(predictor.model), describe(task)), result)
    return result
