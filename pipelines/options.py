"""Beam's options, checked: Beam itself drops a mistyped one with a warning."""

import argparse
import contextlib
import importlib
import importlib.util
from collections.abc import Sequence
from typing import NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, SetupOptions, StandardOptions, WorkerOptions

from keras_bert.errors import InputError, nearest

LOCAL = "FnApiRunner"
DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"

# Beam's DirectRunner would try Prism first, which downloads a binary. Its list of names lacks Dask.
_ALIASES = {"direct": LOCAL, "switchingdirect": LOCAL, "fnapi": LOCAL, "dask": DASK}


def _runner_name(given: str | None) -> str:
    if given is None:
        return LOCAL
    short = given.rpartition(".")[2].lower().removesuffix("runner")
    if short in _ALIASES:
        return _ALIASES[short]
    known = [*StandardOptions.KNOWN_RUNNER_NAMES, "DaskRunner"]
    if "." not in given and short not in {name.lower().removesuffix("runner") for name in known}:
        raise InputError(f"unknown Beam runner '{given}'.{nearest(given, known)}")
    return given


def _refuse(message: str) -> NoReturn:
    raise InputError(f"Beam options: {message}.")


def _check(arguments: list[str]) -> None:
    def parse(parser: argparse.ArgumentParser) -> None:
        parser.error = _refuse  # type: ignore[method-assign]
        _, unknown = parser.parse_known_args(arguments)
        if unknown:
            names = [word.strip("[]") for word in parser.format_usage().split() if word.startswith("[--")]
            option = unknown[0].partition("=")[0]
            raise InputError(f"unknown Beam option '{option}'.{nearest(option, names)}")

    # This hook is the public way to the parser that knows every option.
    PipelineOptions([]).get_all_options(add_extra_args_fn=parse)


def _check_packaging(options: PipelineOptions) -> None:
    """Dataflow would find out after minutes of starting machines."""
    setup, image = options.view_as(SetupOptions), options.view_as(WorkerOptions).sdk_container_image
    if not (image or setup.extra_packages or setup.setup_file or setup.requirements_file):
        raise InputError(
            "Dataflow's workers need keras-bert-kit. Pass its wheel as --extra_package, "
            "or an image that has it as --sdk_container_image."
        )


def parse_options(arguments: Sequence[str]) -> PipelineOptions:
    """Options with a named runner: the local one, unless the arguments choose another."""
    arguments = arguments.split() if isinstance(arguments, str) else list(arguments)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--runner")
    runner = LOCAL
    with contextlib.suppress(argparse.ArgumentError):  # `_check` reports it.
        runner = _runner_name(parser.parse_known_args(arguments)[0].runner)
    if runner == DASK:
        if not importlib.util.find_spec("distributed"):
            raise InputError("the Dask runner is not installed. Run: pip install 'keras-bert-kit[dask]'.")
        importlib.import_module(DASK.rpartition(".")[0])  # It registers its options.
        if not any(argument.startswith(("--dask_npartitions", "--dask_partition_size")) for argument in arguments):
            # Our elements are megabytes of work each, and Dask keeps a partition's output in memory.
            arguments.append("--dask_partition_size=1")
    if arguments:
        _check(arguments)
    options = PipelineOptions([*arguments, f"--runner={runner}"])
    if "dataflow" in runner.lower():
        _check_packaging(options)
    return options
