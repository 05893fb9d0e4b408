"""OpenVINO, tuned for throughput. It takes bfloat16 where the processor has it, and NNCF quantises it to int8."""

import threading

import contest
import numpy as np
import openvino
from contest import Job


def _inputs(batch: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(contest.TOKEN_INPUTS, (batch, (batch > 0).astype(np.int64), batch * 0), strict=True))


def convert(job: Job) -> None:
    """From the graph that was exported for ONNX Runtime. The calibration's texts are not among those that are timed."""
    import nncf

    model = openvino.convert_model(f"{job.onnx}.plain")
    openvino.save_model(model, f"{job.onnx}.xml", compress_to_fp16=False)
    texts = nncf.Dataset([_inputs(contest.padded([ids])) for ids in contest.fast_tokenizer(job)(job.calibration)])
    quantized = nncf.quantize(model, texts, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(job.calibration))
    openvino.save_model(quantized, f"{job.onnx}.int8.xml", compress_to_fp16=False)


def predict(job: Job) -> None:
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": contest.CORES}
    settings["INFERENCE_PRECISION_HINT"] = "bf16" if contest.uses_bfloat16() else "f32"
    model = openvino.Core().compile_model(f"{job.onnx}{'.int8' * job.int8}.xml", "CPU", settings)
    own = threading.local()

    def encode(batch: np.ndarray) -> np.ndarray:
        own.request = getattr(own, "request", None) or model.create_infer_request()
        own.request.start_async(_inputs(batch))
        own.request.wait()
        return own.request.get_output_tensor().data

    encode(np.ones((1, 2), np.int64))  # Its first call can deadlock if two threads make it at once.
    embed = contest.embedder(job, contest.fast_tokenizer(job), encode, contest.CORES)
    contest.repeat_predictions(job, embed, "openvino")


if __name__ == "__main__":
    contest.main(globals())
