"""Published checkpoints against transformers, in float32."""

import numpy as np
import pytest
from transformers_reference import encode, gap, run_ours, run_reference

from keras_bert.checkpoints.loading import load_checkpoint
from keras_bert.models.bert import BertPretrainer

pytestmark = pytest.mark.integration

CONTEXT = (
    "Ada Lovelace was born in London in 1815. She met Charles Babbage at a party, and later translated an Italian "
    "article on his Analytical Engine, adding notes that ran to three times its length. The Royal Society never "
    "admitted her, as it took no women until 1945."
)
QUESTIONS = ["Where was Ada Lovelace born?", "Who built the engine?", "Which café did Zoë like best, and why?"]
CONTEXTS = [CONTEXT, "Charles Babbage designed it.", "Zoë liked the Café Müller in Zürich, for its 3.50€ coffee."]


@pytest.mark.parametrize("name", ["google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-uncased"])
def test_hidden_states_and_pretraining_logits_of_padded_pairs(name):
    import transformers

    tokens = encode(transformers.AutoTokenizer.from_pretrained(name), QUESTIONS, CONTEXTS)
    theirs = run_reference(transformers.BertForPreTraining.from_pretrained(name), tokens, output_hidden_states=True)
    checkpoint, real = load_checkpoint(name), tokens["input_mask"] == 1
    assert not real.all()

    states = run_ours(checkpoint, tokens, lambda stack, inputs: stack.hidden_states(inputs))
    assert gap(np.stack(states)[:, real], np.stack(theirs.hidden_states)[:, real], f"{name} hidden states") < 1e-4

    model = BertPretrainer(checkpoint.config)
    checkpoint.restore(model, complete=True)
    positions = np.broadcast_to(np.arange(real.shape[1], dtype="int32"), real.shape)
    ours = model(tokens | {"masked_lm_positions": positions, "next_sentence_positions": positions[:, :1]})
    assert gap(ours["masked_lm_logits"][real], theirs.prediction_logits.numpy()[real], "masked-LM logits") < 1e-3
    assert gap(ours["next_sentence_logits"][:, 0], theirs.seq_relationship_logits, "next-sentence logits") < 1e-3
