"""One training step on one replica. Its result is the same however the global batch is split."""

from collections.abc import Callable, Mapping
from functools import partial
from math import gcd
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_bert.models.weights import named_weights
from keras_bert.runtime.all_reduce import summed, summed_in_float16
from keras_bert.runtime.devices import Devices
from keras_bert.tasks.objective import Objective, Tensors, outputs_for
from keras_bert.training.engine import optimizer
from keras_bert.training.engine.global_batch import cached_loss, with_output_gradients
from keras_bert.training.engine.keras_parts import NO_PARTS, KerasParts
from keras_bert.training.engine.reached_rows import reached_rows
from keras_bert.training.engine.state import TrainingState
from keras_bert.training.engine.updates import BuiltInUpdate, KerasUpdate, Update
from keras_bert.training.settings import Training

_STEPS_BEFORE_SCALING_UP = 2000


class BatchFacts(NamedTuple):
    """What is known of all the batches before the first. It saves time and memory, and changes no gradient.

    The few batches that are wider than `usual_width` are taken in up to `pieces`, so that they do not set the peak.
    """

    token_ids: np.ndarray | None = None
    several_shapes: bool = False
    usual_width: int = 0
    pieces: int = 1


def total_weights(objective: Objective, batch: Tensors) -> Tensors:
    return {name: tf.reduce_sum(batch[field]) for name, field in objective.weights.items()}


def weighted_sums(model: keras.Model, objective: Objective, batch: Tensors, training: bool) -> Tensors:
    values = objective.measure(batch, outputs_for(model, batch, training))
    return {name: tf.reduce_sum(values[name] * batch[field]) for name, field in objective.weights.items()}


def compiled(function: Callable[..., Any], xla: bool) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False) if xla else function


