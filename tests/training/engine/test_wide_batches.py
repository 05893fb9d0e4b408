import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_bert.layers.config import BertConfig
from keras_bert.models.stack import TOKEN_INPUTS, EncoderStack, integer_inputs
from keras_bert.models.weights import weight_values
from keras_bert.runtime.devices import Devices
from keras_bert.tasks.objective import CLASSIFICATION, Objective
from keras_bert.training.data.batches import BucketedBatches
from keras_bert.training.engine.step import BatchFacts, TrainingStep
from keras_bert.training.settings import Training

SHAPE = {"vocab_size": 40, "hidden_size": 8, "num_layers": 1, "num_heads": 2, "intermediate_size": 16}


def arrays_of(lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int32)
    ids = np.random.default_rng(0).integers(5, 40, mask.shape, np.int32) * mask
    answers = {"labels": np.arange(len(mask), dtype=np.int32) % 2, "weights": np.ones(len(mask), np.float32)}
    return {"input_ids": ids, "input_mask": mask, "segment_ids": 0 * mask, **answers}


@pytest.mark.parametrize(("long", "width", "pieces"), [(1, 256, 32), (1, 56, 4), (1, 24, 1), (500, 256, 1)])
def test_only_rare_and_far_wider_batches_are_taken_in_pieces(long, width, pieces):
    arrays = arrays_of([8] * 5000 + [width] * long)
    batches = BucketedBatches(arrays, TOKEN_INPUTS, 768, batch_size=32, epochs=3, seed=0)
    assert batches.widths == [8, width]
    assert batches.known.pieces == pieces


def trained(known, accumulation_steps):
    """The weights after a usual batch and a wide one, and the number of rows that the model got at each call."""
    execution = {"strategy": "single", "accumulation_steps": accumulation_steps, "xla": False, "precision": "float32"}
    settings = Training(batch_size=8, learning_rate=0.01, warmup=0, **execution)
    devices, rows = Devices.open(settings, settings.batch_size), []
    with devices.building(0):
        stack = EncoderStack(BertConfig(**SHAPE, dropout=0, attention_dropout=0))
        inputs = integer_inputs(*TOKEN_INPUTS)
        model = keras.Model(inputs, {"logits": stack.linear_head(stack.pool(inputs), 2)})

    def measure(batch, outputs):
        rows.append(len(batch["labels"]))
        return CLASSIFICATION.measure(batch, outputs)

    objective = Objective(measure, CLASSIFICATION.weights)
    step = TrainingStep(model, objective, settings, 10, devices, {}, known)
    for lengths in ([4] * 8, [3, 4, 4, 2, 4, 3, 4, 16]):
        step.run({name: tf.constant(values) for name, values in arrays_of(lengths).items()})
    return weight_values(model), rows


@pytest.mark.parametrize(("accumulation_steps", "rows"), [(1, [8] + [2] * 4), (2, [4] * 2 + [1] * 8)])
def test_a_wide_batch_in_pieces_gives_the_same_weights(accumulation_steps, rows):
    whole, _ = trained(BatchFacts(), 1)
    in_pieces, seen = trained(BatchFacts(usual_width=4, pieces=4), accumulation_steps)
    assert seen == rows
    for name, expected in whole.items():
        if not name.endswith("query_key_value/bias"):  # The keys' part has no gradient but rounding.
            np.testing.assert_allclose(in_pieces[name], expected, rtol=1e-3, atol=1e-6, err_msg=name)
