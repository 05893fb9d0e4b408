# BERT-Base on the schedule of the paper.
extends: [base, paper]
