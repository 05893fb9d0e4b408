"""The encoder in plain Keras: a head and a callback of your own, and `fit`.

python keras_head.py tickets.csv [MODEL]
"""

import argparse
import csv
import random

import keras
import tensorflow as tf

from keras_bert import Tokenizer, Vocabulary, load_encoder, pack_segments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tickets", help="a CSV with the columns text and label")
parser.add_argument("model", nargs="?", default="google/bert_uncased_L-2_H-128_A-2")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

with open(arguments.tickets, newline="", encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
if not rows or not {"text", "label"} <= rows[0].keys():
    parser.error(f"{arguments.tickets} needs rows under a header that names the columns text and label")
random.shuffle(rows)  # The first tenth is held out, and files are often sorted by label.
labels = sorted({row["label"] for row in rows})

vocabulary = Vocabulary.load(arguments.model)
tokenizer = Tokenizer(vocabulary)


def encode(texts: tf.Tensor | list[str]) -> dict[str, tf.Tensor]:
    inputs = pack_segments(tokenizer.tokenize(texts), None, vocabulary, max_length=64)
    del inputs["truncated"]  # It marks the texts that were cut, and is no input of the model.
    return inputs


def batches(rows: list[dict[str, str]]) -> tf.data.Dataset:
    columns = [row["text"] for row in rows], [labels.index(row["label"]) for row in rows]
    dataset = tf.data.Dataset.from_tensor_slices(columns).shuffle(len(rows)).batch(32)
    return dataset.map(lambda texts, targets: (encode(texts), targets))


# For new weights, use keras_bert.BertEncoder(keras_bert.BertConfig(vocab_size=vocabulary.size, ...)).
encoder = load_encoder(arguments.model)
hidden = keras.layers.Dense(64, activation="relu")(encoder.output["pooled_output"])
model = keras.Model(encoder.input, keras.layers.Dense(len(labels))(hidden))

model.compile(
    optimizer=keras.optimizers.AdamW(3e-4),  # Larger models need less: 3e-5 for Base.
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
held_out = len(rows) // 10
history = model.fit(
    batches(rows[held_out:]),
    validation_data=batches(rows[:held_out]),
    epochs=15,
    callbacks=[keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)],
    shuffle=False,  # The data set shuffles itself.
)

model.save("tickets.keras")
print(labels[model.predict(encode(["I was charged twice this month."]), verbose=0).argmax()])
