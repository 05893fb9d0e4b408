"""The settings of `distill`."""

from pydantic import Field

from keras_bert.training.settings import Training


class DistillSettings(Training):
    epochs: int | None = Field(None, ge=1, description="Passes over all examples. By default 3, and more for few.")
    patience: int | None = Field(None, ge=1, description="Stop after this many epochs without a better dev score.")
    dev_share: float = Field(
        0.1,
        ge=0,
        lt=1,
        description="Without `--dev`, hold this share of `--train` out. With 0, the last epoch is kept.",
    )
    temperature: float = Field(2.0, gt=0, description="Divides both models' logits. Higher shows more of the doubt.")
    label_weight: float = Field(1.0, ge=0, description="Of the loss on the labels. That on the teacher's logits has 1.")
    hidden_weight: float = Field(1.0, ge=0, description="Of the loss on hidden states.")
    hidden_layers: int = Field(
        2, ge=0, description="Layers whose hidden states are matched, evenly spaced up to the last. 0 for none."
    )
