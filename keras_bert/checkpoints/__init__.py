"""Stored models: our model folder, and the checkpoints that others publish."""
