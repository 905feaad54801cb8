"""Puts the server together, and runs it."""

import os
import socket
from collections.abc import Collection
from contextlib import closing

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

import acquire
from acquire.errors import AcquireError, InputError, without_passwords
from acquire.loops.lookup import find_campaign
from acquire.notes import inform
from acquire.web import api, desk, pages
from acquire.web.guard import Guard, is_loopback
from acquire.web.house import House

_SHORTEST_TOKEN = 8


def application(house: House, token: str | None = None, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(title="acquire", version=acquire.__version__, docs_url=None, redoc_url=None)
    app.state.house = house
    for module in (api, desk, pages):
        app.include_router(module.router)
    for kind in (AcquireError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    app.add_middleware(Guard, token=token, names=hosts)
    return app


def run_server(
    db: str | None, name: str | None, host: str, port: int, token: str | None, hosts: Collection[str]
) -> None:
    token = token or os.environ.get("ACQUIRE_TOKEN")
    if not token and not all(map(is_loopback, [host, *hosts])):
        raise InputError("Other machines could reach this server, so it needs a token. Set ACQUIRE_TOKEN, or --token.")
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii() or not token.isprintable()):
        raise InputError(f"The token must be {_SHORTEST_TOKEN} or more ASCII characters. Give a long, random one.")
    with closing(House(db, name)) as house:
        if name is not None or not house.ids():
            find_campaign(house.database, name)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            raise InputError(f"{host}, port {port} cannot be used ({error}). Try another --port or --host.") from None
        # A response's two writes would otherwise wait 40 ms for each other.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}/{'?token=TOKEN' * bool(token)}"
        inform(f"Serving {house.database.name} at {address} until Ctrl-C.")
        app = application(house, token, [*hosts, host, socket.gethostname()] if token else [])
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=2)).run(
            [listener]
        )


def _explained(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}. See /docs."}, 422)
    return JSONResponse({"error": without_passwords(str(error))}, 400 if isinstance(error, InputError) else 503)
