# BERT-Mini of Turc et al. (2019): 11 million parameters.
model:
  num_layers: 4
  hidden_size: 256
  num_heads: 4
  intermediate_size: 1024
