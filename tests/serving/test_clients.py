"""The example clients: against stand-ins that record what they send, and against the real server if it is on PATH."""

import concurrent.futures
import contextlib
import http.server
import json
import runpy
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from served_tasks import assert_same
from task_samples import SAMPLES
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_bert.serving.requests import example_request

EXAMPLES = Path(__file__).parents[2] / "examples" / "serving"
rest_predict, grpc_predict = (runpy.run_path(EXAMPLES / f"{kind}_client.py")["predict"] for kind in ("rest", "grpc"))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


def test_the_rest_client_sends_rows_as_instances():
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": [self.path, body]}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        sent = rest_predict(f"127.0.0.1:{server.server_port}", "tag", [{"text": "你好"}])
    assert sent == ["/v1/models/tag:predict", {"instances": [{"text": "你好"}]}]


def test_the_grpc_client_sends_a_request_that_the_export_answers(served, loaded):
    class Relay(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            outputs = loaded(request.model_spec.name).answer(request)
            return predict_pb2.PredictResponse(outputs={key: tf.make_tensor_proto(outputs[key]) for key in outputs})

    loaded("classify")
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Relay(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        outputs = grpc_predict(f"127.0.0.1:{port}", "classify", text=["good", "你好"])
    finally:
        server.stop(None)
    expected = served("classify").predictor.predict(["good", "你好"])
    assert_same(outputs["score"].tolist(), [answer["score"] for answer in expected])


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def real_server(export):
    """Its gRPC and REST addresses, once it has loaded the export and replayed the warm-up."""
    ports = free_ports(2)
    flags = {
        "port": ports[0],
        "rest_api_port": ports[1],
        "model_name": export.name,
        "model_base_path": export.folder.parent,
        "max_num_load_retries": 0,
        "enable_batching": "true",
        "batching_parameters_file": EXAMPLES / "batching.config",
    }
    with subprocess.Popen(["tensorflow_model_server", *(f"--{key}={value}" for key, value in flags.items())]) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                assert server.poll() is None and time.monotonic() < deadline, "the server did not load the export"
                with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", ports[1])):
                    break
                time.sleep(0.2)
            yield [f"127.0.0.1:{port}" for port in ports]
        finally:
            server.kill()


@pytest.mark.integration
@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH")
@pytest.mark.parametrize("name", SAMPLES)
def test_the_real_server_gives_the_answers_of_predict_over_grpc_and_rest(name, served):
    export, rows = served(name), SAMPLES[name].requests
    with real_server(export) as (grpc_address, rest_address), grpc.insecure_channel(grpc_address) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

        def answer(request):
            request.model_spec.name = name
            return {key: tf.make_ndarray(value) for key, value in stub.Predict(request, timeout=60).outputs.items()}

        def alone_over_rest(row):
            return export.predictor.task.present(row, *rest_predict(rest_address, name, [row]))

        export.assert_answers_as_predict(answer)
        with concurrent.futures.ThreadPoolExecutor(8) as threads:  # At once, so that the server batches them.
            assert_same(list(threads.map(alone_over_rest, rows * 8)), export.predicted[: len(rows)] * 8)
        for signature in export.result["signatures"].keys() & {"classify", "regress"}:
            request = example_request(rows[:1], signature)
            request.model_spec.name = name
            result = getattr(stub, signature.capitalize())(request, timeout=60).result
            if signature == "regress":
                assert_same(result.regressions[0].value, export.predicted[0]["value"])
            else:
                scores = {one.label: one.score for one in result.classifications[0].classes}
                assert_same(scores, export.predicted[0]["scores"])
