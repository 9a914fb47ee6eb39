"""The routes that tell an operator how the server is doing."""

from __future__ import annotations

from contextlib import suppress

import msgspec
from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from footfall.errors import StoreError
from footfall.server.auth import Forbidden, Unauthorized
from footfall.server.metrics import why_not_ready
from footfall.server.replies import JSON, answer
from footfall.server.routing import Routes, Service

routes = Routes()


class Health(msgspec.Struct):
    status: str


@routes.add("GET", "/healthz", None, gives={JSON: Health})
async def healthz(service: Service, request: Request) -> Response:
    """The process is alive."""
    return answer(Health("ok"))


@routes.add("GET", "/readyz", None, gives={JSON: Health})
async def readyz(service: Service, request: Request) -> Response:
    """The store takes spans and answers queries; 503 if not."""
    if not (fault := await service.pools["status"].run(lambda: why_not_ready(service.store))):
        return answer(Health("ready"))
    with suppress(Unauthorized):  # a fault may name paths, and this route needs no token
        if service.settings.tokens.caller(request.headers.get("authorization")).tenant is None:
            raise StoreError(f"the store is not ready: {fault}")
    raise StoreError("the store is not ready")


@routes.add("GET", "/metrics", "ro", gives={"text/plain": str})
async def metrics(service: Service, request: Request) -> Response:
    """Prometheus metrics."""
    if request.state.caller.tenant is not None:
        raise Forbidden("the metrics count every tenant's spans, so they need a token bound to none", "unbound")
    return Response(await service.pools["status"].run(service.metrics.text), media_type=CONTENT_TYPE_PLAIN_0_0_4)
