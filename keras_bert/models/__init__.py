"""Functional Keras models, wired from our layers."""
