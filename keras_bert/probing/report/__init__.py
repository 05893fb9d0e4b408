"""From the results of a probe to its figures and its page."""
