# BERT-Medium of Turc et al. (2019): 41 million parameters.
model:
  num_layers: 8
  hidden_size: 512
  num_heads: 8
  intermediate_size: 2048
