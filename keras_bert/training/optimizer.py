"""The update rules and the learning-rate schedule, as functions of tensors.

Keras's optimisers will not do: they clip before gradients are summed over devices, place epsilon differently from the
papers, and cannot leave out the bias correction, as the original BERT does.
"""

import re
from collections.abc import Collection

import tensorflow as tf

from keras_bert.training.settings import Training

Moments = tuple[tf.Tensor, tf.Tensor]


def rate_share(step: tf.Tensor, total_steps: int, settings: Training) -> tf.Tensor:
    """The share of the peak rate for a step, counted from 0. Neither the first nor the last step is wasted on 0."""
    done, warmup = tf.cast(step, tf.float32), round(settings.warmup * total_steps)
    rising = (done + 1) / max(warmup, 1)
    falling = {
        "linear": (total_steps - done) / max(total_steps - warmup, 1),
        "inverse_sqrt": tf.sqrt(max(warmup, 1) / (done + 1)),
        "constant": 1.0,
    }[settings.schedule]
    return tf.where(done < warmup, rising, falling)


def depth_shares(names: Collection[str], layer_decay: float) -> dict[str, float]:
    """The share of the rate for each of a model's weights: heads get all of it, and each layer below gets less."""
    blocks = {name: int(match[1]) for name in names if (match := re.search(r"(?:^|/)block_(\d+)/", name))}
    top = len(set(blocks.values()))
    return {name: layer_decay ** (top - blocks.get(name, -1 if "_embedding/" in name else top)) for name in names}


def next_moments(gradient: tf.Tensor, moments: Moments, settings: Training) -> Moments:
    mean = settings.beta_1 * moments[0] + (1 - settings.beta_1) * gradient
    return mean, settings.beta_2 * moments[1] + (1 - settings.beta_2) * tf.square(gradient)


def adam_direction(moments: Moments, count: tf.Tensor, settings: Training) -> tf.Tensor:
    """Of the `count`th update."""
    mean, square = moments
    mean_scale = square_scale = 1.0
    if settings.optimizer != "bert_adam":
        mean_scale, square_scale = (_bias_correction(beta, count) for beta in (settings.beta_1, settings.beta_2))
    return mean * mean_scale / (tf.sqrt(square * square_scale) + settings.epsilon)


def next_weight(weight: tf.Tensor, direction: tf.Tensor, rate: tf.Tensor, settings: Training) -> tf.Tensor:
    """AdamW (Loshchilov and Hutter) or LAMB (You et al.)."""
    if weight.shape.rank > 1:  # Biases and layer norms are neither decayed nor rescaled.
        direction += settings.weight_decay * weight
        if settings.optimizer == "lamb":
            weight_norm, direction_norm = tf.norm(weight), tf.norm(direction)
            rate *= tf.where((weight_norm > 0) & (direction_norm > 0), weight_norm / direction_norm, 1.0)
    return weight - rate * direction


def _bias_correction(beta: float, count: tf.Tensor) -> tf.Tensor:
    """1 / (1 - beta ** count), without the digits that float32 loses in that subtraction."""
    return -1 / tf.math.expm1(tf.cast(count, tf.float32) * tf.math.log1p(beta - 1))
