# The size of BERT-Tiny with the blocks of ModernBERT (Warner et al. 2024), and fresh masks over 40% of the tokens.
model:
  num_layers: 2
  hidden_size: 128
  num_heads: 4
  intermediate_size: 336
  position_embedding: rotary
  rotary_base: 1000
  norm_placement: pre
  gated: true
  biases: false
  layer_norm_epsilon: 1.0e-5
pretrain:
  masking_rates: [0.4]
