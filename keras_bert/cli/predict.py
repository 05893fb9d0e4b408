import itertools
import logging
import sys
from typing import Annotated

import typer

from keras_bert.cli import options

logger = logging.getLogger(__name__)


def command(
    model: options.Model,
    task: options.TaskName = None,
    input: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="FILE", help="Plain lines, JSON lines or a table. Repeats.  [default: stdin]"),
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Rows to read ahead.  [default: 2048; 1 from a terminal]")
    ] = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    assignments: options.Assignments = None,
) -> None:
    """Print one answer for each input row, in order."""
    settings = options.overrides(assignments)
    from keras_bert.readers import Columns, read_inputs
    from keras_bert.tasks.loading import load
    from keras_bert.tasks.predictor import ROWS_AT_ONCE

    predictor = load(model, task, **settings)
    columns = Columns(text_column, text_pair_column)
    rows = read_inputs(input or [], predictor.task.inputs, predictor.task.optional_inputs, columns)
    typed = not input and sys.stdin is not None and sys.stdin.isatty()
    truncated = 0
    while chunk := list(itertools.islice(rows, batch_size or (1 if typed else ROWS_AT_ONCE))):
        for answer in predictor.predict(chunk):
            truncated += answer["truncated"]
            options.emit(answer)
    if truncated:
        logger.warning("%s input(s) were too long for the model, and are marked `truncated`.", f"{truncated:,}")
