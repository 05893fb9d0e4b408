"""A package's public names, each imported when it is first used."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(
    package: str, homes: Mapping[str, str]
) -> tuple[list[str], Callable[[], list[str]], Callable[[str], Any]]:
    """The package's `__all__`, `__dir__` and `__getattr__`. `homes` gives the module of each name, within the package.

    Editors and type checkers cannot follow this. For them the package imports the same names under `TYPE_CHECKING`.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return pkgutil.resolve_name(f"{package}.{homes[name]}:{name}")

    return list(homes), lambda: list(homes), find
