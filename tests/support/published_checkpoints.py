"""Tiny checkpoints with the names and shapes that transformers writes, spelled out apart from the code under test."""

import json

import numpy as np
import safetensors.numpy

WIDTH, INNER, POSITIONS, DEPTH = 8, 12, 16, 2


def _layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _bert_shapes(tokens):
    shapes = {
        "bert.embeddings.word_embeddings.weight": (tokens, WIDTH),
        "bert.embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
        "bert.embeddings.token_type_embeddings.weight": (2, WIDTH),
        **_layer("bert.embeddings.LayerNorm", WIDTH),
        **_layer("bert.pooler.dense", WIDTH, WIDTH),
    }
    for block in (f"bert.encoder.layer.{depth}" for depth in range(DEPTH)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes |= _layer(f"{block}.attention.{name}", WIDTH, WIDTH)
        shapes |= _layer(f"{block}.intermediate.dense", INNER, WIDTH) | _layer(f"{block}.output.dense", WIDTH, INNER)
        shapes |= _layer(f"{block}.attention.output.LayerNorm", WIDTH) | _layer(f"{block}.output.LayerNorm", WIDTH)
    return shapes


class BertFolder:
    """Change `config`, `arrays` or `files`, then `save`."""

    def __init__(self, path, vocabulary):
        self.path, self.tokens = path, vocabulary.tokens
        self.random = np.random.default_rng(0)
        self.config = {
            "model_type": "bert",
            "vocab_size": vocabulary.size,
            "hidden_size": WIDTH,
            "num_hidden_layers": DEPTH,
            "num_attention_heads": 2,
            "intermediate_size": INNER,
            "max_position_embeddings": POSITIONS,
        }
        self.files = {"tokenizer_config.json": {"do_lower_case": True}}
        self.arrays = {}
        self._add(_bert_shapes(vocabulary.size))

    def _add(self, shapes):
        self.arrays |= {name: self.random.normal(size=shape).astype("float32") for name, shape in shapes.items()}
        return self

    def with_head(self, architecture, units, layer="classifier", **config):
        self.config |= {"architectures": [architecture], **config}
        return self._add(_layer(layer, units, WIDTH))

    def with_pretraining_heads(self):
        self._add(_layer("cls.predictions.transform.dense", WIDTH, WIDTH))
        self._add(_layer("cls.predictions.transform.LayerNorm", WIDTH))
        return self._add({"cls.predictions.bias": (len(self.tokens),), **_layer("cls.seq_relationship", 2, WIDTH)})

    def with_modules(self, *stages, **pooling):
        paths = ["", *(f"{index}_{stage}" for index, stage in enumerate(stages, 1))]
        self.files["modules.json"] = [
            {"path": path, "type": f"sentence_transformers.models.{stage}"}
            for path, stage in zip(paths, ["Transformer", *stages], strict=True)
        ]
        self.files["1_Pooling/config.json"] = pooling
        return self

    def save(self):
        for name, content in {"config.json": self.config, **self.files}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(json.dumps(content))
        (self.path / "vocab.txt").write_text("\n".join(self.tokens) + "\n")
        if self.arrays:
            safetensors.numpy.save_file(self.arrays, self.path / "model.safetensors")
        return self.path
