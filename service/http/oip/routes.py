"""The Open Inference Protocol, version 2, over REST."""

from time import perf_counter
from typing import Annotated

from fastapi import APIRouter, Path, Response

from glasswood import __version__
from glasswood.columns.kinds import BooleanColumn, NumberColumn
from glasswood.errors import quoted
from service.http.bodies import SMALL_BYTES
from service.http.endpoint import PredictionRoute
from service.http.exchange import Exchange
from service.http.oip import schemas
from service.http.oip.inputs import code_inputs, count_rows, parse_inference
from service.http.oip.outputs import TensorWriter, outputs_of
from service.http.replies import Reply
from service.http.routes.common import CurrentExchange, ModelName, as_json, refusals
from service.http.routes.operations import check_ready
from service.predict.caller import Caller
from service.predict.engine import Question
from service.predict.plans import SMALL_CELLS
from service.predict.served import Served
from service.refusals import Refusal, unavailable

_HEADER_LENGTH = b"inference-header-content-length"
_INPUT_TYPES = {NumberColumn: "FP64", BooleanColumn: "BOOL"}
_MODEL, _VERSION = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"

router = APIRouter(tags=[schemas.TAG])

VersionText = Annotated[str, Path()]


@router.get("/v2", responses=refusals())
async def server_metadata() -> schemas.ServerMetadata:
    return schemas.ServerMetadata(name="glasswood", version=__version__, extensions=["binary_tensor_data"])


@router.get("/v2/health/live")
async def server_live() -> schemas.ServerLive:
    return schemas.ServerLive(live=True)


@router.get("/v2/health/ready", responses={503: refusals(503)[503]})
async def server_ready(exchange: CurrentExchange) -> schemas.ServerReady:
    """Whether all models are ready, as the protocol has it. /readyz asks only for the default one."""
    check_ready(exchange.worker)
    if not all(entry.served for entry in exchange.worker.catalog.entries.values()):
        raise unavailable("not_ready", "not every model is ready; /models says why")
    return schemas.ServerReady(live=True, ready=True)


@router.get(_MODEL, response_model=schemas.ModelMetadata, responses=refusals(404, 422, 503))
async def model_metadata(exchange: CurrentExchange, name: ModelName) -> Response:
    served = await _find_model(exchange)
    inputs = [
        {"name": column.name, "datatype": _INPUT_TYPES.get(type(column), "BYTES"), "shape": [-1]}
        for column in served.model.manifest.columns
    ]
    outputs = [
        {"name": name, "datatype": output.datatype, "shape": [-1, *output.row_shape]}
        for name, output in outputs_of(served.model).items()
    ]
    versions = list(map(str, exchange.worker.catalog.entry(name).versions))
    return as_json(
        {"name": name, "versions": versions, "platform": "glasswood", "inputs": inputs, "outputs": outputs}
    )


@router.get(_VERSION, response_model=schemas.ModelMetadata, responses=refusals(404, 422, 503))
async def version_metadata(exchange: CurrentExchange, name: ModelName, version: VersionText) -> Response:
    return await model_metadata(exchange, name)


@router.get(f"{_MODEL}/ready", responses=refusals(404, 422, 503))
async def model_ready(exchange: CurrentExchange, name: ModelName) -> schemas.ModelReady:
    await _find_model(exchange)
    return schemas.ModelReady(name=name, ready=True)


@router.get(f"{_VERSION}/ready", responses=refusals(404, 422, 503))
async def version_ready(
    exchange: CurrentExchange, name: ModelName, version: VersionText
) -> schemas.ModelReady:
    return await model_ready(exchange, name)


async def infer(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    worker, started, is_small = exchange.worker, perf_counter(), len(body) <= SMALL_BYTES
    served = await _find_model(exchange)
    model, header_length = served.model, exchange.headers.get(_HEADER_LENGTH)
    request, binary, ignored = await caller.do(
        is_small, parse_inference, body, header_length, worker.settings.max_rows
    )
    n_rows = await caller.do(is_small, count_rows, request, model)
    worker.engine.check_rows(model, n_rows)
    writer = await caller.do(is_small, TensorWriter, request, model, ignored)
    plan = served.planner.plan(writer.options)
    is_small = is_small and n_rows * len(model.columns) <= SMALL_CELLS
    sent, coded = await caller.do(is_small, code_inputs, request, binary, model, n_rows)
    served.meters.decode.observe(perf_counter() - started)
    exchange.facts["rows"] = n_rows

    text, tensors = writer.body(
        await worker.engine.answer(caller, Question(served, sent, coded, plan), writer)
    )
    if tensors is None:
        return Reply(text)
    headers = (b"content-type", b"application/octet-stream"), (_HEADER_LENGTH, b"%d" % sum(map(len, text)))
    return Reply(text + tensors, headers)


async def _find_model(exchange: Exchange) -> Served:
    """The one that the URL names."""
    name, version = map(exchange.scope["path_params"].get, ("name", "version"))
    if version is not None and not (version.isascii() and version.isdigit() and len(version) < 10):
        raise Refusal(404, "unknown_version", f"there is no version {quoted(version)}; versions are numbers")
    return await exchange.find_model(name, version and int(version))


routes = [PredictionRoute(f"{path}/infer", infer) for path in (_MODEL, _VERSION)]
