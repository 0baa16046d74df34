"""POST /predict."""

import re
from functools import partial
from time import perf_counter
from typing import Any

from starlette.routing import Route

from glasswood.columns.coded import Coded
from glasswood.errors import InputError, quoted
from glasswood.predict.options import MOST_REFERENCE_ROWS
from service.http.bodies import SMALL_BYTES
from service.http.endpoint import PredictionEndpoint
from service.http.exchange import Exchange
from service.http.replies import Reply
from service.predict.caller import Caller
from service.predict.number_rows import read_envelope
from service.predict.plans import SMALL_CELLS, Plan
from service.predict.request import HttpOptions, PredictRequest, parse_json, parse_table_query
from service.predict.served import Served
from service.refusals import Refusal, bad_request

ARROW = "application/vnd.apache.arrow.stream"
TABLE_TYPES = ("text/csv", "text/tab-separated-values", ARROW, "application/vnd.apache.arrow.file")

# `curl -d` and `fetch` call any body one of the last two.
_JSON_TYPES = ("application/json", "", "application/x-www-form-urlencoded", "text/plain")
_CHARSET = re.compile(rb'charset="?([\w-]+)', re.IGNORECASE)
_MOST_QUICK_BYTES = 1 << 20
_QUICK_BYTES_ON_THE_LOOP = 1 << 18  # about a millisecond
_ARROW_HEADERS = ((b"content-type", ARROW.encode()),)


async def predict(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    media_type = (
        exchange.headers.get(b"content-type", b"").decode("latin-1").partition(";")[0].strip().lower()
    )
    if media_type in _JSON_TYPES:
        served, coded, plan = await _read_json(exchange, caller, body)
    elif media_type in TABLE_TYPES:
        served, coded, plan = await _read_table(exchange, caller, body)
    else:
        message = f"the body must be application/json, text/csv or {ARROW}, not {quoted(media_type)}"
        raise Refusal(415, "unsupported_type", message)
    exchange.facts["rows"] = len(coded.features)

    answer = partial(exchange.worker.engine.answer, caller, served, coded, plan)
    if _prefers_arrow(exchange.headers.get(b"accept", b"")):
        writer = await caller.offload(lambda: _tables().ArrowWriter(served.model))
        return Reply(await caller.offload(writer.body, await answer(writer)), _ARROW_HEADERS)
    return Reply(served.json.body(await answer(served.json)))


async def _read_json(exchange: Exchange, caller: Caller, body: bytes) -> tuple[Served, Coded, Plan]:
    worker, started = exchange.worker, perf_counter()
    query, max_rows = exchange.scope["query_string"], worker.settings.max_rows
    if SMALL_BYTES < len(body) <= _MOST_QUICK_BYTES and not query and (envelope := read_envelope(body)):
        served = await _find_model(exchange, envelope)
        coded = await caller.do(len(body) <= _QUICK_BYTES_ON_THE_LOOP, served.numbers.code, envelope.rows)
        if coded is not None:
            worker.engine.check_rows(served.model, len(coded.features))
            plan = served.planner.plan(envelope)
            served.meters.decode.observe(perf_counter() - started)
            return served, coded, plan
    request = await caller.do(len(body) <= SMALL_BYTES, parse_json, body, query, max_rows)
    served = await _find_model(exchange, request)
    worker.engine.check_rows(served.model, len(request.rows))
    is_small = len(request.rows) * len(served.model.columns) <= SMALL_CELLS and request.reference is None
    coded, plan = await caller.do(is_small and len(body) <= SMALL_BYTES, _code_json, request, served)
    served.meters.decode.observe(perf_counter() - started)
    return served, coded, plan


def _code_json(request: PredictRequest, served: Served) -> tuple[Coded, Plan]:
    code, names, reference = served.model.coder.code_rows, request.columns, None
    if request.reference is not None:
        if len(request.reference) > MOST_REFERENCE_ROWS:  # before they are coded, which takes memory
            message = f"reference must have at most {MOST_REFERENCE_ROWS} rows"
            raise InputError(message, [{"code": "bad_option", "option": "reference"}])
        try:
            reference = code(request.reference, names=names, allow_absent=request.allow_absent)
        except InputError as error:
            raise InputError(f"reference: {error}", error.details) from None
    plan = served.planner.plan(request, reference)
    return code(request.rows, names=names, allow_absent=request.allow_absent), plan


async def _read_table(exchange: Exchange, caller: Caller, body: bytes) -> tuple[Served, Coded, Plan]:
    worker, started = exchange.worker, perf_counter()
    request = parse_table_query(exchange.scope["query_string"])
    if request.encoding is None and (charset := _CHARSET.search(exchange.headers[b"content-type"])):
        request.encoding = charset[1].decode()
    served = await _find_model(exchange, request)
    plan = served.planner.plan(request)
    limits = worker.settings.max_body_bytes, worker.engine.most_rows(served.model)
    coded = await caller.offload(lambda: _tables().code_table(body, request, served.model, *limits))
    served.meters.decode.observe(perf_counter() - started)
    return served, coded, plan


async def _find_model(exchange: Exchange, request: HttpOptions) -> Served:
    name = exchange.scope.get("path_params", {}).get("name", request.model)
    if request.model not in (None, name):
        raise bad_request(
            f"the URL names model {quoted(name)}, and the request names {quoted(request.model)}"
        )
    return await exchange.find_model(name, request.version)


def _prefers_arrow(accept: bytes) -> bool:
    """Whether Arrow is listed, and before JSON."""
    before, arrow, _ = accept.partition(ARROW.encode())
    return bool(arrow) and b"application/json" not in before


def _tables() -> Any:
    """Call it on a thread: the first import takes a while."""
    from service.predict import tables

    return tables


routes = [
    Route(path, PredictionEndpoint(predict), methods=["POST"])
    for path in ("/predict", "/models/{name}/predict")
]
