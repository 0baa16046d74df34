"""POST /page/rows: a dropped file as rows for the page's form. It is the page's own, and not part of the API.

The browser does not parse the file itself, since it would then read some files otherwise than `score` does.
"""

import msgspec
from starlette.routing import Route

from glasswood.model import Model
from service.http.exchange import Exchange, Predicting, Reply
from service.predict.request import parse_table_query


async def _rows(exchange: Exchange, body: bytes) -> Reply:
    asked, worker = parse_table_query(exchange.scope["query_string"]), exchange.worker
    model = (await exchange.find_model(asked.model, asked.version)).model
    limits = worker.settings.max_body_bytes, worker.engine.most_rows(model)
    return Reply([await exchange.offload(_read, body, model, *limits)])


def _read(body: bytes, model: Model, most_bytes: int, most_rows: int) -> bytes:
    from service.page.preview import preview  # loads Arrow, which a server of JSON does without

    return msgspec.json.encode(preview(body, model, most_bytes, most_rows))


route = Route("/page/rows", Predicting(_rows), methods=["POST"])
