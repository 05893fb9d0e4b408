# BERT-Large on the schedule of the paper.
extends: [large, paper]
