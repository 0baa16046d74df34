"""Health checks and metrics."""

import asyncio

from fastapi import APIRouter, Response

from service.http import schemas
from service.http.routes.common import CurrentExchange, refusals
from service.monitoring import prometheus
from service.refusals import unavailable
from service.worker import Worker

router = APIRouter(tags=["operations"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> schemas.Health:
    """Whether the process answers. Needs no key."""
    return schemas.Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses={503: refusals(503)[503]})
async def readyz(exchange: CurrentExchange) -> schemas.Health:
    """Whether the default model is loaded and warm or, if there is no default, any model. Needs no key."""
    check_ready(exchange.worker)
    return schemas.Health(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **refusals()},
)
async def metrics(exchange: CurrentExchange) -> Response:
    """Prometheus metrics, for all workers together."""
    worker = exchange.worker
    failing = {name: entry.error is not None for name, entry in worker.catalog.entries.items()}
    snapshots = await worker.monitor.snapshots()
    exposition = prometheus.Exposition(snapshots, worker.drift_watches(), failing, worker.settings)
    return Response(await asyncio.to_thread(exposition.text), media_type=prometheus.CONTENT_TYPE)


def check_ready(worker: Worker) -> None:
    if not worker.catalog.is_ready:
        raise unavailable("not_ready", "no model is ready, or not the default one; /models says why")
