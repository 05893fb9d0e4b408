"""Models that were really trained, through each kind of export."""

import numpy as np
import pytest
from record_folders import write_records
from task_samples import SAMPLES, tiny_config
from transformers_reference import encode, gap, run_reference

import keras_bert

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.mark.integration
def test_a_model_pretrained_and_finetuned_here_gives_the_same_logits_in_transformers(tmp_path, vocabulary):
    import transformers

    sizes, quick = tiny_config(vocabulary).model_dump(exclude={"vocab_size"}), {"xla": False, "learning_rate": 3e-3}
    keras_bert.pretrain(
        write_records(tmp_path / "records", vocabulary), tmp_path / "encoder", steps=20, **sizes, **quick
    )
    train = SAMPLES["classify"].write(tmp_path)
    keras_bert.finetune("classify", train, tmp_path / "model", model=tmp_path / "encoder", epochs=40, **quick)
    keras_bert.export(tmp_path / "model", tmp_path / "export", format="huggingface")

    texts = ["The film is GOOD.", "the dog was very awful and the food is not great", "", "Café 你好"]
    predictor = keras_bert.load(tmp_path / "model")
    features = predictor.task.features_of(predictor.tokenizer, [{"text": text} for text in texts])
    ours = predictor.model({name: features[name] for name in predictor.model.input})["logits"]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "export")
    theirs = run_reference(model, encode(transformers.AutoTokenizer.from_pretrained(tmp_path / "export"), texts)).logits
    assert np.ptp(ours, axis=0).min() > 1
    assert gap(ours, theirs, "logits") < 1e-4


@pytest.mark.slow
def test_distilbert_in_int8_is_a_third_of_the_size_and_as_accurate(tmp_path, data_dir):
    rows = [line.split("\t") for line in (data_dir / "glue/SST-2/dev.tsv").read_text().splitlines()[1:]]
    sizes, accuracies = [], []
    for quantize in (None, "int8"):
        sizes.append(keras_bert.export(DISTILBERT, tmp_path, quantize=quantize)["bytes"])
        answers = keras_bert.query(tmp_path, [text for text, _ in rows])
        accuracies.append(
            np.mean([one["label"] == "POSITIVE" for one in answers] == np.bool_([int(y) for _, y in rows]))
        )
    print(f"\nbytes {sizes}, accuracies {accuracies}")
    assert sizes[0] <= 1.1 * 4 * 66_955_010 and sizes[1] <= 0.35 * sizes[0]
    assert accuracies[0] > 0.90 and accuracies[1] >= accuracies[0] - 0.01
