"""Reads documents from corpus files, whatever their format, compression and encoding."""

from keras_bert_pipelines.corpus.collector import Documents
from keras_bert_pipelines.corpus.listing import Corpus
from keras_bert_pipelines.corpus.settings import CorpusSettings
from keras_bert_pipelines.corpus.transforms import BatchDocuments, ReadDocuments

__all__ = ["BatchDocuments", "Corpus", "CorpusSettings", "Documents", "ReadDocuments"]
