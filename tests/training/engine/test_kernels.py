import os
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from training_runs import NO_DROPOUT, SIZES, as_flags, largest_gap, run_to_end, weights_of

from keras_bert.runtime.kernels import use_onednn_products
from keras_bert.runtime.precision import cpu_has_bfloat16

FLAG = "--xla_cpu_experimental_onednn_custom_call"


@pytest.mark.parametrize(
    ("own", "seen"),
    [(None, [[f"{FLAG}=true"]]), ("--a=1", [[f"{FLAG}=true", "--a=1"]]), (f"{FLAG}=false", []), ("flags.txt", [])],
)
def test_the_users_own_flags_hold_and_the_environment_is_left_as_it_was(monkeypatch, own, seen):
    monkeypatch.setenv("XLA_FLAGS", own or "")
    if own is None:
        monkeypatch.delenv("XLA_FLAGS")
    monkeypatch.setattr(tf, "__version__", "2.22.0")
    found = []
    compiling = mock.Mock(side_effect=lambda _: found.append(os.environ["XLA_FLAGS"].split()))
    monkeypatch.setattr(tf, "function", mock.Mock(return_value=compiling))
    use_onednn_products()
    assert (found, os.environ.get("XLA_FLAGS")) == (seen, own)


@pytest.mark.integration
@pytest.mark.skipif(not cpu_has_bfloat16(), reason="needs a CPU with bfloat16")
def test_training_through_onednn_follows_float32_and_repeats_bit_for_bit(records, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    sizes = SIZES | {"hidden_size": 128, "intermediate_size": 512}  # XLA keeps small products to itself.
    settings = sizes | NO_DROPOUT | {"steps": 8, "batch_size": 32, "warmup": 0, "learning_rate": 1e-4}

    def trained(name, **changes):
        job = ["pretrain", "--data", records, "--output", tmp_path / name, *as_flags(settings | changes)]
        run_to_end(*job, xla_flags=f"--xla_dump_to={tmp_path / 'programs' / name}")
        programs = (tmp_path / "programs" / name).glob("*after_optimizations.txt")
        return weights_of(tmp_path / name), any("__onednn$matmul" in program.read_text() for program in programs)

    (exact, exact_calls), (rough, calls), (again, _) = trained("a", precision="float32"), trained("b"), trained("c")
    start, _ = trained("start", learning_rate=1e-12, xla=False)
    assert calls and not exact_calls
    assert largest_gap(rough, again) == 0
    for name in (name for name in start if name.endswith("kernel") and name.startswith("block")):
        moved = exact[name] - start[name]
        assert np.linalg.norm(rough[name] - exact[name]) < 0.1 * np.linalg.norm(moved), name
