import numpy as np

from keras_bert.layers.config import BertConfig
from keras_bert.models.bert import BertEncoder
from keras_bert.models.transformer import Transformer, decoder_from_encoder
from keras_bert.models.weights import named_weights, weight_values

CONFIG = BertConfig(vocab_size=20, hidden_size=8, num_layers=1, num_heads=1, intermediate_size=16)


def test_a_decoder_from_bert_starts_out_copying_the_source_token_that_is_most_like_its_state():
    model = Transformer(CONFIG)
    for name, value in decoder_from_encoder(weight_values(BertEncoder(CONFIG)), 1).items():
        named_weights(model)[name].assign(value)
    source, mask = 10 * np.eye(8, dtype="float32")[None, :3], np.ones((1, 3), "int32")
    copied = model.decoder.blocks[0].cross_attention(source, mask, source[:, 1:2], mask[:, :1])
    np.testing.assert_allclose(copied[0, 0], source[0, 1] / 2, atol=1e-5)


def test_the_trained_norm_stays_in_front_of_the_feed_forward_layer():
    weights = weight_values(BertEncoder(CONFIG)) | {"block_0/attention_norm/gamma": np.full(8, 3, "float32")}
    start = decoder_from_encoder(weights, 1, copying=False)
    assert set(start["decoder_block_0/cross_attention_norm/gamma"]) == {3}
    assert set(start["decoder_block_0/attention_norm/gamma"]) == {1}
    assert not any("/cross_attention/" in name for name in start)
