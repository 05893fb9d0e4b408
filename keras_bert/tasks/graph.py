"""The one graph from raw strings to answers, which both `predict` and the SavedModel run."""

import keras
import tensorflow as tf

from keras_bert.tasks.objective import Tensors
from keras_bert.tasks.task import Task
from keras_bert.text.tokenizer import Tokenizer


def answer(task: Task, tokenizer: Tokenizer, model: keras.Model, inputs: Tensors) -> dict[str, tf.Tensor]:
    features = task.features(tokenizer, inputs)
    outputs = model({name: features[name] for name in model.input}, training=False)
    return task.decode(tokenizer, inputs, features, outputs) | {"truncated": features["truncated"]}
