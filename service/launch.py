"""Opens the port and runs the app under uvicorn, in one process or several."""

import ctypes
import errno
import gc
import logging
import multiprocessing
import os
import platform
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from glasswood.errors import GlasswoodError, InputError
from service.http.connection import Connection
from service.logs import log, log_as_json
from service.settings import MEGABYTE, Settings

_FAILURE_FILE = "failure.txt"
_IDLE_SECONDS = 75  # longer than a proxy's usual 60, or it would send on a connection that is closing
_GRACE_SECONDS = 5
_OPEN_FILES = 65536
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def launch(settings: Settings) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests that were accepted are answered."""
    log_as_json()
    _allow_many_connections()
    with _bind(settings.host, settings.port) as listener:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        if settings.workers == 1:
            _serve_here(settings, listener, url)
        else:
            _serve_in_workers(settings, listener, url)


def _allow_many_connections() -> None:
    """With the usual 1,024 open files, connections would be cut before the queue could fill."""
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        if 0 <= usual < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _bind(host: str, port: int) -> socket.socket:
    """Listens at once, to claim the port: a caller who comes while the models load is kept waiting."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
        both = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(address, family=family, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"port {port} on {host} is in use; choose another with --port") from None
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host}, port {port}: {reason}") from None
    # Inherited by each connection. Without it a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _serve_here(settings: Settings, listener: socket.socket, url: str) -> None:
    server = uvicorn.Server(_config(_tuned_app(settings, url, None), settings))
    # uvicorn raises the signal again when it has drained, which would make a clean stop look like a kill.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    server.run([listener])


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # uvicorn holds on to the worker's end of their pipe, so it would wait out the whole health check,
        # deaf to signals, on a worker that died before it could answer.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def _serve_in_workers(settings: Settings, listener: socket.socket, url: str) -> None:
    with tempfile.TemporaryDirectory(prefix="glasswood-") as shared:
        make_app = partial(_worker_app, settings, url, Path(shared))
        _Supervisor(_config(make_app, settings, factory=True), sockets=[listener]).run()
        if (failure := Path(shared, _FAILURE_FILE)).exists():
            raise GlasswoodError(failure.read_text("utf-8"))


def _worker_app(settings: Settings, url: str, shared: Path) -> Any:
    log_as_json()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        return _tuned_app(settings, url, shared)
    except GlasswoodError as error:
        own = shared / f"{os.getpid()}.txt"
        own.write_text(str(error), "utf-8", "backslashreplace")
        own.replace(shared / _FAILURE_FILE)
        os._exit(STARTUP_FAILURE)  # at once, or uvicorn could kill it first and start another


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        log(logging.WARNING, "parent_gone", "the server's main process has gone; this worker is stopping")
        signal.raise_signal(signal.SIGTERM)


def _tuned_app(settings: Settings, url: str, shared: Path | None) -> Any:
    # A thread of NumPy's BLAS for each core would spin beside the workers, for no gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from service.http.app import create_app

    gc.freeze()  # modules never die, and walking them makes every full collection a pause
    gc.set_threshold(20_000)
    _keep_freed_memory()
    sys.setswitchinterval(0.001)  # how long the event loop waits while a thread works on a large request
    return create_app(settings, url, shared)


def _keep_freed_memory() -> None:
    """glibc would give back a large request's buffers, and fault their pages in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 * MEGABYTE)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 * MEGABYTE)


def _config(app: Any, settings: Settings, *, factory: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=factory,
        workers=settings.workers,
        http=Connection,
        loop="auto" if sys.platform == "win32" else "service.http.accepting:EventLoop",
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=int(settings.timeout) + _GRACE_SECONDS,
        timeout_worker_healthcheck=60,  # onnxruntime holds the interpreter while it opens a large graph
    )
