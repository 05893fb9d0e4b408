"""Model sizes and recipes, as YAML files that `--config NAME` finds."""
