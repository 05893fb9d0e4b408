"""Named arrays in a safetensors file, which holds nothing that can run."""

import errno
import os
from collections.abc import Mapping

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which some checkpoints are stored)
import numpy as np
import safetensors
import safetensors.numpy

from keras_bert.errors import InputError
from keras_bert.storage import paths


def write_arrays(
    path: paths.PathLike, arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None
) -> None:
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with paths.writing_by_name(path) as name:
        # The library makes files that only their owner can read: restore what the umask gives a new file.
        with open(name, "wb"):
            mode = os.stat(name).st_mode
        try:
            safetensors.numpy.save_file(contiguous, name, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error
        os.chmod(name, mode)


def read_arrays(path: paths.PathLike) -> dict[str, np.ndarray]:
    if not paths.exists(path):
        raise InputError("this file is missing. Copy the whole folder again.", path=path)
    with paths.reading_by_name(path) as name:
        try:
            return safetensors.numpy.load_file(name)
        except safetensors.SafetensorError as error:
            raise InputError(f"this file is cut short or damaged ({error}). Copy it again.", path=path) from error
        except (TypeError, AttributeError) as error:
            message = f"NumPy lacks the type of an array in this file ({error}). Use weights of 16 or 32 bits."
            raise InputError(message, path=path) from error
