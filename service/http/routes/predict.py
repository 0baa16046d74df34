"""POST /predict."""

import re
from functools import cache
from time import perf_counter
from typing import Any

from glasswood.columns.coded import Coded
from glasswood.columns.kernels import can_compile
from glasswood.errors import InputError, quoted
from glasswood.predict.options import MOST_REFERENCE_ROWS
from service.http.bodies import SMALL_BYTES
from service.http.endpoint import PredictionRoute
from service.http.exchange import Exchange
from service.http.replies import Reply
from service.predict.caller import Caller
from service.predict.engine import Engine, Question
from service.predict.plans import SMALL_CELLS, Plan
from service.predict.request import HttpOptions, PredictRequest, parse_json, parse_table_query
from service.predict.served import Served
from service.predict.uniform.rows import split_rows
from service.refusals import Refusal, bad_request
from service.sent import Sent

ARROW = "application/vnd.apache.arrow.stream"
TABLE_TYPES = ("text/csv", "text/tab-separated-values", ARROW, "application/vnd.apache.arrow.file")

# `curl -d` and `fetch` call any body one of the last two.
_JSON_TYPES = ("application/json", "", "application/x-www-form-urlencoded", "text/plain")
_CHARSET = re.compile(rb'charset="?([\w-]+)', re.IGNORECASE)
_SPLIT_ON_THE_LOOP = 1 << 20  # bytes, which take about a millisecond
_ARROW_HEADERS = ((b"content-type", ARROW.encode()),)


async def predict(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    started = perf_counter()
    media_type = (
        exchange.headers.get(b"content-type", b"").decode("latin-1").partition(";")[0].strip().lower()
    )
    as_arrow = _prefers_arrow(exchange.headers.get(b"accept", b""))
    if media_type in _JSON_TYPES:
        question = await _read_json(exchange, caller, body, may_gather=not as_arrow)
        if isinstance(question, Reply):
            return question
    elif media_type in TABLE_TYPES:
        question = await _read_table(exchange, caller, body)
    else:
        message = f"the body must be application/json, text/csv or {ARROW}, not {quoted(media_type)}"
        raise Refusal(415, "unsupported_type", message)
    served, engine = question.served, exchange.worker.engine
    served.meters.decode.observe(perf_counter() - started)
    exchange.facts["rows"] = len(question.coded.features)

    if as_arrow:
        return await _answer_as_arrow(engine, caller, question)
    return Reply(served.json.body(await engine.answer(caller, question, served.json)))


async def _answer_as_arrow(engine: Engine, caller: Caller, question: Question) -> Reply:
    model, keep = question.served.model, question.plan.options.keep
    is_quick = _tables.cache_info().currsize > 0 and not keep
    writer = await caller.do(is_quick, lambda: _tables().ArrowWriter(model, question.sent, keep))
    pieces = await engine.answer(caller, question, writer)
    return Reply(await caller.do(len(pieces) == 1 and not keep, writer.body, pieces), _ARROW_HEADERS)


async def _read_uniform_json(exchange: Exchange, caller: Caller, body: bytes) -> Question | None:
    worker, query = exchange.worker, exchange.scope["query_string"]
    max_rows = worker.settings.max_rows
    if not (split := await caller.do(len(body) <= _SPLIT_ON_THE_LOOP, split_rows, body, max_rows)):
        return None
    rest, rows = split
    try:
        request = parse_json(rest, query, max_rows)
    except Refusal:  # whose message would point into what is left of the body
        return None
    served = await _find_model(exchange, request)
    if served.uniform is None or request.rows or request.reference is not None:
        return None
    worker.engine.check_rows(served.model, len(rows))
    if not rows.has_keys:
        rows.names = served.model.columns if request.columns is None else request.columns
    plan = served.planner.plan(request)
    coded = await caller.offload(served.uniform.code, rows, request.allow_absent)
    return None if coded is None else Question(served, rows, coded, plan)


async def _read_json(
    exchange: Exchange, caller: Caller, body: bytes, *, may_gather: bool
) -> Question | Reply:
    """A small request that comes among others may be answered along with them."""
    worker, is_small = exchange.worker, len(body) <= SMALL_BYTES
    if not is_small and can_compile() and (question := await _read_uniform_json(exchange, caller, body)):
        return question
    query, max_rows = exchange.scope["query_string"], worker.settings.max_rows
    request = await caller.do(is_small, parse_json, body, query, max_rows)
    served = await _find_model(exchange, request)
    worker.engine.check_rows(served.model, len(request.rows))
    is_small &= len(request.rows) * len(served.model.columns) <= SMALL_CELLS and request.reference is None
    is_among_others = may_gather and is_small and worker.meters.in_progress > 1
    if is_among_others and (piece := await worker.engine.gatherer.answer(caller, served, request)):
        exchange.facts["rows"] = len(request.rows)
        return Reply(served.json.body([piece]))
    coded, plan = await caller.do(is_small, _code_json, request, served)
    return Question(served, Sent(request.rows, request.columns or served.model.columns), coded, plan)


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


async def _read_table(exchange: Exchange, caller: Caller, body: bytes) -> Question:
    worker, request = exchange.worker, parse_table_query(exchange.scope["query_string"])
    if request.encoding is None and (charset := _CHARSET.search(exchange.headers[b"content-type"])):
        request.encoding = charset[1].decode()
    served = await _find_model(exchange, request)
    plan = served.planner.plan(request)
    limits = worker.settings.max_body_bytes, worker.engine.most_rows(served.model)
    sent, coded = await caller.offload(lambda: _tables().code_table(body, request, served.model, *limits))
    return Question(served, sent, coded, plan)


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


@cache
def _tables() -> Any:
    """Call it on a thread: the first import takes a while."""
    from service.predict import tables

    return tables


routes = [PredictionRoute(path, predict) for path in ("/predict", "/models/{name}/predict")]
