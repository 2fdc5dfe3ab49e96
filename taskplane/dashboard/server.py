"""Listening on loopback."""

import os
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from taskplane.dashboard.guard import Guard
from taskplane.dashboard.routes import Routes
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError

_HOST, _USUAL_PORT = "127.0.0.1", 8099


class Server:
    """It listens from the start, so its URL can be opened at once."""

    def __init__(self, workspace: Workspace, port: int | None) -> None:
        self._socket = _listen(port)
        self._guard = Guard(Routes(workspace).app())
        self._origin = f"http://{_HOST}:{self._socket.getsockname()[1]}"
        self.url = f"{self._origin}/?token={self._guard.token}"

    def open_browser(self) -> None:
        url = f"{self._origin}/?ticket={self._guard.ticket}"
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # Some do not return.

    def serve(self) -> None:
        # An access log would hold the token.
        config = uvicorn.Config(
            self._guard,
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
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = os.strerror(error.errno or 0)
        raise UserError(f"cannot listen on port {port}: {why}", hint="`--port 0` picks a free one") from None
