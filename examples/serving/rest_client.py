"""Ask a served export over REST, with the standard library alone.

python rest_client.py classify "A wonderful film." "A waste of time."
"""

import argparse
import json
import urllib.request
from typing import Any


def predict(address: str, model: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    body = json.dumps({"instances": rows}).encode()
    request = urllib.request.Request(f"http://{address}/v1/models/{model}:predict", body)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["predictions"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the server's MODEL_NAME")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--address", default="localhost:8501")
    arguments = parser.parse_args()
    for answer in predict(arguments.address, arguments.model, [{"text": text} for text in arguments.texts]):
        print(json.dumps(answer))
