"""Settings of jobs and models: defaults, then a YAML file, then the caller's overrides."""

import importlib.resources
import os
import posixpath
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic
import yaml

from keras_bert.errors import InputError, nearest
from keras_bert.storage import paths

SECTIONS = ("model", "vocab", "prepare", "pretrain", "finetune", "task", "distill")

Config = paths.PathLike | None
"""The name of a shipped config, or a YAML file."""


class Settings(pydantic.BaseModel):
    """A frozen group of settings that refuses unknown keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def shipped_configs() -> dict[str, str]:
    folder = importlib.resources.files("keras_bert_configs")
    return {file.name.removesuffix(".yaml"): str(file) for file in folder.iterdir() if file.name.endswith(".yaml")}


def _find(config: paths.PathLike, beside: str = "") -> str:
    name, shipped = os.fspath(config), shipped_configs()
    path = paths.join(beside, name) if paths.is_local(name) else name
    if paths.exists(path) and not paths.isdir(path):
        return path
    if name in shipped:
        return shipped[name]
    raise InputError(
        f"no config '{name}'.{nearest(name, shipped)} Give a file or one of: {', '.join(sorted(shipped))}."
    )


class _Loader(yaml.SafeLoader):
    """PyYAML lets the second of two equal keys win silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(path: str) -> dict[str, Any]:
    try:
        content = yaml.load(paths.read_bytes(path), _Loader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"this is not valid YAML: {error.problem}.", path=path, line=line) from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError("this is not YAML text. Save the config as UTF-8.", path=path) from error
    if not isinstance(content, dict):
        raise InputError(f"a config is a mapping with the sections {', '.join(SECTIONS)}.", path=path)
    return content


def _read_sections(path: str, within: tuple[str, ...] = ()) -> dict[str, dict[str, Any]]:
    if path in within or len(within) > 20:
        raise InputError("this config extends itself. Remove the loop.", path=path)
    content = _parse(path)
    parents = content.pop("extends", None) or []
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for parent in parents if isinstance(parents, list) else [parents]:
        for name, values in _read_sections(_find(str(parent), posixpath.dirname(path)), (*within, path)).items():
            sections[name].update(values)
    for name, values in content.items():
        if name not in SECTIONS or not isinstance(values or {}, dict):
            hint = nearest(str(name), SECTIONS) if name not in SECTIONS else ""
            raise InputError(f"'{name}' is not a section.{hint} Put settings under {', '.join(SECTIONS)}.", path=path)
        sections[name].update(values or {})
    return sections


def gather(config: Config, overrides: Mapping[str, Any], **wanted: type[Settings]) -> dict[str, dict[str, Any]]:
    """The values given for each wanted section. An override is named `key` or `section.key`."""
    path = _find(config) if config is not None else None
    stored = _read_sections(path) if path else {}
    values = {section: dict(stored.get(section, {})) for section in wanted}
    for section, cls in wanted.items():
        for key in values[section]:
            if key not in cls.model_fields:
                raise InputError(
                    f"unknown setting '{key}' in {section}.{nearest(str(key), cls.model_fields)}", path=path
                )
    owners = {
        name: (section, key)
        for section, cls in wanted.items()
        for key in cls.model_fields
        for name in (key, f"{section}.{key}")
    }
    for name, value in overrides.items():
        if name not in owners:
            raise InputError(f"unknown setting '{name}'.{nearest(name, owners)}")
        section, key = owners[name]
        values[section][key] = value
    return values


def validate(cls: type[S], values: Mapping[str, Any], path: paths.PathLike | None = None) -> S:
    try:
        return cls.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        setting = f"{first['loc'][0]} cannot be {first['input']!r}: " if first["loc"] else ""
        raise InputError(f"{setting}{cause}.", path=path) from error


def load_settings(cls: type[S], section: str, config: Config, overrides: Mapping[str, Any]) -> S:
    return validate(cls, gather(config, overrides, **{section: cls})[section])


def save_settings(path: paths.PathLike, **sections: Settings) -> None:
    """Write resolved settings as a file that `--config` takes."""
    content = {name: settings.model_dump(mode="json") for name, settings in sections.items()}
    paths.write_bytes(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode())
