"""Has XLA multiply bfloat16 matrices with oneDNN on a CPU.

Its own kernels fall back to float32 for every gradient of a weight, which loses most of what bfloat16 gains.
"""

import os

import tensorflow as tf

_ONEDNN = "--xla_cpu_experimental_onednn_custom_call"
_RELEASES_WITH_THE_FLAG = ("2.21.", "2.22.")
"""XLA aborts the process on a flag that it does not know."""


def use_onednn_products() -> None:
    """XLA reads its flags once, at its first use in the process. After that, this changes nothing."""
    own = os.environ.get("XLA_FLAGS")
    names_a_file = own and not own.lstrip().startswith("--")
    if names_a_file or _ONEDNN in (own or "") or not tf.__version__.startswith(_RELEASES_WITH_THE_FLAG):
        return
    os.environ["XLA_FLAGS"] = f"{_ONEDNN}=true {own or ''}"
    try:
        tf.function(tf.square, jit_compile=True, autograph=False)(tf.zeros(()))
    finally:
        # A child process may have another release of XLA.
        if own is None:
            del os.environ["XLA_FLAGS"]
        else:
            os.environ["XLA_FLAGS"] = own
