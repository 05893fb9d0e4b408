#!/usr/bin/env bash
# A CSV of support tickets becomes a served classifier.
#
#   ticket_classifier.sh tickets.csv [MODEL]
#
# The default MODEL is BERT-Tiny, which trains in minutes on a CPU. With a GPU, try google-bert/bert-base-uncased.
set -euo pipefail
tickets=${1:?give a CSV with a column of texts and a column of labels}
model=${2:-google/bert_uncased_L-2_H-128_A-2}

# This says which columns it reads; --text-column and --label-column choose others. It holds out a tenth of the
# tickets to choose the best epoch. For a fair score, run `keras-bert evaluate` on tickets from another file.
keras-bert finetune classify --model "$model" --train "$tickets" --output classifier

printf '%s\n' "I was charged twice this month." "I forgot my password." | keras-bert predict --model classifier

# This prints the docker line that serves the model, and a curl line that asks it.
keras-bert export --model classifier --output served