class TrainingStep:
    """Losses divide by the weights of the global batch, and clipping sees the gradient summed over all replicas."""

    def __init__(
        self,
        model: keras.Model,
        objective: Objective,
        settings: Training,
        total_steps: int,
        devices: Devices,
        rate_factors: Mapping[str, float],
        known: BatchFacts,
        parts: KerasParts = NO_PARTS,
    ) -> None:
        self._model, self._objective, self._settings, self._total_steps = model, objective, settings, total_steps
        self._replicas, self._scales_loss = devices.replicas, devices.precision == "float16"
        weights = {name: weight for name, weight in named_weights(model).items() if weight.trainable}
        self._weights, self._strategy = {name: weight.value for name, weight in weights.items()}, devices.strategy
        self._seeds = [variable for variable in model.variables if variable.name == "seed_generator_state"]
        shares = optimizer.depth_shares(weights, settings.layer_decay)
        shares = {name: share * rate_factors.get(name, 1) for name, share in shares.items()}
        given = parts.new_optimizer()
        with_moments = self._weights if given is None else {}
        reached = reached_rows(model, known.token_ids)
        self._reached = {name: rows for name, rows in reached.items() if name in with_moments}
        with devices.strategy.scope():
            self.state = TrainingState(with_moments, self._reached, optimizer.muon_weights(weights, settings))
        self._updates_apart = given is not None and devices.name != "single"
        self.update: Update = (
            BuiltInUpdate(weights, self.state, settings, shares, self._reached, parts.schedule)
            if given is None
            else KerasUpdate(given, weights, self.state, settings, shares, distributed=self._updates_apart)
        )
        # Sums over replicas cannot be compiled under every strategy, so there the two sides of them are. That also
        # compiles the update once for all shapes. On a TPU, the strategy compiles everything itself.
        xla, whole = settings.xla and devices.name != "tpu", devices.replicas == 1 and not known.several_shapes
        whole &= not self._updates_apart
        self._caches_gradients = objective.compares_rows and devices.replicas * settings.accumulation_steps > 1
        self._local_outputs = compiled(self._outputs, xla and not whole)
        self._local_gradients = compiled(self._accumulate, xla and not whole)
        rows = settings.batch_size // (devices.replicas * settings.accumulation_steps)
        self._usual_width, self._pieces = known.usual_width, 1 if objective.compares_rows else gcd(rows, known.pieces)
        self._update = compiled(self._apply, xla and not whole)
        self.run = compiled(self._run, xla and whole)

    def _sum_over_replicas(self, values: Any) -> Any:
        return values if self._replicas == 1 else summed(values)

    def everywhere(self, batch: Any) -> Tensors:
        """One step on all replicas, for a distributed batch."""
        results = self._strategy.run(self._summed_gradients if self._updates_apart else self.run, (batch,))
        first = tf.nest.map_structure(lambda value: self._strategy.experimental_local_results(value)[0], results)
        if not self._updates_apart:
            return dict(first)
        gradients, means, tokens = first
        return {**self._apply(gradients, means), "tokens": tokens}

    def _run(self, batch: Tensors) -> Tensors:
        gradients, means, tokens = self._summed_gradients(batch)
        return {**self._update(gradients, means), "tokens": tokens}

    def _summed_gradients(self, batch: Tensors) -> tuple[Tensors, Tensors, tf.Tensor]:
        """With the objective's means and the number of real tokens, all of the global batch."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group if self._replicas > 1 else 0
        tokens = tf.reduce_sum(tf.cast(batch["input_mask"] > 0, tf.float32))
        totals, tokens = self._sum_over_replicas((total_weights(self._objective, batch), tokens))
        if self._caches_gradients:
            outputs = self._local_outputs(batch, tf.cast(replica, tf.int64))
            batch = with_output_gradients(self._objective, batch, outputs, totals, replica, self._replicas)
        gradients, means = self._gradients_by_width(batch, totals, tf.cast(replica, tf.int64))
        if self._replicas > 1 and self._settings.all_reduce_precision == "float16":
            return summed_in_float16(gradients), summed(means), tokens
        return *self._sum_over_replicas((gradients, means)), tokens

    def _gradients_by_width(self, batch: Tensors, totals: Tensors, replica: tf.Tensor) -> Any:
        usual = partial(self._local_gradients, batch, totals, replica)
        if self._pieces == 1:
            return usual()
        is_wide = tf.shape(batch["input_mask"])[-1] > self._usual_width
        # Wide batches are too few to repay the time and the memory that compiling them takes.
        return tf.cond(is_wide, partial(self._accumulate, batch, totals, replica, self._pieces), usual)

    def _dropout_of(self, part: tf.Tensor) -> keras.StatelessScope:
        """It follows from the seed, the step and the number of a part of the global batch."""
        draw = self.state.step * self._replicas * self._settings.accumulation_steps + part
        seeds = [
            (variable, tf.cast(tf.stack([draw, (self._settings.seed * 7919 + index) * 4099]), variable.dtype))
            for index, variable in enumerate(self._seeds)
        ]
        return keras.StatelessScope(seeds)

    def _outputs(self, batch: Tensors, replica: tf.Tensor) -> Tensors:
        """Of one replica's rows, a part at a time."""
        count = self._settings.accumulation_steps

        def of_part(numbered: tuple[tf.Tensor, Tensors]) -> Tensors:
            with self._dropout_of(replica * count + numbered[0]):
                return outputs_for(self._model, numbered[1], training=True)

        parts = {name: tf.stack(tf.split(batch[name], count)) for name in self._model.input}
        dtypes = {name: tf.as_dtype(output.dtype) for name, output in self._model.output.items()}
        found = tf.map_fn(
            of_part, (tf.range(count, dtype=tf.int64), parts), parallel_iterations=1, fn_output_signature=dtypes
        )
        return {name: tf.concat(tf.unstack(value, count), axis=0) for name, value in found.items()}

    def _gradients(self, batch: Tensors, totals: Tensors, part: tf.Tensor) -> tuple[Tensors, Tensors]:
        """What one part of the global batch adds to the gradient and to each mean."""
        with tf.GradientTape() as tape, self._dropout_of(part):
            if self._caches_gradients:
                loss, means = cached_loss(self._objective, batch, outputs_for(self._model, batch, training=True))
            else:
                sums = weighted_sums(self._model, self._objective, batch, training=True)
                means = {name: tf.math.divide_no_nan(sums[name], totals[name]) for name in sums}
                loss = tf.add_n([means[name] for name in self._objective.losses])
            if self._scales_loss:
                loss *= self.state.loss_scale
        gradients = tape.gradient(loss, self._weights)
        gradients |= {name: rows.gradient(gradients[name]) for name, rows in self._reached.items()}
        return {name: tf.convert_to_tensor(value) for name, value in gradients.items() if value is not None}, means

    def _accumulate(
        self, batch: Tensors, totals: Tensors, replica: tf.Tensor, pieces: int = 1
    ) -> tuple[Tensors, Tensors]:
        count = self._settings.accumulation_steps * pieces
        if count == 1:
            return self._gradients(batch, totals, replica)
        parts = {name: tf.stack(tf.split(value, count)) for name, value in batch.items()}
        reached: set[str] = set()

        def add_part(index: tf.Tensor, gradients: Tensors, means: Tensors) -> tuple[tf.Tensor, Tensors, Tensors]:
            part = {name: value[index] for name, value in parts.items()}
            number = replica * count + tf.cast(index, tf.int64)
            # A part's first piece draws that part's dropout, and any others draw past the run's last step.
            number = number // pieces + number % pieces * (self._total_steps * self._replicas * count)
            new_gradients, new_means = self._gradients(part, totals, number)
            reached.update(new_gradients)
            gradients = {**gradients, **{name: gradients[name] + value for name, value in new_gradients.items()}}
            return index + 1, gradients, {name: means[name] + value for name, value in new_means.items()}

        zeros = {name: tf.zeros(self._reached.get(name, weight).shape) for name, weight in self._weights.items()}
        start = (tf.constant(0), zeros, {name: tf.zeros(()) for name in totals})
        # One part at a time: the point is that their activations never exist together.
        _, gradients, means = tf.while_loop(lambda index, *_: index < count, add_part, start, parallel_iterations=1)
        return {name: value for name, value in gradients.items() if name in reached}, means

    def _apply(self, gradients: Tensors, means: Tensors) -> Tensors:
        settings, state = self._settings, self.state
        loss = tf.add_n([means[name] for name in self._objective.losses])
        if self._scales_loss:
            gradients = {name: value / state.loss_scale for name, value in gradients.items()}
        norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.square(value)) for value in gradients.values()]))
        clip = settings.clip_norm / tf.maximum(norm, settings.clip_norm) if settings.clip_norm else 1.0

        # A float16 gradient that overflows only skips its step. Anything else that is not finite freezes the state.
        finite = tf.math.is_finite(norm)
        may_skip = state.loss_scale > 1 if self._scales_loss else False
        running = tf.equal(state.halted, 0) & tf.math.is_finite(loss) & (finite | may_skip)
        applies = running & finite

        position = tf.where(state.position < 0, tf.cast(state.step, tf.float32), state.position)
        share = optimizer.rate_share(position, self._total_steps, settings)
        rate = self.update.apply({name: value * clip for name, value in gradients.items()}, applies, share)

        state.updates.assign_add(tf.cast(applies, tf.int64))
        state.step.assign_add(tf.cast(running, tf.int64))
        state.halted.assign(tf.cast(~running, tf.float32))
        logs = {**means, "loss": loss, "learning_rate": rate, "gradient_norm": norm, "halted": state.halted + 0}
        return logs | {"loss_scale": self._rescale(running, finite)} if self._scales_loss else logs

    def _rescale(self, running: tf.Tensor, finite: tf.Tensor) -> tf.Tensor:
        """Halve the loss scale after an overflow, and double it after a long time without one."""
        state = self.state
        streak = (state.steps_at_scale + 1) * tf.cast(finite, tf.int64)
        factor = tf.where(finite, tf.where(streak == _STEPS_BEFORE_SCALING_UP, 2.0, 1.0), 0.5)
        scale = state.loss_scale * tf.where(running, factor, 1.0)
        state.steps_at_scale.assign(tf.where(running, streak % _STEPS_BEFORE_SCALING_UP, state.steps_at_scale))
        state.loss_scale.assign(scale)
        return scale
