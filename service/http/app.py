"""Puts the FastAPI app together."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from glasswood import __version__
from glasswood.errors import ModelError
from service.catalog.watching import follow
from service.http.gate import Gate
from service.http.oip import routes as oip
from service.http.openapi import OpenApi
from service.http.page import calls as page_calls
from service.http.page import routes as page
from service.http.routes import models, operations, predict
from service.logs import log
from service.refusals import Refusal, bad_request
from service.settings import Settings
from service.worker import Worker


def create_app(settings: Settings, url: str, shared: Path | None = None) -> ASGIApp:
    """Loads the models first, and raises if there are some and none can be served."""
    worker = Worker(settings, shared)
    # A worker that replaces a dead one must not stop those that still serve an older version.
    if not worker.monitor.has_others():
        worker.open()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with suppress(ModelError):
            await worker.catalog.refresh()
        if not worker.catalog.entries:
            log(logging.WARNING, "no_models", f"{settings.models} holds no model yet; waiting for one")
        await asyncio.to_thread(worker.recorder.start)
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(follow(worker.catalog, settings.models, settings.poll_seconds))
            monitoring = tasks.create_task(worker.monitor.keep_up())
            log(logging.INFO, "ready", f"ready at {url}", url=url)
            yield
            following.cancel()
            monitoring.cancel()
        worker.request_log.flush()
        await asyncio.to_thread(worker.recorder.stop)

    app = FastAPIOffline(
        title="Glasswood",
        summary="Predictions that show how they were reached.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/files",
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: _refuse_route, RequestValidationError: _refuse_parameter},
    )
    app.router.routes[:0] = [*predict.routes, *oip.routes, *page_calls.routes]
    for router in (models.router, operations.router, oip.router, page.router):
        app.include_router(router)
    needs_key = settings.api_key is not None
    app.openapi = OpenApi(app, worker.catalog, needs_key=needs_key)  # type: ignore[method-assign]
    app.add_middleware(Gate, worker=worker, keyless=page.router.routes)
    busiest = predict.routes[0]
    shortcut: ASGIApp = Gate(busiest.app, worker)
    if settings.cors_origin:
        with_cors = partial(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["X-Request-ID", "Retry-After", "Inference-Header-Content-Length"],
        )
        app.add_middleware(with_cors)
        shortcut = with_cors(shortcut)

    async def front(scope: Scope, receive: Receive, send: Send) -> None:
        """The busiest route skips FastAPI's middleware and routing."""
        if scope.get("path") == busiest.path and scope.get("method") == "POST":
            scope["route"] = busiest
            await shortcut(scope, receive, send)
        else:
            await app(scope, receive, send)

    return front


async def _refuse_route(request: Request, error: Any) -> NoReturn:
    """Like the next, this passes the error on to the gate, which writes all errors."""
    code, message = {
        404: ("unknown_route", "there is nothing at this URL; /docs lists the routes"),
        405: ("wrong_method", f"this URL does not take {request.method}; /docs lists the routes"),
    }.get(error.status_code, ("bad_request", error.detail))
    raise Refusal(error.status_code, code, message, error.headers)


async def _refuse_parameter(_request: Request, error: Any) -> NoReturn:
    first = error.errors()[0]
    raise bad_request(f"{first['loc'][1]}: {first['msg'].replace('Input should', 'should')}")
