"""What every request passes through: its id, the API key, errors as JSON, the log and the metrics."""

import base64
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from hmac import compare_digest
from time import perf_counter

import msgspec
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from glasswood.errors import GlasswoodError, InputError
from service.http.exchange import Exchange
from service.http.replies import JSON, Reply
from service.logs import log
from service.refusals import Refusal
from service.worker import Worker

HEALTH_PATHS = frozenset({"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"})

_QUIET_PATHS = HEALTH_PATHS | {"/metrics"}
_SIZE_CODES = ("too_large", "too_many_rows")


class Gate:
    def __init__(self, app: ASGIApp, worker: Worker, keyless: Sequence[BaseRoute] = ()) -> None:
        """`keyless` routes hold no data, and so need no key."""
        self._app, self._worker, self._keyless = app, worker, keyless
        key = worker.settings.api_key
        self._key = None if key is None else os.fsencode(key.strip())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, exchange = perf_counter(), Exchange(self._worker, scope, receive, send)
        scope["glasswood"] = exchange
        try:
            if self._key is not None:
                self._check_key(exchange, self._key)
            await self._app(scope, receive, exchange.send)
        except Exception as error:
            reply = _error_reply(error, exchange)
            if exchange.status:  # too late to tell the caller, so only the log can
                exchange.status = reply.status
                exchange.facts["message"] = (
                    str(error) if isinstance(error, Refusal) else "the answer was cut off"
                )
                await exchange.cut_off()
            else:
                await reply.send(exchange.send)
        finally:
            del scope["glasswood"]  # the connection keeps its last scope, and would keep a replaced model
            self._record(exchange, perf_counter() - started)

    def _check_key(self, exchange: Exchange, key: bytes) -> None:
        scope = exchange.scope
        if compare_digest(_given_key(exchange.headers), key) or scope["path"] in HEALTH_PATHS:
            return
        if any(route.matches(scope)[0] is Match.FULL for route in self._keyless):
            return
        # Only Basic makes a browser ask for the key, which it then also sends for the page's own requests.
        scheme = "Basic" if scope["path"] == "/docs" else "Bearer"
        message = (
            "the API key is missing or wrong; send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
        )
        raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": f'{scheme} realm="Glasswood"'})

    def _record(self, exchange: Exchange, seconds: float) -> None:
        worker, status, facts = self._worker, exchange.status, exchange.facts
        route = getattr(exchange.scope.get("route"), "path", "other")
        worker.meters.count_request(route, facts.get("model", ""), status, seconds)
        if status >= 400 or (worker.settings.access_log and route not in _QUIET_PATHS):
            # The route's template and no query string: a caller may put anything in a URL.
            fields = {
                "request_id": exchange.id.decode(),
                "method": exchange.scope["method"],
                "route": route,
                "status": status,
                "duration_ms": round(seconds * 1000, 2),
                **facts,
            }
            level = "info" if status < 400 else "error" if status == 500 else "warning"
            worker.request_log.add(level, fields)


def _given_key(headers: dict[bytes, bytes]) -> bytes:
    if (key := headers.get(b"x-api-key")) is not None:
        return key
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""


def _error_reply(error: Exception, exchange: Exchange) -> Reply:
    request_id = exchange.id.decode()
    if not isinstance(error, Refusal | InputError):
        log(logging.ERROR, "crash", "a request failed", error=error, request_id=request_id)
        cause = f": {error}" if isinstance(error, GlasswoodError) else ""
        error = Refusal(
            500, "internal_error", f"the server failed{cause}; see request {request_id} in its log"
        )
    details = error.details or [{"code": "bad_input"}]
    exchange.facts["code"] = code = details[0].get("code")
    status, headers = 413 if code in _SIZE_CODES else 422, JSON
    if isinstance(error, Refusal):
        status = error.status
        headers = [*JSON, *((name.lower().encode(), text.encode()) for name, text in error.headers.items())]
    message = str(error).encode(errors="backslashreplace").decode()
    return Reply([msgspec.json.encode({"error": message, "details": details})], headers, status)
