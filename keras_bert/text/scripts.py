"""The scripts of Chinese and Japanese, which put no spaces between words, as ranges for a class of `re`."""

HAN = "\u3400-\u9fff\uf900-\ufaff"
KANA = "\u3040-\u30ff"
