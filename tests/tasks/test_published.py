"""Published task models, from raw text to answers, against transformers in float32."""

import numpy as np
import pytest
from transformers_reference import encode, gap, run_reference

import keras_bert

pytestmark = pytest.mark.integration

TEXTS = [
    "Ada Lovelace met Charles Babbage in London, and the Royal Society never admitted her.",
    "Zoë loved the Café Müller in Zürich!",
    "A dull, lifeless film.",
]
QUESTIONS = ["Where did Ada meet Babbage?", "Who loved the café?", "What was dull?"]


def reference(name, head, *texts):
    import transformers

    model, tokenizer = (
        getattr(transformers, head).from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    tokens = encode(tokenizer, *texts)
    return model, tokenizer, tokens, run_reference(model, tokens)


def logits_of(predictor, rows):
    features = predictor.task.features_of(predictor.tokenizer, rows)
    return predictor.model({name: features[name] for name in predictor.model.input})["logits"].numpy()


def test_named_entities():
    import transformers

    name = "dslim/bert-base-NER"
    model, tokenizer, tokens, outputs = reference(name, "AutoModelForTokenClassification", TEXTS)
    predictor, real = keras_bert.load(name), tokens["input_mask"] == 1
    logits = logits_of(predictor, [{"text": text} for text in TEXTS])
    assert gap(logits[real], outputs.logits.numpy()[real], name) < 1e-3

    pipeline = transformers.pipeline("ner", model, tokenizer=tokenizer, aggregation_strategy="first")
    theirs = [one for entities in pipeline(TEXTS) for one in entities]
    ours = [one for answer in predictor.predict(TEXTS) for one in answer["entities"]]
    assert [(one["label"], one["start"], one["end"]) for one in ours] == [
        (one["entity_group"], one["start"], one["end"]) for one in theirs
    ]
    assert gap([one["score"] for one in ours], [one["score"] for one in theirs], "scores") < 1e-3


def test_a_cross_encoder():
    name, pairs = "cross-encoder/ms-marco-MiniLM-L6-v2", (QUESTIONS * 2, TEXTS + TEXTS[::-1])
    *_, outputs = reference(name, "AutoModelForSequenceClassification", *pairs)
    answers = keras_bert.load(name).predict({"text": one, "text_pair": two} for one, two in zip(*pairs, strict=True))
    assert gap([answer["value"] for answer in answers], outputs.logits[:, 0], name) < 1e-3


def test_sentence_embeddings():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    *_, tokens, outputs = reference(name, "AutoModel", TEXTS)
    sums = (outputs.last_hidden_state.numpy() * tokens["input_mask"][..., None]).sum(axis=1)
    ours = [answer["embedding"] for answer in keras_bert.load(name).predict(TEXTS)]
    assert gap(ours, sums / np.linalg.norm(sums, axis=1, keepdims=True), name) < 1e-3


def test_embeddings_in_bfloat16_point_where_those_in_float32_do():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    exact, rough = (
        np.array([answer["embedding"] for answer in keras_bert.load(name, precision=precision).predict(TEXTS)])
        for precision in ("float32", "bfloat16")
    )
    assert 1e-5 < np.abs(exact - rough).max() < 5e-3
    assert (exact * rough).sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_distilbert_sentiment():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model, *_, outputs = reference(name, "AutoModelForSequenceClassification", TEXTS)
    predictor = keras_bert.load(name)
    assert gap(logits_of(predictor, [{"text": text} for text in TEXTS]), outputs.logits, name) < 1e-3
    labels = [model.config.id2label[index] for index in outputs.logits.argmax(-1).tolist()]
    assert [answer["label"] for answer in predictor.predict(TEXTS)] == labels


def test_distilbert_answers():
    name = "distilbert/distilbert-base-cased-distilled-squad"
    *_, tokens, outputs = reference(name, "AutoModelForQuestionAnswering", QUESTIONS, TEXTS)
    predictor, real = keras_bert.load(name), tokens["input_mask"] == 1
    rows = [{"question": question, "context": text} for question, text in zip(QUESTIONS, TEXTS, strict=True)]
    theirs = np.stack([outputs.start_logits, outputs.end_logits], axis=-1)
    assert gap(logits_of(predictor, rows)[real], theirs[real], name) < 1e-3
    assert [answer["answer"] for answer in predictor.predict(rows[:2])] == ["London", "Zoë"]


def test_the_mask_of_a_published_encoder_is_filled_as_in_transformers():
    import transformers

    name, text = "google/bert_uncased_L-2_H-128_A-2", "Paris is the [MASK] of France."
    theirs = transformers.pipeline("fill-mask", name)(text)
    (mask,) = keras_bert.load(name, "fill-mask", n_best=5).predict(text)[0]["masks"]
    ours = {one["token"]: one["score"] for one in mask["candidates"]}
    assert ours == pytest.approx({one["token_str"]: one["score"] for one in theirs}, abs=1e-4)
