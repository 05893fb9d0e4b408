"""From raw text to BERT's ids: the vocabulary, the tokenizer, spans and the packing of segments."""
