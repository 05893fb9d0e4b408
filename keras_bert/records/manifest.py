"""`manifest.json`, which says what a records folder holds, and the mark of a job that has not finished.

A job calls `start_folder`, then `withdraw_earlier` before it writes any shard (see `shards.py`), then `finish_folder`.
"""

import contextlib
import posixpath
from typing import Any, Literal, get_args

import pydantic

from keras_bert.errors import InputError
from keras_bert.records.schema import Objective, Split
from keras_bert.settings import Settings, validate
from keras_bert.storage import paths
from keras_bert.storage.stamped import read_stamped, write_stamped
from keras_bert.text.vocabulary import Vocabulary

MANIFEST = "manifest.json"
IN_PROGRESS = "IN_PROGRESS"
INDEX_FOLDER = "index"
SHARD_SUFFIX = ".tfrecord"

_KIND, _VERSION = "records", 1
# Stands beside earlier records that a job may replace, for as long as they are whole.
_REPLACING = ".replacing.unfinished"
# A later release may add fields. It raises the version only if a reader that ignores them would misread the records.
_OPEN_ENDED = pydantic.ConfigDict(extra="ignore")

_Normalization = Literal["lowercase", "strip_accents", "split_chinese"]


class Shard(Settings):
    model_config = _OPEN_ENDED

    name: str = pydantic.Field(description="The file's name in the folder.")
    records: int = pydantic.Field(ge=0, description="Records in the file.")
    bytes: int = pydantic.Field(ge=0, description="The file's size.")
    sha256: str = pydantic.Field(description="The file's checksum, as `sha256sum` prints it.")

    @pydantic.field_validator("name")
    @classmethod
    def _stays_in_the_folder(cls, name: str) -> str:
        if posixpath.basename(name) != name:
            raise ValueError("a shard's name has no folder in it")
        return name


class Layout(Settings):
    """What a reader must know to use the records."""

    max_seq_length: int = pydantic.Field(ge=1, lt=2**16, description="The width of the token features.")
    max_predictions_per_seq: int = pydantic.Field(ge=1, lt=2**16, description="The width of the mask features.")
    objective: Objective = pydantic.Field(description="What `next_sentence_labels` means.")
    masks_written: bool = pydantic.Field(description="False: the mask features are zeros, and the reader masks.")
    masked_lm_prob: float = pydantic.Field(0.15, gt=0, le=1, description="The share of tokens to mask.")
    whole_word_masking: bool = pydantic.Field(False, description="Whether the pieces of a word are masked together.")


class Manifest(Layout):
    model_config = _OPEN_ENDED

    vocabulary_sha256: str = pydantic.Field(description="The hash of the vocabulary beside the shards.")
    normalization: dict[_Normalization, bool] = pydantic.Field(
        default_factory=dict, description="How the text was normalised, which the hash does not cover."
    )
    settings: dict[str, Any] = pydantic.Field(default_factory=dict, description="The job's resolved settings.")
    corpus: dict[str, Any] = pydantic.Field(
        default_factory=dict, description="What shards cannot tell: `documents`, tokens, what was skipped and why."
    )
    statistics: dict[Split, dict[str, Any]] = pydantic.Field(
        default_factory=dict, description="`Statistics.summary` of each split."
    )
    warnings: list[str] = pydantic.Field(default_factory=list, description="What looked wrong to the job.")
    shards: dict[Split, list[Shard]] = pydantic.Field(description="The shards of each split, in order.")


def normalization_of(vocabulary: Vocabulary) -> dict[_Normalization, bool]:
    return {name: getattr(vocabulary, name) for name in get_args(_Normalization)}


def start_folder(folder: paths.PathLike, *, overwrite: bool = False) -> None:
    """Claim a folder for a job. Files that are not records are left alone.

    What a killed job left is deleted. Finished records, ours or foreign, need `overwrite`, and stay whole until
    `withdraw_earlier`: most of what can go wrong with a job does so before that.
    """
    paths.require_folder(folder)
    names = paths.listdir(folder) if paths.isdir(folder) else []
    if IN_PROGRESS in names or not any(name == MANIFEST or name.endswith(SHARD_SUFFIX) for name in names):
        _mark_in_progress(folder)
        _remove_all_but(folder, set())
    elif overwrite:
        paths.write_bytes(paths.join(folder, _REPLACING), b"")
    else:
        raise InputError("this folder already holds records. Choose another, or pass --overwrite.", path=folder)


def holds_earlier(folder: paths.PathLike) -> bool:
    """Whether the records in a started folder are still those that the job was to replace."""
    return paths.exists(paths.join(folder, _REPLACING))


def withdraw_earlier(folder: paths.PathLike) -> None:
    """Make the records that are to be replaced unreadable. Many workers may do this at once, or again at any time."""
    if holds_earlier(folder):
        _mark_in_progress(folder)
        with contextlib.suppress(FileNotFoundError):
            paths.remove(paths.join(folder, _REPLACING))


def finish_folder(folder: paths.PathLike, manifest: Manifest, vocabulary: Vocabulary) -> None:
    """Save the vocabulary and the manifest, and take the mark away. Only now can the folder be read."""
    _remove_all_but(folder, {shard.name for shards in manifest.shards.values() for shard in shards})
    vocabulary.save(folder)
    write_stamped(paths.join(folder, MANIFEST), _KIND, _VERSION, manifest.model_dump(mode="json"))
    paths.remove(paths.join(folder, IN_PROGRESS))


def _mark_in_progress(folder: paths.PathLike) -> None:
    paths.write_bytes(paths.join(folder, IN_PROGRESS), b"The job that writes this folder has not finished.\n")
    with contextlib.suppress(FileNotFoundError):  # Another worker was quicker.
        paths.remove(paths.join(folder, MANIFEST))


def _remove_all_but(folder: paths.PathLike, shard_names: set[str]) -> None:
    """Delete other shards with their indexes, and the half-written files of killed workers."""
    for place in filter(paths.isdir, (folder, paths.join(folder, INDEX_FOLDER))):
        for name in paths.listdir(place):
            shard = name.removesuffix(".index")
            if paths.is_unfinished(name) or (shard.endswith(SHARD_SUFFIX) and shard not in shard_names):
                paths.remove(paths.join(place, name))


def read_manifest(folder: paths.PathLike) -> Manifest | None:
    """A folder's manifest, or None if it has none. A folder that is in progress is refused."""
    if paths.exists(paths.join(folder, IN_PROGRESS)):
        raise InputError(
            "the job that writes these records is still running, or was stopped. "
            "Wait for it, or run `keras-bert prepare` again.",
            path=folder,
        )
    path = paths.join(folder, MANIFEST)
    return validate(Manifest, read_stamped(path, _KIND, _VERSION), path) if paths.exists(path) else None
