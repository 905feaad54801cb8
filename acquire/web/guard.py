"""Stands before every request: the right host, the same origin, the token if there is one, and a bounded body."""

import hmac
import ipaddress
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 2**20
_COOKIE = "acquire_token"
_HEADERS = {
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Guard:
    """`names` are the hosts that it answers as, beside loopback. Behind a token, any IP address is one too."""

    def __init__(self, app: ASGIApp, token: str | None, names: Collection[str]) -> None:
        self._app, self._token, self._names = app, token, {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({name: value for name, value in _HEADERS.items() if name not in headers})
            await send(message)

        request, body = Request(scope, receive), b""
        answer = self._instead(request)
        if answer is None:
            async for piece in request.stream():
                if len(body := body + piece) > LARGEST_BODY:
                    answer = _too_large()
                    break
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await (answer or self._app)(scope, receive_again, send_with_headers)

    def _instead(self, request: Request) -> Response | None:
        headers, is_safe = request.headers, request.method in ("GET", "HEAD")
        try:
            host, origin = urlsplit(f"//{headers.get('host', '')}").hostname or "", urlsplit(headers.get("origin", ""))
        except ValueError:
            return _refusal(400, "The Host or Origin header cannot be read.")
        if not (is_loopback(host) or host in self._names or (self._token and _address(host))):
            return _refusal(400, "This server does not answer to that host name. Start it with --allow-host NAME.")
        is_foreign = "origin" in headers and origin.netloc.lower() != headers["host"].lower()
        if is_foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_safe):
            return _refusal(403, "Pages from elsewhere may not use this server.")
        if self._token and is_safe and self._is_token(request.query_params.get("token", "")):
            redirect = RedirectResponse(
                str(
                    request.url.remove_query_params("token").replace(
                        scheme="", netloc="", path="/" + request.url.path.lstrip("/\\")
                    )
                ),
                303,
            )
            redirect.set_cookie(_COOKIE, quote(self._token), httponly=True, samesite="lax")
            return redirect
        offered = headers.get("authorization", "").removeprefix("Bearer "), unquote(request.cookies.get(_COOKIE, ""))
        if self._token and not any(map(self._is_token, offered)):
            return _refusal(
                401, "This server needs its token: add ?token=TOKEN to the address, or send it as a Bearer."
            )
        length = headers.get("content-length", "")
        return _too_large() if length.isdecimal() and int(length) > LARGEST_BODY else None

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), (self._token or "").encode())


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _too_large() -> Response:
    return _refusal(413, f"A request may hold {LARGEST_BODY:,} bytes. Send it in parts.")


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
