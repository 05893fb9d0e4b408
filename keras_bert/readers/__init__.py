"""Labelled files and inputs as people save them. Nothing here imports TensorFlow."""

from keras_bert.readers.choice import read_choice
from keras_bert.readers.classification import read_classification, read_multilabel, read_relation
from keras_bert.readers.examples import Columns, Examples
from keras_bert.readers.generation import read_generation
from keras_bert.readers.inputs import read_inputs, read_texts
from keras_bert.readers.labels import match_labels, training_labels
from keras_bert.readers.qa import read_qa
from keras_bert.readers.scored import read_pairs, read_regression
from keras_bert.readers.summaries import read_summaries
from keras_bert.readers.tagging import read_tagging

__all__ = [
    "Columns",
    "Examples",
    "match_labels",
    "read_choice",
    "read_classification",
    "read_generation",
    "read_inputs",
    "read_multilabel",
    "read_pairs",
    "read_qa",
    "read_regression",
    "read_relation",
    "read_summaries",
    "read_tagging",
    "read_texts",
    "training_labels",
]
