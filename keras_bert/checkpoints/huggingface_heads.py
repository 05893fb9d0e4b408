"""Which of our tasks a Hugging Face head serves, and under which labels."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_bert.checkpoints.layout import Layout, Slot
from keras_bert.errors import InputError
from keras_bert.layers.config import BertConfig

logger = logging.getLogger(__name__)

HEADS = {
    "classify": ("ForSequenceClassification", "classifier"),
    "multilabel": ("ForSequenceClassification", "classifier"),
    "regress": ("ForSequenceClassification", "classifier"),
    "choice": ("ForMultipleChoice", "classifier"),
    "tag": ("ForTokenClassification", "classifier"),
    "qa": ("ForQuestionAnswering", "qa_outputs"),
}
"""For each task, how the name of transformers' class ends, and what that class calls its last layer."""

POOLED_TASKS = ("classify", "multilabel", "regress", "choice")
PROBLEM_TYPES = {
    "classify": "single_label_classification",
    "multilabel": "multi_label_classification",
    "regress": "regression",
}
CROSS_ENCODER_KEY = "sbert_ce_default_activation_function"


def read_head(
    stored: Mapping[str, Any], config: BertConfig, layout: Layout, arrays: Mapping[str, np.ndarray], source: str
) -> tuple[dict[str, Any] | None, list[Slot]]:
    """The task and the weights of its head. A head that serves no task here is left to be reported as unused."""
    classes = stored.get("architectures")
    architecture = str(classes[0]) if isinstance(classes, list) and classes else ""
    name = next((name for name, (ending, _) in HEADS.items() if architecture.endswith(f"Bert{ending}")), None)
    if name is None:
        return None, []
    layer = HEADS[name][1]
    kernel = arrays.get(f"{layer}.weight")
    if kernel is None or kernel.ndim != 2:
        logger.warning("%s is a %s, but its weights lack %s.weight: it has no head.", source, architecture, layer)
        return None, []
    units = {"qa": 2, "choice": 1}.get(name, len(kernel))

    task: dict[str, Any] = {"name": name}
    if name == "classify":
        if stored.get("problem_type") == PROBLEM_TYPES["multilabel"]:
            task["name"] = "multilabel"
        elif units == 1:
            task["name"] = "regress"
        elif stored.get("problem_type") == PROBLEM_TYPES["regress"]:
            logger.warning("The head of %s predicts %d values, and `regress` takes one.", source, units)
            return None, []
        if CROSS_ENCODER_KEY in stored or "sentence_transformers" in stored:
            task["pair"] = True
    if config.causal and name in POOLED_TASKS:
        logger.warning("The head of %s reads [CLS], which in a left-to-right model has seen no text.", source)
        return None, []
    if task["name"] in ("classify", "multilabel", "tag"):
        task["labels"] = _labels(stored.get("id2label"), units, source)
    return task, list(layout.output_slots("head", layer, config.hidden_size, units))


def _labels(id2label: object, units: int, source: str) -> list[str]:
    if id2label is None:
        return [f"LABEL_{index}" for index in range(units)]  # transformers' default, which it does not save.
    numbers = [str(index) for index in range(units)]
    if not isinstance(id2label, dict) or set(id2label) != set(numbers) or len({*map(str, id2label.values())}) < units:
        raise InputError(
            f"the head has {units} outputs, so id2label in config.json must give {units} different labels, numbered "
            "from 0. Correct it.",
            path=source,
        )
    return [str(id2label[number]) for number in numbers]
