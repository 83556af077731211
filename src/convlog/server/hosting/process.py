"""One serving process: HTTP and gRPC on one event loop, until it is told to stop."""

import asyncio
import ctypes
import gc
import logging
import math
import multiprocessing
import platform
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI
from uvicorn.server import HANDLED_SIGNALS

from convlog.server.app import create_app
from convlog.server.hosting.connection import LimitedHttpProtocol
from convlog.server.hosting.ports import listen_for_grpc
from convlog.server.ingest.rpc import GrpcServer
from convlog.server.limits import MIB
from convlog.server.monitoring.logs import log_to_stderr
from convlog.server.settings import Settings

# uvicorn replaces a worker that is silent for this long. Its 5 s is too little for our imports.
WORKER_SILENCE_SECONDS = 30
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_PR_SET_THP_DISABLE = 41  # from Linux's prctl.h
OBJECTS_BETWEEN_COLLECTIONS = 20_000  # A batch, an answer or a start makes thousands of rows.

log = logging.getLogger(__name__)


def uvicorn_config(settings: Settings, on_ready: Callable[[int], None]) -> uvicorn.Config:
    """Each serving process calls `on_ready` with its gRPC port, once it has started."""
    return uvicorn.Config(
        partial(_app_with_grpc, settings, on_ready),
        factory=True,
        workers=settings.workers,
        http=LimitedHttpProtocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_keep_alive=math.ceil(settings.read_seconds),
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
    )


def _app_with_grpc(settings: Settings, on_ready: Callable[[int], None]) -> FastAPI:
    @asynccontextmanager
    async def serve_grpc(app: FastAPI) -> AsyncIterator[None]:
        rpc, stopping = GrpcServer(app.state.backend, settings), _on_exit_signal()
        port = listen_for_grpc(rpc.server, settings)
        await rpc.start()

        # uvicorn ends the lifespan only after HTTP has drained, and both should drain at once.
        async def drain() -> None:
            await stopping.wait()
            log.info("draining")
            await rpc.stop()

        draining = asyncio.create_task(drain())
        gc.collect()
        gc.freeze()  # Or each full collection would walk every module, and the caches just filled.
        on_ready(port)
        yield
        stopping.set()
        await draining

    log_to_stderr(settings.log_level)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    _release_large_buffers()
    if settings.workers > 1:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    app = create_app(settings)
    app.include_router(APIRouter(lifespan=serve_grpc))
    return app


def _on_exit_signal() -> asyncio.Event:
    event, loop = asyncio.Event(), asyncio.get_running_loop()

    def handle(uvicorns_handler: Any, *arguments: Any) -> None:
        uvicorns_handler(*arguments)
        loop.call_soon_threadsafe(event.set)

    for number in HANDLED_SIGNALS:
        signal.signal(number, partial(handle, signal.getsignal(number)))
    return event


def _exit_with_parent() -> None:
    """An orphan would hold the ports against the next start."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _release_large_buffers() -> None:
    """Once glibc has seen a large body, it keeps freed ones for reuse: 120 MB of them in a test."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 * MIB)  # Any lower, and each answer pays in page faults.
        libc.mallopt(_M_TRIM_THRESHOLD, 16 * MIB)
        libc.mallopt(_M_ARENA_MAX, 1)  # Each thread's arena would keep that much of its own.
        # NumPy asks for huge pages, which would fill the heap's gaps with resident memory.
        libc.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
