"""Who may ask. Any web page and any user of this machine can reach a loopback port."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # Any port, as ssh may forward another.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def refusal(code: int, error: str, hint: str | None = None) -> Response:
    return JSONResponse({"error": error, "hint": hint}, code)


class Guard:
    """Only the page's own files, which hold no data, need no token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        # A browser's command line is there for all to read, so it gets a ticket that works once.
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _intercept(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "the dashboard answers only as 127.0.0.1 or localhost")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return refusal(403, "the dashboard answers only its own page")
        if self.ticket and _same(request.query_params.get("ticket", ""), self.ticket):
            self.ticket = None
            return RedirectResponse(f"/?token={self.token}")
        if path == "/" or path.startswith("/static/"):
            return None
        if not _same(request.query_params.get("token", ""), self.token):
            return refusal(401, "the token is not valid", "open the link that `taskplane dashboard` printed")
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
