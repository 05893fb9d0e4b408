"""Rewrites the docs' tables of settings from the classes that define them.

python scripts/settings_tables.py
"""

import json
import re
from pathlib import Path

from keras_bert.layers.config import BertConfig
from keras_bert.tasks.generate import Generate
from keras_bert.tasks.task import Task
from keras_bert.training.settings import Execution, PretrainSettings

DOCS = Path(__file__).parents[1] / "docs"
FIELDS = {
    "model": BertConfig.model_fields,
    "generate": {key: field for key, field in Generate.model_fields.items() if key not in Task.model_fields},
    "execution": Execution.model_fields,
    "pretrain": {
        key: field for key, field in PretrainSettings.model_fields.items() if key not in Execution.model_fields
    },
}
_TABLE = re.compile(r"(<!-- settings: (\w+) -->\n).*?(<!-- end of settings -->)", re.DOTALL)


def table(name: str) -> str:
    rows = ["| Setting | Default | Meaning |\n|---|---|---|\n"]
    for key, field in FIELDS[name].items():
        default = field.default if isinstance(field.default, str) and field.default else json.dumps(field.default)
        rows.append(f"| `{key}` | `{default}` | {field.description} |\n")
    return "".join(rows)


def refreshed(page: str) -> str:
    return _TABLE.sub(lambda found: found[1] + table(found[2]) + found[3], page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        if (page := refreshed(old := path.read_text(encoding="utf-8"))) != old:
            path.write_text(page, encoding="utf-8")
