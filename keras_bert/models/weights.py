"""A model's weights by name. The names are part of the stored format."""

import keras
import numpy as np


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Such as `block_0/attention/query_key_value/kernel`, in whatever name scope the model was built."""
    return {
        f"{layer.name}/{weight.path.split(f'{layer.name}/', 1)[-1]}": weight
        for layer in model.layers
        for weight in layer.weights
    }


def weight_values(model: keras.Model) -> dict[str, np.ndarray]:
    return {name: weight.numpy() for name, weight in named_weights(model).items()}
