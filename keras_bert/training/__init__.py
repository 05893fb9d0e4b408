"""Pre-training and fine-tuning, through `model.fit` under a `tf.distribute` strategy."""
