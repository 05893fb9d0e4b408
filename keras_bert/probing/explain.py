"""`probe explain`: which words drove a fine-tuned model's answer?"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from keras_bert.errors import InputError
from keras_bert.probing.job import Output, as_list
from keras_bert.progress import progress
from keras_bert.readers import Columns, read_inputs
from keras_bert.storage.paths import PathLike

logger = logging.getLogger(__name__)

_LARGEST_ERROR = 0.02

Text = str | Mapping[str, str]


def explain(
    model: PathLike,
    output: PathLike,
    *,
    texts: Text | Sequence[Text] = (),
    input: PathLike | Sequence[PathLike] = (),
    columns: Columns | None = None,
    label: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Share out a model's answers among the words of their inputs, by integrated gradients.

    Args:
        model: A model that was fine-tuned for `classify`, `multilabel` or `regress`.
        output: The folder for the report.
        texts: Texts, or mappings with a `text` and a `text_pair`.
        input: Files of more of them, as `predict` reads them.
        columns: Where the texts are in such files, if that cannot be inferred.
        label: The label to explain. By default, the one with the highest score.
        overwrite: Replace an earlier report in `output`.

    Returns:
        `examples`, each with an `attribution` for each of its `words`, and the path of the `report`.
    """
    rows: list[Any] = [{"text": text} if isinstance(text, str) else text for text in as_list(texts)]
    if not (rows or input):
        raise InputError("there is nothing to explain. Give --text, or a file as --input.")
    folder = Output(output, overwrite)
    from keras_bert.probing.attribution import Explainer
    from keras_bert.tasks.loading import load

    predictor = load(model)
    explainer, task = Explainer(predictor, label), predictor.task
    if input:
        rows += read_inputs(as_list(input), task.inputs, task.optional_inputs, columns or Columns())
    if not rows:
        raise InputError("there is nothing to explain: the input has no rows. Check the path.")
    examples = []
    with progress("Explaining", len(rows)) as bar:
        for row in rows:
            examples.append(explainer.explain(row))
            bar.advance()
    if truncated := sum(example["truncated"] for example in examples):
        logger.warning("%d input(s) were too long for the model, and are marked `truncated`.", truncated)
    if rough := sum(example["error"] > _LARGEST_ERROR for example in examples):
        logger.warning(
            "The attributions of %d input(s) miss the change in their score by over 2%%: see `error`.", rough
        )
    return folder.write({"kind": "explain", "model": str(model), "task": task.name, "examples": examples}, {})
