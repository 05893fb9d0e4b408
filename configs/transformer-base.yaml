# The base model of Vaswani et al. (2017), for millions of pairs on GPUs. The paper's 100,000 steps of 25,000 tokens,
# 4,000 of them warm-up, are here about 20 epochs of WMT 2014 English to German in rows of 128 tokens.
vocab:
  size: 37000
  cased: true
model:
  num_layers: 6
  hidden_size: 512
  num_heads: 8
  intermediate_size: 2048
  activation: relu
  position_embedding: sinusoidal
  num_segments: 0
  attention_dropout: 0
  layer_norm_epsilon: 1.0e-6
task:
  max_seq_length: 128
  length_penalty: 0.6
finetune:
  epochs: 20
  batch_size: 192
  learning_rate: 7.0e-4
  schedule: inverse_sqrt
  warmup: 0.04
  beta_2: 0.98
  epsilon: 1.0e-9
  weight_decay: 0
