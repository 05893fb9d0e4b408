"""Our models and those of transformers, run on the same token ids."""

import numpy as np

from keras_bert.models.stack import EncoderStack

NAMES = {"input_ids": "input_ids", "input_mask": "attention_mask", "segment_ids": "token_type_ids"}


def encode(tokenizer, texts, pairs=None):
    """A padded batch from transformers' tokenizer, under our names."""
    batch = tokenizer(texts, pairs, padding=True, truncation=True, return_token_type_ids=True)
    return {ours: np.int32(batch[theirs]) for ours, theirs in NAMES.items()}


def run_reference(model, tokens, **options):
    import torch

    inputs = {theirs: torch.tensor(tokens[ours]).long() for ours, theirs in NAMES.items()}
    if model.config.model_type == "distilbert":
        del inputs["token_type_ids"]
    with torch.inference_mode():
        return model.eval()(**inputs, **options)


def run_ours(checkpoint, tokens, read):
    """`read` wires the outputs, given the stack and the inputs. Every weight that it uses must be in the checkpoint."""
    import keras

    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in NAMES}
    model = keras.Model(inputs, read(EncoderStack(checkpoint.config), inputs))
    checkpoint.restore(model, complete=True)
    return keras.tree.map_structure(np.asarray, model(tokens))


def gap(ours, theirs, what):
    """The largest absolute difference. `pytest -s` shows it."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    largest = float(np.abs(ours - theirs).max())
    print(f"\n{what}: {largest:.1e}", end=" ")
    return largest
