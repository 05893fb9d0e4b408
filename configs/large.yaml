# BERT-Large of Devlin et al. (2019): 335 million parameters.
model:
  num_layers: 24
  hidden_size: 1024
  num_heads: 16
  intermediate_size: 4096
