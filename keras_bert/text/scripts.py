"""Scripts whose words `re` does not find by itself, as ranges for its classes."""

# Chinese and Japanese put no spaces between words.
HAN = "\u3400-\u9fff\uf900-\ufaff"
KANA = "\u3040-\u30ff"
MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
"""Accents and the Indic scripts, whose vowel signs are inside a word but no letters to `re`."""
