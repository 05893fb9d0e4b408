"""Published models: features against transformers, and attributions of a classifier that really was trained."""

import numpy as np
import pytest

import keras_bert

pytestmark = pytest.mark.integration

TINY = "google/bert_uncased_L-2_H-128_A-2"


def test_every_layer_and_head_is_that_of_transformers():
    import torch
    import transformers

    from keras_bert.checkpoints.loading import load_checkpoint
    from keras_bert.probing.encoder import WordEncoder

    texts, encoder = ["The keys to the cabinet aren't here.", "Unbelievable!"], WordEncoder(load_checkpoint(TINY))
    model = transformers.BertModel.from_pretrained(TINY, attn_implementation="eager").eval()
    passages = [passage.by_token() for passage in encoder.passages([text.split() for text in texts])]
    found = dict(encoder.encode(passages, 2, attention=True))
    for index, passage in enumerate(passages):
        with torch.no_grad():
            wanted = model(torch.tensor(passage.ids[None]).long(), output_hidden_states=True, output_attentions=True)
        np.testing.assert_allclose(found[index].states, torch.cat(wanted.hidden_states), atol=1e-4)
        np.testing.assert_allclose(
            found[index].attention, torch.cat(wanted.attentions, 1)[0].permute(1, 2, 0), atol=1e-5
        )


def test_a_sentiment_model_is_driven_by_the_word_that_judges(tmp_path):
    model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    report = keras_bert.explain(model, tmp_path, texts=["The film was wonderful.", "The film was dreadful."])
    answers = [
        (one["label"], max(one["words"], key=lambda word: word["attribution"])["text"]) for one in report["examples"]
    ]
    assert answers == [("POSITIVE", "wonderful"), ("NEGATIVE", "dreadful")]
    for example in report["examples"]:
        change = example["score"] - example["baseline_score"]
        assert sum(word["attribution"] for word in example["words"]) == pytest.approx(change, rel=0.02)
