"""What is served, and what each model is like."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Response

from glasswood.describe import describe
from glasswood.predict.model import Model
from service.catalog.catalog import Entry
from service.http import schemas
from service.http.routes.common import CurrentExchange, ModelName, as_json, refusals
from service.monitoring.monitor import tallies
from service.refusals import bad_request
from service.worker import Worker

MOST_NODES = 2000

router = APIRouter(tags=["models"])

Version = Annotated[int | None, Query(ge=0, lt=10**9, description="By default, the one being served.")]


@router.get("/models", response_model=schemas.ModelList, responses=refusals())
async def list_models(exchange: CurrentExchange) -> Response:
    """Every model in the folder, with the reason if its current version could not be loaded."""
    worker = exchange.worker
    return as_json({"models": [_status(worker, entry) for entry in worker.catalog.entries.values()]})


@router.get("/models/{name}", response_model=schemas.ModelDescription, responses=refusals(404, 422, 503))
async def describe_model(exchange: CurrentExchange, name: ModelName, version: Version = None) -> Response:
    """A model's columns, classes, size and held-out scores."""
    entry = exchange.worker.catalog.entry(name)
    model = (await exchange.find_model(name, version)).model
    status = _status(exchange.worker, entry, model)
    return await asyncio.to_thread(lambda: as_json(status | describe(model.stored)))


@router.get("/models/{name}/nodes", response_model=schemas.NodeList, responses=refusals(404, 422, 503))
async def node_profiles(
    exchange: CurrentExchange,
    name: ModelName,
    version: Version = None,
    layer: Annotated[int | None, Query(ge=1, description="From 1. By default, all layers in turn.")] = None,
    node: Annotated[list[int] | None, Query(description="Only these nodes of `layer`. Repeatable.")] = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=MOST_NODES)] = MOST_NODES // 2,
) -> Response:
    """What the training rows at each node were like."""
    model = (await exchange.find_model(name, version)).model
    return await asyncio.to_thread(lambda: as_json(_node_page(model, layer, node, offset, limit)))


@router.get("/models/{name}/drift", response_model=schemas.Drift, responses=refusals(404, 422, 503))
async def drift(exchange: CurrentExchange, name: ModelName) -> Response:
    """The recent rows of the current version, against its training rows."""
    served = await exchange.find_model(name, None)
    found = tallies(await exchange.worker.monitor.snapshots(), name)
    return as_json(await asyncio.to_thread(served.drift.report, found))


def _status(worker: Worker, entry: Entry, model: Model | None = None) -> dict[str, Any]:
    model = model or (entry.served.model if entry.served else None)
    return {
        "name": entry.name,
        "version": model and model.version,
        "versions": entry.versions,
        "ready": model is not None,
        "device": model and model.device,
        "default": entry.name == worker.catalog.default,
        "error": entry.error and str(entry.error).encode(errors="backslashreplace").decode(),
    }


def _node_page(
    model: Model, layer: int | None, nodes: list[int] | None, offset: int, limit: int
) -> dict[str, Any]:
    sizes, page = model.stored.blend.layer_sizes, list[msgspec.Struct]()
    if layer is not None:
        model.nodes(layer, [])  # refuses a layer that is not there
    elif nodes:
        raise bad_request("`node` needs `layer`, since ids start again in each layer")
    for number in range(1, len(sizes) + 1) if layer is None else [layer]:
        ids = nodes or range(sizes[number - 1])
        page += model.nodes(number, ids[offset : offset + limit - len(page)])
        offset = max(offset - len(ids), 0)
    return {
        "model": model.name,
        "version": model.version,
        "classes": model.classes,
        "layers": sizes,
        "nodes": page,
    }
