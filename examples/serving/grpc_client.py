"""Ask a served export over gRPC. Needs `pip install tensorflow-serving-api`.

python grpc_client.py classify "A wonderful film." "A waste of time."
"""

import argparse

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def predict(address: str, model: str, **inputs: list[str]) -> dict[str, np.ndarray]:
    tensors = {name: tf.make_tensor_proto(texts, tf.string) for name, texts in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": model}, inputs=tensors)
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
    return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the server's MODEL_NAME")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--address", default="localhost:8500")
    arguments = parser.parse_args()
    for name, values in sorted(predict(arguments.address, arguments.model, text=arguments.texts).items()):
        print(name, values.tolist())
