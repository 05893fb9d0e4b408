"""Exports for TensorFlow Serving: signatures, warm-up, quantisation, and the check through the session loader."""
