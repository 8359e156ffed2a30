"""Assembles the FastAPI application from its routers and middleware."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from pianoscript_jobs.practice import preload_engraver
from pianoscript_jobs.reconciler import Reconciler
from pianoscript_jobs.results import preload_serializers
from pianoscript_jobs.store import Store
from pianoscript_service.api.authenticator import Authenticator
from pianoscript_service.api.dependencies import AppContext
from pianoscript_service.api.errors import ERROR_RESPONSES, add_exception_handlers
from pianoscript_service.api.middleware.auth import AuthMiddleware
from pianoscript_service.api.middleware.error_format import ErrorFormatMiddleware
from pianoscript_service.api.middleware.metrics import ServiceMetrics, TimingMiddleware
from pianoscript_service.api.openapi import pin_schema_names
from pianoscript_service.api.routers import corrections, drums, files, jobs, operations, session, songs
from pianoscript_service.api.routers.page import mount_page


def create_app(store: Store, authenticator: Authenticator | None, stop_event: threading.Event) -> FastAPI:
    """Create the application. Setting `stop_event` ends its background threads and event streams."""
    context = AppContext(store, Reconciler(store), ServiceMetrics(store), authenticator, stop_event)

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        context.reconciler.start(stop_event)
        context.export_pool.submit(preload_serializers)
        context.engraving_pool.submit(preload_engraver)
        yield
        context.engraving_pool.close()
        context.export_pool.close()

    app = FastAPIOffline(
        title="PianoScript",
        version=version("pianoscript"),
        summary="Upload a recording of the band; download what the keyboards played.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=manage_lifespan,
        responses=ERROR_RESPONSES,
    )
    app.state.context = context
    # AuthMiddleware checks the key. This dependency only declares it in the OpenAPI document.
    bearer_scheme = Depends(HTTPBearer(auto_error=False))
    for module in (jobs, files, songs, corrections, drums, session, operations):
        app.include_router(module.router, dependencies=[bearer_scheme])
    mount_page(app)
    pin_schema_names(app)
    add_exception_handlers(app)
    app.add_middleware(ErrorFormatMiddleware)
    app.add_middleware(AuthMiddleware, authenticator=authenticator)
    app.add_middleware(TimingMiddleware, metrics=context.metrics)
    return app
