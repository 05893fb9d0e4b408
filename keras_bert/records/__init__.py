"""Pre-training records: their schema, their folder, masking, and the tf.data reader."""
