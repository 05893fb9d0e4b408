# Further pre-training of a published checkpoint on one's own documents. Give the checkpoint as --vocab to `prepare`
# and as --model to `pretrain`. The rate follows the model's size.
prepare:
  dupe_factor: 5
  heldout_fraction: 0.05
pretrain:
  steps: 2000
  warmup: 0.06
  masking: fresh
  evaluate_every: 500
