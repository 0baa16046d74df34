"""Prints the JSON Schema of model.json; `make schemas` publishes it in glasswood/schemas."""

import json
from typing import Any

import msgspec

from glasswood.store.manifest import Manifest


def model_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Manifest)
    schema["$defs"]["Manifest"]["required"].insert(0, "format_version")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(model_schema(), indent=1))
