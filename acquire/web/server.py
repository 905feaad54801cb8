"""Puts the server together, and runs it."""

import os
import socket
from collections.abc import Collection
from contextlib import closing

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

import acquire
from acquire.errors import AcquireError, InputError
from acquire.loops.core.lookup import find_campaign
from acquire.notes import inform
from acquire.web import api, files, labelling_api, pages
from acquire.web.experiments import routes as experiments
from acquire.web.refusals import explained
from acquire.web.security import SecurityMiddleware, is_loopback
from acquire.web.setup import routes as setup
from acquire.web.state import ServerState

_SHORTEST_TOKEN = 8


def application(server: ServerState, token: str | None = None, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(title="acquire", version=acquire.__version__, docs_url=None, redoc_url=None)
    app.state.server = server
    for module in (api, experiments, files, setup, labelling_api, pages):
        app.include_router(module.router)
    for kind in (AcquireError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, explained)
    app.add_middleware(SecurityMiddleware, token=token, names=hosts)
    return app


def run_server(
    db: str | None, name: str | None, host: str, port: int, token: str | None, hosts: Collection[str]
) -> None:
    token = token or os.environ.get("ACQUIRE_TOKEN")
    if not token and not all(map(is_loopback, [host, *hosts])):
        raise InputError("Other machines could reach this server, so it needs a token. Set ACQUIRE_TOKEN, or --token.")
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii() or not token.isprintable()):
        raise InputError(f"The token must be {_SHORTEST_TOKEN} or more ASCII characters. Give a long, random one.")
    with closing(ServerState(db, name)) as server:
        if name is not None:
            find_campaign(server.database, name)
        server.served()  # A database that cannot be read is refused now, and not at the first visit.
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            raise InputError(f"{host}, port {port} cannot be used ({error}). Try another --port or --host.") from None
        # A response's two writes would otherwise wait 40 ms for each other.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}/{'?token=TOKEN' if token else ''}"
        inform(f"Serving {server.database.name} at {address} until Ctrl-C.")
        app = application(server, token, [*hosts, host, socket.gethostname()] if token else [])
        config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
