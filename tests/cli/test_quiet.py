import os
import platform
import pty
import signal
import subprocess
import sys

import pytest

NOTICES = (
    "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
    "I0000 00:00:1798512112.745007    2340 port.cc:153] oneDNN custom operations are on. You may see...\n"
)
PROGRAM = """
import os
from keras_bert.cli.quiet import quieten_libraries
quieten_libraries()
try:
    import tensorflow
except ImportError:
    os.write(2, b"failed\\n")
"""


def environment(**settings):
    return {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"} | settings


def load_stand_in(folder, code, stderr=subprocess.PIPE, **settings):
    """Imports a `tensorflow` that prints the notices, whatever the CPU, and then runs `code`."""
    (folder / "tensorflow.py").write_text(f"import os, sys\nos.write(2, {NOTICES.encode()!r})\n{code}\n")
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(command, cwd=folder, env=environment(**settings), stdout=subprocess.PIPE, stderr=stderr)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other builds of TensorFlow may lack oneDNN")
def test_a_command_says_nothing_of_onednn(vocabulary, tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary.tokens) + "\n")
    (tmp_path / "text.txt").write_text("the cat\n")
    command = [sys.executable, "-m", "keras_bert", "tokenize", "--vocab", "vocab.txt", "--input", "text.txt"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(TF_ENABLE_ONEDNN_OPTS="1"), capture_output=True, text=True
    )
    assert done.returncode == 0 and '"cat"' in done.stdout
    assert done.stderr == "No casing is stored with vocab.txt. Going by its tokens, it is uncased.\n"


def test_other_messages_pass_unchanged(tmp_path):
    done = load_stand_in(tmp_path, r"os.write(2, b'E0000 no driver in caf\xe9\nunfinished')")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"E0000 no driver in caf\xe9\nunfinished")


def test_standard_error_is_restored_after_a_failed_import(tmp_path):
    assert load_stand_in(tmp_path, "raise ImportError").stderr == b"failed\n"


def test_the_last_words_of_a_crash_are_shown(tmp_path):
    done = load_stand_in(tmp_path, rf"os.write(2, b'F0000 needs AVX\n'); os.kill(os.getpid(), {signal.SIGKILL:d})")
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"F0000 needs AVX\n")


def test_whoever_asks_for_every_message_gets_the_notices(tmp_path):
    assert load_stand_in(tmp_path, "", TF_CPP_MIN_LOG_LEVEL="0").stderr.decode() == NOTICES


def test_a_progress_bar_finds_its_terminal_during_the_import(tmp_path):
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        assert load_stand_in(tmp_path, "print(sys.stderr.isatty())", stderr=terminal).stdout == b"True\n"


def test_a_closed_standard_error_is_no_obstacle():
    command = ["sh", "-c", '"$0" -m keras_bert --version 2>&-', sys.executable]
    assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.startswith(b"keras-bert ")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("settings", [{}, {"TF_CPP_MIN_LOG_LEVEL": "0"}])
def test_a_mistake_keeps_its_status_when_its_message_cannot_be_written(tmp_path, settings):
    command = [sys.executable, "-m", "keras_bert", "inspect", tmp_path / "nothing"]
    with open("/dev/full", "wb") as disk:
        assert subprocess.run(command, stderr=disk, env=environment(PYTHONUNBUFFERED="", **settings)).returncode == 2
