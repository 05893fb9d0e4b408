# The paper's "LTR & No NSP" ablation: each token predicts the next. The model stays causal when it is fine-tuned.
extends: no-next-sentence
model:
  causal: true
pretrain:
  masking: left_to_right
