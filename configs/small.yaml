# BERT-Small of Turc et al. (2019): 29 million parameters.
model:
  num_layers: 4
  hidden_size: 512
  num_heads: 8
  intermediate_size: 2048
