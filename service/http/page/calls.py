"""The routes that only the page calls. They need the API key, and are not part of the API."""

import msgspec
from starlette.routing import Route

from glasswood.predict.model import Model
from service.http.endpoint import PredictionEndpoint
from service.http.exchange import Exchange
from service.http.replies import Reply
from service.http.routes.predict import predict
from service.predict.caller import Caller
from service.predict.request import TableRequest, parse_table_query


async def _try_rows(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    """As /predict, but dragging a slider must not look like drift."""
    caller.is_trial = True
    return await predict(exchange, caller, body)


async def _file_rows(exchange: Exchange, caller: Caller, body: bytes) -> Reply:
    """A dropped file as rows for the form. A browser would read some files otherwise than `score` does."""
    asked, worker = parse_table_query(exchange.scope["query_string"]), exchange.worker
    model = (await exchange.find_model(asked.model, asked.version)).model
    limits = worker.settings.max_body_bytes, worker.engine.most_rows(model)
    return Reply([await caller.offload(_read, body, asked, model, *limits)])


def _read(body: bytes, asked: TableRequest, model: Model, most_bytes: int, most_rows: int) -> bytes:
    # These load Arrow, which a server of JSON does without.
    from service.http.page.preview import preview
    from service.predict.tables import read_options

    return msgspec.json.encode(preview(body, read_options(asked), model, most_bytes, most_rows))


routes = [
    Route("/page/predict", PredictionEndpoint(_try_rows), methods=["POST"]),
    Route("/page/rows", PredictionEndpoint(_file_rows), methods=["POST"]),
]
