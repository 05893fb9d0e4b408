"""Prose from the documentation strings of installed libraries. Their source is parsed, and never imported."""

import ast
import importlib.util
import random
import re
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

_PROSE = re.compile(r"[A-Z].*[a-z)`]\.")
_CODE = re.compile(r">>>|::|[=|{}\\]|--|https?:")


def paragraphs(docstring: str) -> Iterator[str]:
    """The paragraphs that are sentences, and not examples, tables or lists of arguments."""
    for block in re.split(r"\n\s*\n", docstring):
        lines = textwrap.dedent(block).splitlines()
        text = " ".join(block.split())
        flush = not any(line[:1].isspace() for line in lines)
        if flush and len(text.split()) >= 6 and _PROSE.fullmatch(text) and not _CODE.search(text):
            yield text


def _docstrings(path: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes: list[ast.AST] = [ast.parse(path.read_bytes())]
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            yield ast.get_docstring(node) or ""
            nodes.extend(node.body)


def documents(library: str, characters: int, seen: set[str]) -> Iterator[list[str]]:
    """The paragraphs of randomly chosen modules, up to about `characters`. None is in `seen`, and each joins it."""
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        return
    root = Path(spec.origin).parent
    modules = sorted(path for path in root.rglob("*.py") if "test" not in str(path.relative_to(root)))
    random.Random(library).shuffle(modules)
    for path in modules:
        found = dict.fromkeys(text for docstring in _docstrings(path) for text in paragraphs(docstring))
        if len(new := [text for text in found if text not in seen]) >= 3:
            seen.update(new)
            yield new
            if (characters := characters - sum(map(len, new))) <= 0:
                return
