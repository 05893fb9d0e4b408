"""`keras-bert export`."""

from typing import Annotated

import typer

from keras_bert.cli.options import Assignments, MaxSeqLength, Model, Output, Overwrite, emit, overrides


def command(
    model: Model,
    output: Output,
    task: Annotated[str | None, typer.Option(help="What the export does, if not what the model was tuned for.")] = None,
    format: Annotated[str, typer.Option(metavar="savedmodel|huggingface", help="What to write.")] = "savedmodel",
    quantize: Annotated[str | None, typer.Option(metavar="int8", help="Store the weights in 8 bits.")] = None,
    version: Annotated[int | None, typer.Option(help="The version to write. By default, the next.")] = None,
    max_seq_length: MaxSeqLength = None,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a SavedModel that answers raw text in TensorFlow Serving, or a folder for transformers."""
    from keras_bert.serving.export import export

    arguments = {"task": task, "format": format, "quantize": quantize, "version": version, "overwrite": overwrite}
    options = overrides(assignments, max_seq_length=max_seq_length)
    emit(export(model, output, **arguments, **options))  # type: ignore[arg-type]
