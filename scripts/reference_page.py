"""Writes docs/reference.md from the commands, the settings classes and the public names.

python scripts/reference_page.py
"""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from public_api import PACKAGES, SETTINGS, commands, members, signature, spellings

from keras_bert.settings import shipped_configs

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

_CORPUS, _TRAINING, _EXECUTION = "corpora.md#formats", "pretraining.md#settings", "scaling.md#execution-settings"
TABLES = {
    "model": ["models.md#settings"],
    "vocab": ["vocabulary.md#settings", _CORPUS],
    "prepare": ["prepare.md#settings", _CORPUS],
    "pretrain": [_TRAINING, _EXECUTION],
    "finetune": ["fine-tuning.md#settings", _TRAINING, _EXECUTION],
    "distill": ["smaller-models.md#distillation", _TRAINING, _EXECUTION],
    "evaluate": ["pretraining.md#evaluating"],
    "task": ["tasks.md"],
}
"""Where each group of settings is explained. A key is listed under the first of these pages that names it."""

_OPENING = """\
<!-- Written by `make docs`. Change the code that it is made from, not this page. -->

# Reference

[Commands](#commands), [settings](#settings) and the [Python API](#python-api). Python names that are not on this page
may change in any release.

## Commands

Results go to standard output as JSON, and everything else to standard error. `MODEL` is any
[checkpoint](checkpoints.md), and `VOCAB` a [vocabulary](vocabulary.md#loading-one) or a `MODEL`. A flag that is named
after a setting takes its default from there. TensorFlow's own log is hidden: `TF_CPP_MIN_LOG_LEVEL=0` shows it.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 2 | A mistake in the input, or a lack of memory, disk or network. One message says which |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. Training [continues](pretraining.md#stopping-and-continuing) when run again |
| 141 | The reader of standard output left early, as `head` does |
"""
_SETTINGS = """\
## Settings

Give them as `--set KEY=VALUE`, as keywords in Python, or under their section in a [config](data-files.md#configs).
The keys of each task go under `task`. Those of `evaluate` are for pre-training records, and are in no config.
"""
_PYTHON = """\
## Python API

Each job returns what its command prints. `help(keras_bert.finetune)` explains the arguments. The models are Keras
models, and the stages are Beam `PTransform`s, with all that those inherit.
"""


def _table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in (titles, *rows)]
    return "".join([lines[0], "|---" * len(list(titles)) + "|\n", *lines[1:]])


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _flag(parameter: Any) -> tuple[str, str]:
    names = spellings(parameter)
    if parameter.param_type_name == "option" and not parameter.is_flag:
        names[-1] += f" {parameter.metavar or 'VALUE'}"
    meaning, _, shown = parameter.help.partition("  [default: ")
    default = shown.removesuffix("]") or (parameter.default if parameter.default is not False else None)
    note = " Required." if parameter.required else "" if default is None else f" Default: {default}."
    return _code(names), meaning + note


def _commands() -> Iterator[str]:
    for name, command in commands():
        yield f"### `{name}`\n\n{inspect.cleandoc(command.help)}\n"
        if command.params:
            yield _table(("Flag", "Meaning"), map(_flag, command.params))


def _settings(section: str) -> Iterator[tuple[str, str, str]]:
    keys = list(SETTINGS[section].model_fields)
    group, _, task = section.partition(" ")
    for target in TABLES[group]:
        text = (PAGE.parent / target.partition("#")[0]).read_text(encoding="utf-8")
        named = [key for key in keys if (f"`{key}`" if task else f"\n| `{key}` |") in text]
        keys = [key for key in keys if key not in named]
        link = f"[{text.splitlines()[0].removeprefix('# ')}]({target})"
        if named:
            yield f"`{group}`" + f" for `{task}`" * bool(task), _code(named), link
    if keys:
        raise LookupError(f"Explain {_code(keys)} of {section} in one of {TABLES[group]}.")


def _names(package: ModuleType) -> Iterator[str]:
    for name in package.__all__:
        thing = getattr(package, name)
        summary = " ".join(inspect.cleandoc(thing.__doc__).split("\n\n")[0].split())
        yield f"- `{name}{signature(thing)}`<br>{summary}\n"
        yield from (f"  - `.{member}`\n" for member in (members(thing) if inspect.isclass(thing) else ()))


def page() -> str:
    return "\n".join(
        [
            _OPENING,
            *_commands(),
            _SETTINGS,
            _table(("Section", "Keys", "Explained in"), (row for section in SETTINGS for row in _settings(section))),
            "The shipped configs are [sizes](models.md#sizes) and [recipes](pretraining.md#recipes): "
            f"{_code(sorted(shipped_configs()))}.\n",
            _PYTHON,
            *(f"### `{package.__name__}`\n\n{''.join(_names(package))}" for package in PACKAGES),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
