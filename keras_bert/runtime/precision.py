"""Which number format the hardware is fastest in, and building models that compute in it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf

from keras_bert.temporary import shared

_AMPERE = (8, 0)


def _cpu_has_any(*flags: str) -> bool:
    with contextlib.suppress(OSError):
        return not set(flags).isdisjoint(Path("/proc/cpuinfo").read_text().split())
    return False


def cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return _cpu_has_any("avx512_bf16", "amx_bf16")


def cpu_lacks_vnni() -> bool:
    """An x86 processor that cannot sum products of bytes into 32 bits in one instruction."""
    return _cpu_has_any("sse2") and not _cpu_has_any("avx512_vnni", "avx_vnni")


def best_precision(on_tpu: bool) -> str:
    if on_tpu:
        return "bfloat16"
    if gpus := tf.config.get_visible_devices("GPU"):
        capabilities = [
            tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0)) for gpu in gpus
        ]
        return "bfloat16" if min(capabilities) >= _AMPERE else "float32"
    return "bfloat16" if cpu_has_bfloat16() else "float32"


@contextlib.contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """For the layers that are made in here. Their weights stay float32."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32" if precision == "float32" else f"mixed_{precision}")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


@shared
@contextlib.contextmanager
def without_tf32() -> Iterator[None]:
    """GPUs since Ampere multiply float32 with 10 bits of mantissa unless told not to, which is off by about 1e-3."""
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)
