"""What the FastAPI routes share."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends, Path, Request, Response

from service.http.exchange import Exchange
from service.http.schemas import Error

_REASONS = {
    400: "The body cannot be parsed.",
    401: "The server has an API key, and the request does not carry it.",
    404: "There is no such model or version.",
    408: "The body did not arrive before the deadline.",
    413: "The body has too many bytes or rows.",
    415: "The body's type or encoding is not supported.",
    422: "A cell or an option cannot be used, or too much work is asked for.",
    503: "The server is overloaded, the deadline passed, or the model is not loaded. See `Retry-After`.",
}
EVERY_REFUSAL = tuple(_REASONS)


async def _exchange(request: Request) -> Exchange:
    return request.scope["glasswood"]


CurrentExchange = Annotated[Exchange, Depends(_exchange)]
ModelName = Annotated[str, Path(description="The name of the model's folder.")]


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: the errors that a route can give, besides 401."""
    return {status: {"model": Error, "description": _REASONS[status]} for status in sorted({401, *statuses})}


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
