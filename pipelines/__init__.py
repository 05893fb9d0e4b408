"""The Apache Beam jobs, and their stages as transforms for pipelines of your own.

Names load on first use, because importing Beam takes a second or two.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_bert_pipelines.corpus import BatchDocuments, Corpus, CorpusSettings, ReadDocuments
    from keras_bert_pipelines.examples import MakeExamples
    from keras_bert_pipelines.masks import MaskTokens
    from keras_bert_pipelines.prepare_job import PrepareRecords, prepare
    from keras_bert_pipelines.selection import SelectDocuments
    from keras_bert_pipelines.sentences import SplitSentences
    from keras_bert_pipelines.settings import PrepareSettings
    from keras_bert_pipelines.shuffle import Shuffle
    from keras_bert_pipelines.tokenizing import TokenizeSentences
    from keras_bert_pipelines.vocab import CountWords, LearnVocabulary, VocabSettings, learn_vocabulary
    from keras_bert_pipelines.writing import WriteRecords

_MODULES = {
    "BatchDocuments": "corpus",
    "Corpus": "corpus",
    "CorpusSettings": "corpus",
    "CountWords": "vocab",
    "LearnVocabulary": "vocab",
    "MakeExamples": "examples",
    "MaskTokens": "masks",
    "PrepareRecords": "prepare_job",
    "PrepareSettings": "settings",
    "ReadDocuments": "corpus",
    "SelectDocuments": "selection",
    "Shuffle": "shuffle",
    "SplitSentences": "sentences",
    "TokenizeSentences": "tokenizing",
    "VocabSettings": "vocab",
    "WriteRecords": "writing",
    "learn_vocabulary": "vocab",
    "prepare": "prepare_job",
}

__all__ = [
    "BatchDocuments",
    "Corpus",
    "CorpusSettings",
    "CountWords",
    "LearnVocabulary",
    "MakeExamples",
    "MaskTokens",
    "PrepareRecords",
    "PrepareSettings",
    "ReadDocuments",
    "SelectDocuments",
    "Shuffle",
    "SplitSentences",
    "TokenizeSentences",
    "VocabSettings",
    "WriteRecords",
    "learn_vocabulary",
    "prepare",
]

# Importing Beam warns that its BigQuery client is not installed.
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
