# BERT-Tiny of Turc et al. (2019): 4.4 million parameters.
model:
  num_layers: 2
  hidden_size: 128
  num_heads: 2
  intermediate_size: 512
