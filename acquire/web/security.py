"""Checks every request: its host, its origin, its token if one is needed, and the size of its body."""

import hmac
import ipaddress
import re
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from acquire.web.refusals import is_api, refusal

LARGEST_BODY = 2**20
LARGEST_UPLOAD = 50 * 2**20
TOO_LARGE_AN_UPLOAD = f"A file may hold {LARGEST_UPLOAD // 2**20} MiB. Leave out some rows or columns, and try again."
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


class SecurityMiddleware:
    """Middleware that checks each request.

    `names` are the hosts that it answers as, beside loopback. Behind a token, any IP address is one too.
    """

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

        request, body = Request(scope, receive), bytearray()
        answer = self._early_response(request)
        if answer is None:
            async for piece in request.stream():
                body += piece
                if answer := _if_too_large(request, len(body)):
                    break
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await (answer or self._app)(scope, receive_again, send_with_headers)

    def _early_response(self, request: Request) -> Response | None:
        headers = request.headers
        try:
            host, is_foreign = urlsplit(f"//{headers.get('host', '')}").hostname or "", _is_foreign(request)
        except ValueError:
            return refusal(request, 400, "The Host or Origin header cannot be read.")
        if not (is_loopback(host) or host in self._names or (self._token and _address(host))):
            message = "This server does not answer to that host name. Start it with --allow-host NAME."
            return refusal(request, 400, f"{message} Or use the address that it gave when it started.")
        if is_foreign:
            return refusal(request, 403, "Pages from elsewhere may not use this server.")
        if self._token and _is_safe(request) and any(map(self._is_token, _tokens_in_address(request))):
            path = "/" + request.url.path.lstrip("/\\")
            target = request.url.remove_query_params("token").replace(scheme="", netloc="", path=path)
            redirect, is_tls = RedirectResponse(str(target), 303), request.url.scheme == "https"
            redirect.set_cookie(_COOKIE, quote(self._token), httponly=True, samesite="lax", secure=is_tls)
            return redirect
        offered = headers.get("authorization", "").removeprefix("Bearer "), unquote(request.cookies.get(_COOKIE, ""))
        if self._token and not any(map(self._is_token, offered)):
            fix = "send it as a Bearer, or add ?token=TOKEN to the address" if is_api(request) else "reload the page"
            return refusal(request, 401, f"This server needs its token: {fix}.")
        # A proxy on this machine may pass on a request from another, and then names that as the client.
        client = _address(request.client.host) if request.client else None
        if _is_upload(request) and not self._token and client and not client.is_loopback:
            return refusal(request, 403, "Uploads from other machines need a token, and this server has none.")
        length = headers.get("content-length", "")
        return _if_too_large(request, int(length)) if length.isdecimal() else None

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), (self._token or "").encode())


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_safe(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


def _is_upload(request: Request) -> bool:
    return request.method == "POST" and request.url.path.endswith("/upload")


def _is_foreign(request: Request) -> bool:
    """Whether another site's page sent the request. A proxy may rewrite Host, so the browser's own word comes first."""
    headers = request.headers
    if (site := headers.get("sec-fetch-site")) == "same-origin":
        return False
    is_other = "origin" in headers and urlsplit(headers["origin"]).netloc.lower() != headers.get("host", "").lower()
    return is_other or (site in ("cross-site", "same-site") and not _is_safe(request))


def _tokens_in_address(request: Request) -> list[str]:
    """Read `?token=` as a form encodes it, and as a person pastes it, with a `+` that is no space."""
    pasted = re.search(r"(?:^|&)token=([^&]*)", request.url.query)
    return [request.query_params.get("token", ""), unquote(pasted[1]) if pasted else ""]


def _if_too_large(request: Request, size: int) -> Response | None:
    if _is_upload(request):
        return refusal(request, 413, TOO_LARGE_AN_UPLOAD) if size > LARGEST_UPLOAD else None
    message = f"A request may hold {LARGEST_BODY:,} bytes. Send it in parts."
    return refusal(request, 413, message) if size > LARGEST_BODY else None
