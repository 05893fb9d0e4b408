"""ONNX Runtime, on a graph that its own optimiser for transformers has fused."""

import tempfile

import contest
import numpy as np
import onnxruntime
import tokenizers
from contest import Job
from onnxruntime.transformers.optimizer import optimize_model


def predict(job: Job) -> None:
    fused = optimize_model(job.onnx, "bert", job.config["num_attention_heads"], job.config["hidden_size"])
    print(fused.get_fused_operator_statistics(), flush=True)
    fused.save_model_to_file(path := f"{tempfile.mkdtemp()}/fused.onnx")
    del fused
    session, tokenizer = (
        onnxruntime.InferenceSession(path),
        tokenizers.Tokenizer.from_file(f"{job.path}/tokenizer.json"),
    )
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
