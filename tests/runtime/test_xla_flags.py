import subprocess
import sys

PROGRAM = """
import tensorflow as tf
from keras_bert.runtime.kernels import use_onednn_products

use_onednn_products()
print(int(tf.function(tf.square, jit_compile=True)(tf.constant(3.0))))
"""


def test_the_installed_xla_knows_every_flag_that_it_is_given(monkeypatch):
    """On any processor. XLA reads its flags once, so this takes a new process."""
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "9\n"), done.stderr
