# An encoder-decoder for tens of thousands of short pairs, sized to train on a few CPU cores.
vocab:
  size: 5000
  cased: true
model:
  num_layers: 3
  hidden_size: 128
  num_heads: 4
  intermediate_size: 384
  activation: relu
  num_segments: 0
  attention_dropout: 0
  initializer_range: 0.05
  layer_norm_epsilon: 1.0e-6
task:
  decoder_layers: 2
finetune:
  epochs: 9
  batch_size: 16
  learning_rate: 2.0e-3
  beta_2: 0.98
  weight_decay: 0.05
