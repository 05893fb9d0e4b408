"""The layers of a Transformer, written in `keras.ops`."""
