"""Probes that look inside an encoder: syntax, attention, word senses and attributions, each with its report."""
