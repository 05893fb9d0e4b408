"""The `prepare` job: documents in, a folder of pre-training records out."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from keras_bert.errors import InputError
from keras_bert.records.manifest import IN_PROGRESS, MANIFEST, read_manifest, start_folder
from keras_bert.settings import Config, load_settings
from keras_bert.storage import paths
from keras_bert.text.vocabulary import Vocabulary
from keras_bert.text.vocabulary_files import TOKENS_FILE
from keras_bert_pipelines.corpus import Corpus, ReadDocuments
from keras_bert_pipelines.examples import MakeExamples
from keras_bert_pipelines.masks import MaskTokens
from keras_bert_pipelines.runner import Job, absolute
from keras_bert_pipelines.selection import SelectDocuments
from keras_bert_pipelines.sentences import SplitSentences
from keras_bert_pipelines.settings import PrepareSettings
from keras_bert_pipelines.shuffle import Shuffle
from keras_bert_pipelines.tokenizing import TokenizeSentences
from keras_bert_pipelines.writing import WriteRecords

logger = logging.getLogger(__name__)

_SCRATCH = ".scratch"
_DAMAGE_SHOWN = 20


def _check_no_other_vocabulary(folder: str, vocabulary: Vocabulary) -> None:
    """In a folder that is not one of records, it may be a model's, or the only copy."""
    stored = paths.join(folder, TOKENS_FILE)
    is_records = any(paths.exists(paths.join(folder, name)) for name in (MANIFEST, IN_PROGRESS))
    if not is_records and paths.exists(stored) and Vocabulary.load(stored).tokens != vocabulary.tokens:
        raise InputError("another vocabulary would replace this one. Choose another --output.", path=stored)


class PrepareRecords(beam.PTransform):
    """Every stage from `Documents` to a finished records folder. Yields its `Manifest`.

    Args:
        output: The folder. It is marked as in progress when the pipeline is built.
        vocabulary: The vocabulary to tokenise with.
        settings: As for `prepare`.
        scratch: A folder that all workers can reach. The caller deletes it after the job.
        overwrite: Whether finished records in `output` may be deleted.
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

    def expand(self, documents: beam.PCollection) -> beam.PCollection:
        vocabulary, settings, scratch = self._vocabulary, self._settings, self._scratch
        if not self._overwrite:
            _check_no_other_vocabulary(self._output, vocabulary)
        start_folder(self._output, overwrite=self._overwrite)
        return (
            documents
            | SplitSentences(settings.language)
            | TokenizeSentences(vocabulary)
            | SelectDocuments(settings, scratch)
            | MakeExamples(vocabulary, settings, scratch)
            | Shuffle(scratch, settings.tokens_per_shard)
            | MaskTokens(vocabulary, settings)
            | WriteRecords(self._output, vocabulary, settings, scratch)
        )


def prepare(
    input: paths.PathLike | Sequence[paths.PathLike],
    vocab: paths.PathLike | Vocabulary,
    output: paths.PathLike,
    *,
    config: Config = None,
    beam_args: Sequence[str] = (),
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Turn a corpus into shuffled TFRecord shards for pre-training, and return what `keras-bert prepare` prints.

    Args:
        input: Files, folders and globs.
        vocab: A vocab.txt, or any model that has one.
        output: The folder to write.
        config: A shipped config or a YAML file, of which the section `prepare` counts.
        beam_args: Options for Apache Beam, as on a command line.
        overwrite: Whether finished records in `output` may be replaced.
        **settings: Fields of `PrepareSettings`. They win over the config.
    """
    started, folder = time.monotonic(), absolute(output)
    resolved = load_settings(PrepareSettings, "prepare", config, settings)
    corpus = Corpus.find(input, resolved)
    if inside := next((file.path for file in corpus.files if file.path.startswith(f"{folder}/")), None):
        raise InputError("this input lies in the output folder. Write the records to a folder apart.", path=inside)
    job = Job(beam_args, scratch=paths.join(folder, _SCRATCH), text_size=corpus.size)
    vocabulary = vocab if isinstance(vocab, Vocabulary) else Vocabulary.load(vocab, resolved.cased)
    with job:
        documents = job.pipeline | ReadDocuments(corpus, job.scratch)
        _ = documents | PrepareRecords(folder, vocabulary, resolved, job.scratch, overwrite=overwrite)
        job.run()

    if not paths.exists(paths.join(folder, MANIFEST)) or not (manifest := read_manifest(folder)):
        raise InputError("the workers wrote elsewhere. Put --output on storage that they share with you.", path=output)
    for warning in manifest.warnings:
        logger.warning("%s", warning)
    shards = [shard for split in manifest.shards.values() for shard in split]
    return {
        "output": str(output),
        "documents": manifest.corpus["documents"],
        "records": sum(shard.records for shard in shards),
        "shards": len(shards),
        "seconds": round(time.monotonic() - started, 1),
        "corpus": manifest.corpus | {"set_aside": manifest.corpus["set_aside"][:_DAMAGE_SHOWN]},
        "statistics": manifest.statistics,
        "warnings": manifest.warnings,
    }
