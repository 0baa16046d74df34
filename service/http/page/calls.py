"""The routes that only the page calls. They need the API key, and are not part of the API."""

import msgspec

from glasswood.explain.picture import picture
from glasswood.predict.model import Model
from service.http.bodies import SMALL_BYTES
from service.http.endpoint import PredictionRoute
from service.http.exchange import Exchange
from service.http.replies import Reply
from service.http.routes.predict import predict
from service.predict.caller import Caller
from service.predict.request import PredictRequest, TableRequest, parse_json, parse_table_query
from service.refusals import bad_request


async def _try_rows(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    """As /predict, but dragging a slider must not look like drift."""
    caller.is_trial = True
    return await predict(exchange, caller, body)


async def _picture(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    """The flow of one row, sent as to /predict with the `class` to explain."""
    asked = await caller.do(len(body) <= SMALL_BYTES, parse_json, body, b"", 1)
    model = (await exchange.find_model(asked.model, asked.version)).model
    if len(asked.rows) != 1:
        raise bad_request("a picture is of one row")
    return Reply([await caller.offload(_draw, asked, model)])


def _draw(asked: PredictRequest, model: Model) -> bytes:
    coded = model.coder.code_rows(asked.rows, names=asked.columns)
    result = model.predict_coded(coded, model.options(explained_class=asked.explained_class))
    return msgspec.json.encode(picture(model.stored, coded.features, int(result.explained_numbers[0])))


async def _file_rows(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    """A dropped file as rows for the form. A browser would read some files otherwise than `score` does."""
    asked, worker = parse_table_query(exchange.scope["query_string"]), exchange.worker
    model = (await exchange.find_model(asked.model, asked.version)).model
    start = exchange.scope["path_params"]["start"]
    limits = worker.settings.max_body_bytes, worker.engine.most_rows(model)
    return Reply([await caller.offload(_read, body, asked, model, start, *limits)])


def _read(
    body: bytes, asked: TableRequest, model: Model, start: int, most_bytes: int, most_rows: int
) -> bytes:
    # These load Arrow, which a server of JSON does without.
    from service.http.page.rows import read_rows
    from service.predict.tables import read_options

    stretch = read_rows(body, read_options(asked), model, start, most_bytes)
    limits = {"rows": most_rows, "bytes": most_bytes}
    return msgspec.json.encode(msgspec.structs.asdict(stretch) | {"limits": limits})


routes = [
    PredictionRoute("/page/predict", _try_rows),
    PredictionRoute("/page/picture", _picture),
    PredictionRoute("/page/rows/{start:int}", _file_rows),
]
