"""`keras-bert inspect`."""

from typing import Annotated

import typer

from keras_bert.cli.options import emit


def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A records folder, or shards as a folder, file or glob.")],
    vocab: Annotated[
        str | None, typer.Option("--vocab", metavar="VOCAB", help="The vocabulary of shards that have no manifest.")
    ] = None,
    examples: Annotated[int, typer.Option(min=0, metavar="N", help="How many records to decode.")] = 3,
) -> None:
    """Verify pre-training records, and print their statistics and some examples."""
    from keras_bert.records.inspection import inspect_records

    emit(inspect_records(path, vocab, examples=examples))
