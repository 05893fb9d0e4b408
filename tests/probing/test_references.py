"""Features against transformers, and attributions for a published classifier and for the other tasks."""

import numpy as np
import pytest
from task_samples import untrained_model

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
    report = keras_bert.probe_explain(model, tmp_path, texts=["The film was wonderful.", "The film was dreadful."])
    answers = [
        (one["label"], max(one["words"], key=lambda word: word["attribution"])["text"]) for one in report["examples"]
    ]
    assert answers == [("POSITIVE", "wonderful"), ("NEGATIVE", "dreadful")]
    for example in report["examples"]:
        change = example["output"] - example["baseline_output"]
        assert sum(word["attribution"] for word in example["words"]) == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize("task", ["multilabel", "regress"])
def test_other_tasks_are_explained_in_the_terms_of_their_answers(task, vocabulary, tmp_path, run_cli):
    model, text = untrained_model(task, tmp_path, vocabulary), "the film is not very good"
    (answer,) = keras_bert.load(model).predict(text)
    label = min(answer["scores"], key=answer["scores"].get) if task == "multilabel" else None
    arguments = ["--model", model, "--output", tmp_path / "report", "--input", "-", *["--label", label] * bool(label)]
    (example,) = run_cli("probe", "explain", *arguments, stdin=text).json["examples"]
    found, wanted = (example["score"], answer["scores"][label]) if label else (example["value"], answer["value"])
    assert found == pytest.approx(wanted, rel=1e-3)
    change = example["output"] - example["baseline_output"]
    assert sum(word["attribution"] for word in example["words"]) == pytest.approx(change, rel=0.02)
