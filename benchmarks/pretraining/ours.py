"""Pre-trains one model, and stores its held-out loss against time in FOLDER/NAME.json.

    python benchmarks/pretraining/ours.py RECORDS FOLDER NAME [KEY=VALUE...]

The settings are those of `keras_bert.pretrain`, such as `config=modern-tiny minutes=10`. It uses only public names, so
it also runs with release 0.1.0 installed. A run that is stored is not repeated.
"""

import argparse
import json
import logging
import re
import time
from pathlib import Path

import yaml

import keras_bert


class Curve(logging.Handler):
    """Notes the time of each evaluation that the job logs."""

    def __init__(self) -> None:
        super().__init__()
        self.began = time.monotonic()
        self.points: list[tuple[float, float]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.match(r"Step [\d,]+:.*masked_lm_loss ([\d.]+)", record.getMessage()):
            self.points.append(((time.monotonic() - self.began) / 60, float(found[1])))


def main() -> None:
    if hasattr(keras_bert, "tune_process"):  # Release 0.1.0 does it unasked.
        keras_bert.tune_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("records")
    parser.add_argument("folder", type=Path)
    parser.add_argument("name")
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_args()
    if (stored := arguments.folder / f"{arguments.name}.json").exists():
        return
    if (output := arguments.folder / arguments.name).exists():
        parser.error(f"{output} holds a stopped run, whose time is lost. Delete it.")
    settings = {key: yaml.safe_load(value) for key, value in (one.split("=", 1) for one in arguments.settings)}
    pretrain, logger = keras_bert.pretrain, logging.getLogger("keras_bert")  # Imports are not timed, for anyone.
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    logger.addHandler(curve := Curve())
    cpu_before, result = time.process_time(), pretrain(arguments.records, output, **settings)
    times = {"minutes": (time.monotonic() - curve.began) / 60, "cpu_minutes": (time.process_time() - cpu_before) / 60}
    found = {"settings": settings, "steps": result["steps"], **times, "curve": curve.points}
    stored.write_text(json.dumps(found | keras_bert.evaluate(output, arguments.records)))
    print(arguments.name, stored.read_text())


if __name__ == "__main__":
    main()
