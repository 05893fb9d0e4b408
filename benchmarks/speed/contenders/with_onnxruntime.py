"""ONNX Runtime, on a graph that its own optimiser for transformers has fused."""

import contest
import numpy as np
import onnxruntime
import tokenizers
from contest import Job


def write_onnx(job: Job) -> None:
    """Before the race, so that neither its time nor its memory counts."""
    import torch
    import transformers
    from onnxruntime.transformers.optimizer import optimize_model

    model = transformers.AutoModel.from_pretrained(job.path, attn_implementation="eager", add_pooling_layer=False)
    ones, plain = torch.ones((2, 8), dtype=torch.long), f"{job.onnx}.plain"
    axes = {name: {0: "batch", 1: "length"} for name in (*contest.TOKEN_INPUTS, "hidden")}
    names = {"input_names": list(contest.TOKEN_INPUTS), "output_names": ["hidden"]}
    torch.onnx.export(model, (ones, ones, ones * 0), plain, dynamo=False, opset_version=14, dynamic_axes=axes, **names)
    fused = optimize_model(plain, "bert", job.config["num_attention_heads"], job.config["hidden_size"])
    if (counts := fused.get_fused_operator_statistics())["Attention"] != job.config["num_hidden_layers"]:
        raise RuntimeError(f"the optimiser has not fused every attention layer: {counts}")
    fused.save_model_to_file(job.onnx)


def predict(job: Job) -> None:
    session = onnxruntime.InferenceSession(job.onnx)
    tokenizer = tokenizers.Tokenizer.from_file(f"{job.path}/tokenizer.json")
    tokenizer.no_padding()
    kinds = {one.name: np.int32 if "int32" in one.type else np.int64 for one in session.get_inputs()}

    def embed(texts: list[str]) -> list[np.ndarray]:
        ids, vectors = [encoding.ids for encoding in tokenizer.encode_batch(texts)], []
        for rows in contest.grouped(list(map(len, ids)), contest.BATCH_SIZE, shuffle=False):
            batch = contest.padded([ids[row] for row in rows])
            inputs = zip(contest.TOKEN_INPUTS, (batch, batch > 0, batch * 0), strict=True)
            hidden = session.run(None, {name: values.astype(kinds[name]) for name, values in inputs})[0]
            mask = (batch > 0)[..., None].astype(np.float32)
            vectors.append(hidden[:, 0] if job.pooling == "cls" else (hidden * mask).sum(1) / mask.sum(1))
        return vectors

    contest.repeat_predictions(job, embed, "onnxruntime")


if __name__ == "__main__":
    contest.main(globals())
