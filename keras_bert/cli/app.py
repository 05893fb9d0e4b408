"""The entry point: finds the command, and turns failures into one message and an exit status."""

import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

import typer

from keras_bert.cli.quiet import quieten_libraries
from keras_bert.errors import InputError

COMMANDS = (
    "demo",
    "vocab",
    "prepare",
    "tokenize",
    "inspect",
    "pretrain",
    "finetune",
    "distill",
    "evaluate",
    "predict",
    "export",
    "probe",
)


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback()
    def root() -> None:
        """BERT for TensorFlow: from documents to a SavedModel that answers raw text."""

    for name in COMMANDS:
        command = importlib.import_module(f"keras_bert.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


class _StandardError(logging.Handler):
    """Looks the stream up each time, because a progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _log_to_standard_error() -> None:
    for name in ("keras_bert", "keras_bert_pipelines"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_StandardError()], False
        logger.setLevel(logging.INFO)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        build_app()(list(arguments), prog_name="keras-bert")
    except SystemExit as stop:
        return int(stop.code or 0)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}.", file=sys.stderr)
        return 2
    return 0


def main() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    quieten_libraries()
    _log_to_standard_error()
    status = run(sys.argv[1:])
    if status == 128 + signal.SIGINT:
        print("interrupted", file=sys.stderr)
    sys.exit(status)
