"""Writes the shards, and when all are written, the manifest."""

from typing import NamedTuple

import apache_beam as beam

from keras_bert.errors import InputError
from keras_bert.records.manifest import (
    IN_PROGRESS,
    MANIFEST,
    Manifest,
    Shard,
    finish_folder,
    normalization_of,
    start_folder,
    withdraw_earlier,
)
from keras_bert.records.schema import SPLITS, Split
from keras_bert.records.shards import shard_name, write_shard
from keras_bert.records.statistics import Statistics
from keras_bert.settings import save_settings
from keras_bert.storage import paths
from keras_bert.text.vocabulary import Vocabulary
from keras_bert.text.vocabulary_files import TOKENS_FILE
from keras_bert_pipelines import milestones
from keras_bert_pipelines.masks import ShardFeatures
from keras_bert_pipelines.routing import Gather
from keras_bert_pipelines.runner import absolute
from keras_bert_pipelines.settings import PrepareSettings
from keras_bert_pipelines.tally import LISTED_DAMAGE, Tally

SETTINGS_FILE = "settings.yaml"


class _Written(NamedTuple):
    split: Split
    index_in_split: int
    shard: Shard | None
    statistics: Statistics
    tally: Tally


def _write(features: ShardFeatures, output: str, vocabulary: Vocabulary, scratch: str) -> _Written:
    split, index, count = features.split, features.index, features.count
    withdraw_earlier(output)
    shard = write_shard(output, shard_name(split, index, count), features.batches) if features.batches else None
    statistics = sum((Statistics.of(batch, vocabulary) for batch in features.batches), Statistics())
    if split == "train":
        milestones.reach(scratch, "Writing", str(index), 1 / count)
    return _Written(split, index, shard, statistics, features.tally)


def _corpus_warnings(tally: Tally, settings: PrepareSettings) -> list[str]:
    found, counts = tally.warnings(), tally.counts
    if settings.heldout_fraction and not counts["heldout_documents"]:
        found.append("There are too few documents to hold any out, so pre-training will have no held-out figures.")
    if counts["duplicates"] - counts["duplicates_removed"] > 0.05 * counts["documents"]:
        found.append(
            f"{counts['duplicates']:,} of {counts['documents']:,} documents repeat another. "
            "To remove them, pass --set deduplicate=true."
        )
    if settings.objective == "sentence_order" and counts["one_sentence_documents"]:
        found.append(f"{counts['one_sentence_documents']:,} documents have only one sentence, and so give no pair.")
    if counts["long_sentences_cut"] > 0.05 * counts["sentences"]:
        found.append(
            f"{counts['long_sentences_cut']:,} of {counts['sentences']:,} sentences were longer than a record, and "
            "were cut into pieces. Check --format and --max-seq-length."
        )
    return found


def _finish(written: list[_Written], output: str, vocabulary: Vocabulary, settings: PrepareSettings) -> Manifest:
    written = sorted(written, key=lambda item: item.index_in_split)
    tally = Tally.sum(item.tally for item in written)
    statistics = {split: sum((w.statistics for w in written if w.split == split), Statistics()) for split in SPLITS}
    made, stored = tally.counts.pop("examples"), sum(part.records for part in statistics.values())
    if made != stored:
        raise RuntimeError(f"{made:,} examples were made but {stored:,} written: the runner lost or repeated a bundle.")
    if not statistics["train"].records:
        raise InputError("the training documents are too short to give a record. Add more, or hold out fewer.")
    manifest = Manifest(
        max_seq_length=settings.max_seq_length,
        max_predictions_per_seq=settings.max_predictions,
        objective=settings.objective,
        masks_written=settings.masking == "written",
        masked_lm_prob=settings.masked_lm_prob,
        whole_word_masking=settings.whole_word_masking,
        vocabulary_sha256=vocabulary.sha256,
        normalization=normalization_of(vocabulary),
        settings=settings.model_dump(mode="json"),
        corpus=tally.summary(LISTED_DAMAGE),
        statistics={split: part.summary(settings.objective) for split, part in statistics.items()},
        warnings=_corpus_warnings(tally, settings)
        + statistics["train"].warnings(settings.objective, settings.masked_lm_prob),
        shards={split: [w.shard for w in written if w.split == split and w.shard] for split in SPLITS},
    )
    save_settings(paths.join(output, SETTINGS_FILE), prepare=settings)
    finish_folder(output, manifest, vocabulary)
    return manifest


def _check_nothing_else_is_replaced(folder: str, vocabulary: Vocabulary) -> None:
    """In a folder that is not one of records, these files may be a model's, or the only copy."""
    if any(paths.exists(paths.join(folder, name)) for name in (MANIFEST, IN_PROGRESS)):
        return
    tokens, settings = paths.join(folder, TOKENS_FILE), paths.join(folder, SETTINGS_FILE)
    if paths.exists(tokens) and Vocabulary.load(tokens) != vocabulary:
        raise InputError("another vocabulary would replace this one. Choose another --output.", path=tokens)
    if paths.exists(settings):
        raise InputError("the job's settings would replace this file. Choose another --output.", path=settings)


class WriteRecords(beam.PTransform):
    """Writes `ShardFeatures` as TFRecord shards, then completes the folder. Yields its `Manifest`.

    A shard's name and bytes are the same on every attempt, and it appears whole, so a runner may repeat any bundle.
    The arguments are those of `PrepareRecords`.
    """

    def __init__(
        self,
        output: paths.PathLike,
        vocabulary: Vocabulary,
        settings: PrepareSettings,
        scratch: paths.PathLike,
        *,
        overwrite: bool = False,
    ) -> None:
        super().__init__()
        self._output, self._scratch, self._overwrite = absolute(output), absolute(scratch), overwrite
        self._vocabulary, self._settings = vocabulary, settings

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        if not self._overwrite:
            _check_nothing_else_is_replaced(self._output, self._vocabulary)
        start_folder(self._output, overwrite=self._overwrite)
        return (
            shards
            | "Shards" >> beam.Map(_write, self._output, self._vocabulary, self._scratch)
            | Gather()
            | "Manifest" >> beam.Map(_finish, self._output, self._vocabulary, self._settings)
        )
