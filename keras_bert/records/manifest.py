"""`manifest.json`, which says what a records folder holds, and the mark of a job that has not finished.

A job calls `start_folder`, writes its shards (see `shards.py`) and calls `finish_folder`.
"""

import posixpath
from typing import Any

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


class Shard(Settings):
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
    max_predictions_per_seq: int = pydantic.Field(ge=1, description="The width of the mask features.")
    objective: Objective = pydantic.Field(description="What `next_sentence_labels` means.")
    masks_written: bool = pydantic.Field(description="False: the mask features are zeros, and the reader masks.")
    masked_lm_prob: float = pydantic.Field(0.15, gt=0, le=1, description="The share of tokens to mask.")
    whole_word_masking: bool = pydantic.Field(False, description="Whether the pieces of a word are masked together.")


class Manifest(Layout):
    vocabulary_sha256: str = pydantic.Field(description="The hash of the vocabulary beside the shards.")
    settings: dict[str, Any] = pydantic.Field(default_factory=dict, description="The job's resolved settings.")
    corpus: dict[str, Any] = pydantic.Field(
        default_factory=dict, description="What shards cannot tell: `documents`, tokens, what was skipped and why."
    )
    statistics: dict[Split, dict[str, Any]] = pydantic.Field(
        default_factory=dict, description="`Statistics.summary` of each split."
    )
    warnings: list[str] = pydantic.Field(default_factory=list, description="What looked wrong to the job.")
    shards: dict[Split, list[Shard]] = pydantic.Field(description="The shards of each split, in order.")


def start_folder(folder: paths.PathLike, *, overwrite: bool = False) -> None:
    """Mark a folder as in progress, and delete the shards of an earlier job. Other files are left alone.

    What a killed job left needs no `overwrite`. Finished records, ours or foreign, do.
    """
    if paths.exists(folder) and not paths.isdir(folder):
        raise InputError("this is a file. Give a folder to write the records to.", path=folder)
    names = paths.listdir(folder) if paths.isdir(folder) else []
    earlier = [name for name in names if name == MANIFEST or name.endswith(SHARD_SUFFIX)]
    if earlier and IN_PROGRESS not in names and not overwrite:
        raise InputError("this folder already holds records. Choose another, or pass --overwrite.", path=folder)
    paths.write_bytes(paths.join(folder, IN_PROGRESS), b"The job that writes this folder has not finished.\n")
    for name in earlier:
        paths.remove(paths.join(folder, name))
    _remove_leftovers(folder, also=f"{SHARD_SUFFIX}.index")


def finish_folder(folder: paths.PathLike, manifest: Manifest, vocabulary: Vocabulary) -> None:
    """Save the vocabulary and the manifest, and take the mark away. Only now can the folder be read."""
    _remove_leftovers(folder)
    vocabulary.save(folder)
    write_stamped(paths.join(folder, MANIFEST), _KIND, _VERSION, manifest.model_dump(mode="json"))
    paths.remove(paths.join(folder, IN_PROGRESS))


def _remove_leftovers(folder: paths.PathLike, also: str | tuple[()] = ()) -> None:
    """Delete the half-written files of killed workers, and files whose names end in `also`."""
    for place in filter(paths.isdir, (folder, paths.join(folder, INDEX_FOLDER))):
        for name in paths.listdir(place):
            if paths.is_unfinished(name) or name.endswith(also):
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
