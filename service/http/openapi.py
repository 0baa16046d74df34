"""The OpenAPI document: FastAPI's own, plus the routes that skip its validation, with a working example."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from glasswood.describe import example_row
from glasswood.explain.counterfactuals import Counterfactual
from glasswood.explain.nodes import NodeProfile
from glasswood.explain.path import Route
from glasswood.explain.reasons import Reason
from glasswood.predict.model import Model
from service.catalog.catalog import Catalog
from service.http import schemas
from service.http.gate import HEALTH_PATHS
from service.http.oip import schemas as oip
from service.http.routes.common import EVERY_REFUSAL, refusals
from service.http.routes.predict import ARROW, TABLE_TYPES
from service.predict.request import PredictRequest, TableRequest

_REFERENCE = "#/components/schemas/{name}"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_PREDICT = (
    "Answers each row, and explains it. With a CSV or Arrow body the options go in the query string. "
    f"With `Accept: {ARROW}` the answer has the columns of `glasswood score`."
)
_INFER = "Takes one input for each column, by name. Binary tensors follow the JSON, as in Triton's extension."

Json = dict[str, Any]


class OpenApi:
    """Stands in for `app.openapi`. The document is cached until the models change, as its examples do."""

    def __init__(self, app: FastAPI, catalog: Catalog, *, needs_key: bool) -> None:
        self._make = partial(_document, app, catalog, needs_key)
        self._catalog = catalog
        self._cached: tuple[object, Json] = None, {}

    def __call__(self) -> Json:
        models = [
            (name, entry.served and entry.served.drift.identity)
            for name, entry in self._catalog.entries.items()
        ]
        if self._cached[0] != models:
            self._cached = models, self._make()
        return self._cached[1]


def _document(app: FastAPI, catalog: Catalog, needs_key: bool) -> Json:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    default = catalog.default
    served = [entry.served.model for entry in catalog.entries.values() if entry.served]
    served.sort(key=lambda model: model.name != default)
    rows = {model.name: example_row(model.stored) for model in served}
    in_path = {"name": served[0].name, "version": str(served[0].version)} if served else {}
    document["paths"] = _predict_paths(rows) | document["paths"] | _infer_paths(served[:1])
    document["components"]["schemas"] |= _components()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["name"] in in_path:
                    parameter["example"] = in_path[parameter["name"]]
            if needs_key and path not in HEALTH_PATHS:
                operation["security"] = [{"bearer": []}, {"header": []}]
    if needs_key:
        document["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
    document["components"] = _with_structures(document["components"])
    return document


def _predict_paths(rows: Mapping[str, Json]) -> Json:
    fields = msgspec.json.schema(TableRequest)["$defs"]["TableRequest"]["properties"]
    query = [{"name": name, "in": "query", **_as_parameter(schema)} for name, schema in fields.items()]

    def operation(name: str, examples: Json, parameters: list[Json]) -> Json:
        request = {"schema": _reference(PredictRequest), "examples": examples}
        content = {"application/json": request} | dict.fromkeys(TABLE_TYPES, _BYTES)
        answers = {"application/json": {"schema": _reference(schemas.PredictResponse)}, ARROW: _BYTES}
        return _post(name, "predict", _PREDICT, parameters + query, content, answers)

    named = {name: {"value": {"model": name, "rows": [row]}} for name, row in rows.items()}
    first = {name: {"value": {"rows": [rows[name]]}} for name in list(rows)[:1]}
    return {
        "/predict": operation("predict", named, []),
        "/models/{name}/predict": operation("predict_by_name", first, [_in_path("name")]),
    }


def _as_parameter(schema: Json) -> Json:
    """Without null, and without a default, which a form would send along with a JSON body's own option."""
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    own = kinds[0] if len(kinds) == 1 else {"type": "string"}
    plain = {key: value for key, value in own.items() if key not in ("default", "title", "description")}
    return {"schema": plain, "description": schema.get("description", "")}


def _infer_paths(models: list[Model]) -> Json:
    examples = {model.name: {"value": {"inputs": _example_tensors(model)}} for model in models}

    def operation(name: str, *parameters: str) -> Json:
        content, answers = (
            {"application/json": {"schema": _reference(shape)}, "application/octet-stream": _BYTES}
            for shape in (oip.InferenceRequest, oip.InferenceResponse)
        )
        content["application/json"] = content["application/json"] | {"examples": examples}
        return _post(name, oip.TAG, _INFER, list(map(_in_path, parameters)), content, answers)

    return {
        "/v2/models/{name}/infer": operation("infer", "name"),
        "/v2/models/{name}/versions/{version}/infer": operation("infer_by_version", "name", "version"),
    }


def _example_tensors(model: Model) -> list[Json]:
    """A column with no typical value is sent as empty text, which is missing."""
    datatypes = {bool: "BOOL", int: "FP64", float: "FP64", str: "BYTES"}
    cells = {name: "" if cell is None else cell for name, cell in example_row(model.stored).items()}
    return [
        {"name": name, "shape": [1], "datatype": datatypes[type(cell)], "data": [cell]}
        for name, cell in cells.items()
    ]


def _post(
    name: str, tag: str, description: str, parameters: list[Json], content: Json, answers: Json
) -> Json:
    error = {"application/json": {"schema": _reference(schemas.Error)}}
    errors = {
        str(status): {"description": refusal["description"], "content": error}
        for status, refusal in refusals(*EVERY_REFUSAL).items()
    }
    return {
        "post": {
            "operationId": name,
            "summary": name.replace("_", " ").title(),
            "tags": [tag],
            "description": description,
            "parameters": parameters,
            "requestBody": {"required": True, "content": content},
            "responses": {"200": {"description": "An answer for each row.", "content": answers}, **errors},
        }
    }


def _in_path(name: str) -> Json:
    return {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}


def _reference(shape: type) -> Json:
    return {"$ref": _REFERENCE.format(name=shape.__name__)}


def _components() -> Json:
    shapes = schemas.PredictResponse, oip.InferenceRequest, oip.InferenceResponse
    _, found = models_json_schema(
        [(shape, "validation") for shape in shapes], ref_template=_REFERENCE.format(name="{model}")
    )
    _, structures = msgspec.json.schema_components(
        [PredictRequest, Route, NodeProfile, Reason, Counterfactual], ref_template=_REFERENCE
    )
    return found["$defs"] | structures


def _with_structures(schema: Any) -> Any:
    """Turns the marks for msgspec's structures into references, which pydantic would not let by."""
    if isinstance(schema, list):
        return list(map(_with_structures, schema))
    if not isinstance(schema, dict):
        return schema
    if "x-structure" in schema:
        return {"$ref": _REFERENCE.format(name=schema["x-structure"])}
    return {key: _with_structures(value) for key, value in schema.items()}
