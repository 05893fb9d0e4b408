"""The shape of a BERT model."""

from typing import Literal, Self

from pydantic import Field, model_validator

from keras_bert.settings import Settings


class BertConfig(Settings):
    """Everything that decides a model's weights and arithmetic. The defaults are BERT-Base's."""

    vocab_size: int = Field(30522, gt=0, description="Rows of the token table. Jobs take it from the vocabulary.")
    hidden_size: int = Field(768, gt=0, description="Width of the hidden states.")
    num_layers: int = Field(12, gt=0, description="Transformer blocks.")
    num_heads: int = Field(12, gt=0, description="Attention heads in a block.")
    intermediate_size: int = Field(3072, gt=0, description="Width of the feed-forward layer.")
    embedding_size: int | None = Field(None, gt=0, description="Width of factorised embeddings, as in ALBERT.")
    share_layers: bool = Field(False, description="Use one block at every depth, as in ALBERT.")
    causal: bool = Field(False, description="Let a token attend only to itself and to earlier ones.")
    activation: Literal["gelu", "gelu_tanh", "relu"] = Field(
        "gelu", description="`gelu` (exact), `gelu_tanh` or `relu`."
    )
    pooler_activation: Literal["tanh", "relu"] = Field("tanh", description="DistilBERT's classifiers use `relu`.")
    max_positions: int = Field(512, gt=2, description="The longest sequence.")
    position_embedding: Literal["learned", "sinusoidal"] = Field("learned", description="`learned` or `sinusoidal`.")
    num_segments: int = Field(2, ge=0, description="Rows of the segment table; 0 for none.")
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout on hidden states.")
    attention_dropout: float = Field(0.1, ge=0, lt=1, description="Dropout on attention probabilities.")
    layer_norm_epsilon: float = Field(1e-12, gt=0, description="Added to the variance in layer norms.")
    initializer_range: float = Field(0.02, gt=0, description="Standard deviation of new weights.")

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.hidden_size % self.num_heads:
            raise ValueError(f"hidden_size ({self.hidden_size}) must be a multiple of num_heads ({self.num_heads})")
        return self

    @property
    def embedding_width(self) -> int:
        return self.embedding_size or self.hidden_size
