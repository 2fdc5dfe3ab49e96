"""The HTTP server and its access control. Any web page and any local user can reach a loopback port."""

import os
import re
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taskplane.dashboard.routes import Routes, error_response
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError

_HOST, _DEFAULT_PORT = "127.0.0.1", 8099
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


class Server:
    """Listens as soon as it is created, so that its URL can be opened at once."""

    def __init__(self, workspace: Workspace, port: int | None) -> None:
        self._socket = _listen(port)
        self._auth = AuthMiddleware(Routes(workspace).app())
        self._origin = f"http://{_HOST}:{self._socket.getsockname()[1]}"
        self.url = f"{self._origin}/?token={self._auth.token}"

    def open_browser(self) -> None:
        url = f"{self._origin}/?ticket={self._auth.ticket}"
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # Some browsers block.

    def serve(self) -> None:
        # An access log would hold the token.
        config = uvicorn.Config(
            self._auth,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=3,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = os.strerror(error.errno or 0)
        raise UserError(f"cannot listen on port {port}: {why}", hint="`--port 0` picks a free one") from None


class AuthMiddleware:
    """Requires the token for everything but the page's own files, which hold no data."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        # Any user can read a browser's command line, so the browser gets a ticket that works once.
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK.fullmatch(host):
            return error_response(403, "the dashboard answers only as 127.0.0.1 or localhost")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return error_response(403, "the dashboard answers only its own page")
        if self.ticket and _is_secret(request.query_params.get("ticket", ""), self.ticket):
            self.ticket = None
            return RedirectResponse(f"/?token={self.token}")
        if path == "/" or path.startswith("/static/"):
            return None
        if not _is_secret(request.query_params.get("token", ""), self.token):
            return error_response(
                401, "the token is not valid", "open the link that `taskplane dashboard` printed"
            )
        return None


def _is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
