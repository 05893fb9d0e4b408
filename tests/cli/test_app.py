import subprocess
import sys

import pytest

from keras_bert.cli.app import COMMANDS
from keras_bert.cli.options import overrides

LOADED = """
import sys
from keras_bert.cli.app import run
status = run(sys.argv[1:])
print(status, *sorted({"tensorflow", "keras", "apache_beam"} & sys.modules.keys()))
"""


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], "0"), (["pretrain", "--stepz", "3"], "2")])
def test_help_and_a_mistyped_flag_load_no_heavy_library(arguments, status):
    done = subprocess.run([sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == status


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(run_cli, command):
    outcome = run_cli(command, "--help")
    assert outcome.status == 0 and f"keras-bert {command}" in outcome.stdout


def test_a_mistake_gets_one_message_and_status_2(run_cli, tmp_path):
    outcome = run_cli("pretrain", "--data", tmp_path / "nothing", "--output", tmp_path / "run")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert outcome.stderr.startswith(f"error: {tmp_path / 'nothing'}: no file matches")


@pytest.mark.parametrize("key", ["output", "model", "config", "overwrite"])
def test_a_flag_given_as_a_setting_is_refused(run_cli, tmp_path, key):
    outcome = run_cli("pretrain", "--data", tmp_path, "--output", tmp_path / "run", "--set", f"{key}=x")
    assert outcome.status == 2 and f"--{key}" in outcome.stderr


def test_flags_win_over_assignments():
    values = overrides(["steps=3", "batch-size=4", "seed=5"], steps=7, seed=None)
    assert values == {"steps": 7, "batch_size": 4, "seed": 5}
