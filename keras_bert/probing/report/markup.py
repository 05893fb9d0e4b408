"""Templates, and the colours that all figures share. Whatever a template prints is escaped."""

import re
from typing import Any

import jinja2
import markupsafe

BLUE, ORANGE, GREEN, GREY, INK = "#1f6fb2", "#d9601a", "#1a9470", "#8b929b", "#1d2430"
CLUSTER_COLOURS = (BLUE, ORANGE, GREEN, "#c2549d", "#d9a400", "#5fb7e5", "#6b4fbb", "#7a5537")
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def _finalize(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.1f}"
    return printable(value) if isinstance(value, str) and not isinstance(value, markupsafe.Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("keras_bert.probing.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"BLUE": BLUE, "ORANGE": ORANGE, "GREY": GREY, "INK": INK, "FONT": FONT}
_TEMPLATES.filters |= {
    "percent": lambda value: "–" if value is None else f"{value:.1%}",
    "fixed": lambda value: "–" if value is None else f"{value:.2f}",
    "signed": "{:+.2f}".format,
    "thousands": "{:,}".format,
}


def fill(template: str, /, **values: Any) -> markupsafe.Markup:
    """Floats print with one decimal, which suits coordinates. Figures go through a filter."""
    return markupsafe.Markup(_TEMPLATES.get_template(template).render(values))
