# The paper's "No NSP" ablation: the masked LM alone, on the same records.
extends: base
pretrain:
  next_sentence: false
