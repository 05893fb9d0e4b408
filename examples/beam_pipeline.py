"""Our transforms in a Beam pipeline of your own: articles are filtered and redacted, and become records.

python beam_pipeline.py articles.jsonl [BEAM OPTIONS]
"""

import argparse
import json
import re
import tempfile

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from keras_bert import Vocabulary
from keras_bert_pipelines import (
    BatchDocuments,
    CountWords,
    LearnVocabulary,
    PrepareRecords,
    PrepareSettings,
    VocabSettings,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("articles", help="JSON lines with the fields status and body")
arguments, beam_args = parser.parse_known_args()
# This local runner needs no download. A --runner of yours comes later, and wins.
options = PipelineOptions(["--runner=FnApiRunner", *beam_args])


def documents(pipeline: beam.Pipeline) -> beam.PCollection:
    """Your part: any source and any steps that end in one string for each document."""
    return (
        pipeline
        | beam.io.ReadFromText(arguments.articles)
        | beam.Map(json.loads)
        | beam.Filter(lambda article: article["status"] == "published")
        | beam.Map(lambda article: re.sub(r"\S+@\S+", "EMAIL", article["body"]))
    )


# On a cluster, the scratch folder and the outputs must be where all workers reach them.
with tempfile.TemporaryDirectory() as scratch, beam.Pipeline(options=options) as pipeline:
    settings = VocabSettings(size=8000)
    (
        documents(pipeline)
        | BatchDocuments()
        | CountWords(settings=settings, scratch=scratch)
        | LearnVocabulary(settings)
        | beam.Map(lambda learned: learned.vocabulary.save("vocabulary"))
    )

# The second pipeline is built around the vocabulary, so the first has to end before it.
vocabulary = Vocabulary.load("vocabulary")
with tempfile.TemporaryDirectory() as scratch, beam.Pipeline(options=options) as pipeline:
    (
        documents(pipeline)
        | BatchDocuments()
        | PrepareRecords("records", vocabulary, PrepareSettings(max_seq_length=64, dupe_factor=5), scratch=scratch)
    )
