vocab:
  format: auto
  text_column: null
  encoding: null
  max_damaged: 0.1
  algorithm: bpe
  size: 280
  cased: false
  strip_accents: null
  min_count: 2
  max_words: 1000000
