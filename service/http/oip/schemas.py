"""The Open Inference Protocol's shapes, for OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from service.http.schemas import Shape

TAG = "Open Inference Protocol"
_PARAMETERS = (
    "`threshold`, `allow_absent`, `effort` and `interval`, as in /predict. `explain` (`reasons`, "
    "`counterfactual`), `frozen` and `keep` are names with commas between."
)

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES"
]  # fmt: skip


class InputTensor(BaseModel):
    name: str
    shape: list[int]
    datatype: Datatype
    parameters: dict[str, Any] | None = None
    data: list[Any] | None = None


class RequestedOutput(BaseModel):
    name: str
    parameters: dict[str, Any] | None = None


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = Field(None, description=_PARAMETERS)
    inputs: list[InputTensor]
    outputs: list[RequestedOutput] | None = None


class TensorMetadata(Shape):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[bool | int | float | str]


class InferenceResponse(Shape):
    model_name: str
    model_version: str
    id: str = ""
    parameters: dict[str, int | str] = Field({})
    """If there are any: how many `warnings`, the `first_warning`, and the `ignored_parameters`."""
    outputs: list[OutputTensor]


class ServerMetadata(Shape):
    name: str
    version: str
    extensions: list[str]


class ServerLive(Shape):
    live: bool


class ServerReady(ServerLive):
    ready: bool


class ModelReady(Shape):
    name: str
    ready: bool


class ModelMetadata(Shape):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
