# BERT-Base of Devlin et al. (2019): 110 million parameters.
model:
  num_layers: 12
  hidden_size: 768
  num_heads: 12
  intermediate_size: 3072
