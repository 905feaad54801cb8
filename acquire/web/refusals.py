"""Turns a failure into a response: a page for a person who opened an address, and JSON for a script or a program."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from acquire.errors import AcquireError, InputError, without_passwords
from acquire.web.report import TEMPLATES, static_text
from acquire.web.wording import plain

_TITLES = {
    401: "This server needs its token",
    404: "There is nothing at this address",
    500: "Something went wrong",
    503: "That cannot be done just now",
}
_NO_PAGE = "Check the address, or find the campaign on the home page."


def refusal(request: Request, status: int, message: str) -> Response:
    """Only the JSON API's messages name flags, as its callers have a terminal."""
    if _is_for_a_person(request):
        page = TEMPLATES.get_template("error.html").render(
            title=_TITLES.get(status, "That cannot be done"),
            message=plain(message),
            needs_token=status == 401,
            was_tried="token" in request.query_params,
            style=static_text("style.css"),  # Without the token, no stylesheet could be fetched.
        )
        return HTMLResponse(page, status)
    return JSONResponse({"error": without_passwords(message) if is_api(request) else plain(message)}, status)


def explained(request: Request, error: Exception) -> Response:
    """Handle any exception that a route raises."""
    if isinstance(error, HTTPException):
        is_bare = error.detail in ("Not Found", "Method Not Allowed") and _is_for_a_person(request)
        return refusal(request, error.status_code, _NO_PAGE if is_bare else error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["loc"][0] == "path":
            return refusal(request, 404, _NO_PAGE)
        return refusal(request, 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}. See /docs.")
    if isinstance(error, AcquireError):
        return refusal(request, 400 if isinstance(error, InputError) else 503, str(error))
    return refusal(request, 500, "The server met a fault, which its log describes. What was saved before is safe.")


def is_api(request: Request) -> bool:
    return request.url.path.startswith(("/api/", "/openapi.json"))


def _is_for_a_person(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")
