"""Connects to a Ray cluster. Ray kills a driver that loses its head, so the driver is a child process."""

import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from socket import create_connection

from taskplane.hosts.ray.driver import AUTH_KEY, DriverManager, RayDriver
from taskplane.hosts.ray.errors import HeadLost, TokenRefused
from taskplane.util.clock import awake
from taskplane.util.errors import UserError

_PROBE_SECONDS, _CONNECT_SECONDS = 10, 60
_AUTH_ERROR = "AuthenticationError: "
# The head starts a server for each `ray://` client, and now and then that server dies as it starts.
_SERVER_DIED_ERROR, _MAX_STARTS = "ConnectionAbortedError: ", 3
_AUTO_ADDRESS = "auto"
_ADDRESS = re.compile(r"(?:ray://)?(?P<host>[^\s/]+):(?P<port>[0-9]{1,5})")
# With `-m`, Ray would put this folder on the import path of every node.
_DRIVER_SCRIPT = f"import sys; from {RayDriver.__module__} import main; main(*sys.argv[1:])"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder.
    "RAY_gcs_rpc_server_reconnect_timeout_s": "10",  # Giving up early is free, as we reconnect.
    "RAY_CLIENT_RECONNECT_GRACE_PERIOD": "10",  # The head also delays a failed start by this many seconds.
}
_HEAD_HINT = "see that its head is up, and that this machine is a node unless the address begins with ray://"
_RESTART_HINT = "start its head again, and then its nodes"

DriverManager.register("driver")


class ClusterConnection:
    def __init__(self, address: str) -> None:
        if not find_spec("ray"):
            hint = 'run `pip install ".[ray]"` in your clone of Taskplane'
            raise UserError("lanes on a cluster need Ray, which is not installed", hint=hint)
        self._address = address
        self._probe_address()
        self._start_driver()
        try:
            self._wait_until_connected()
            with _closed_socket_as_head_lost():
                manager = DriverManager(self._socket, AUTH_KEY)
                manager.connect()
                self._driver: RayDriver = manager.driver()  # type: ignore[attr-defined]
        except BaseException:
            self.close()
            raise
        self.opened_at = awake()

    @property
    def is_open(self) -> bool:
        return self._process.poll() is None

    @contextmanager
    def driver(self) -> Iterator[RayDriver]:
        """Yield a proxy of the driver, which any number of threads may use at once."""
        try:
            with _closed_socket_as_head_lost():
                yield self._driver
        except HeadLost as error:
            self.close()
            raise HeadLost(f"the cluster at {self._address} is gone: {error}", hint=_RESTART_HINT) from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _probe_address(self) -> None:
        """Fail at once if nothing listens at the address. Ray would keep trying for minutes."""
        if self._address == _AUTO_ADDRESS:
            return
        if not (parts := _ADDRESS.fullmatch(self._address)) or int(parts["port"]) > 65535:
            hint = f"give it as HOST:PORT, as ray://HOST:PORT, or as `{_AUTO_ADDRESS}` on a node"
            raise UserError(f"{self._address} is not a cluster address", hint=hint)
        try:
            create_connection((parts["host"].strip("[]"), int(parts["port"])), _PROBE_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise self._unreachable(getattr(error, "strerror", None) or str(error)) from None

    def _unreachable(self, reason: str) -> HeadLost:
        return HeadLost(f"cannot reach the cluster at {self._address} ({reason})", hint=_HEAD_HINT)

    def _start_driver(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="taskplane-", dir="/tmp")  # A socket's path must be short.
        self._socket = f"{self._folder}/ray"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _DRIVER_SCRIPT, self._address, self._socket],
            cwd="/",
            env=os.environ | _SETTINGS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _read_failure(self) -> str:
        """Wait for the driver to connect. Return why it could not, or an empty string."""
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], _CONNECT_SECONDS)[0]:
            return f"no answer in {_CONNECT_SECONDS} s"
        return json.loads(self._process.stdout.readline() or '"Ray has ended"') or ""

    def _wait_until_connected(self) -> None:
        failure, starts = self._read_failure(), 1
        while failure.startswith(_SERVER_DIED_ERROR) and starts < _MAX_STARTS:
            self.close()
            self._start_driver()
            failure, starts = self._read_failure(), starts + 1
        if failure.startswith(_AUTH_ERROR):
            reason = failure.removeprefix(_AUTH_ERROR).partition(". ")[0]
            raise TokenRefused(
                f"the cluster at {self._address} refuses this machine's token ({reason})",
                hint="copy the head's ~/.ray/auth_token here, or name such a copy in RAY_AUTH_TOKEN_PATH",
            )
        if failure:
            raise self._unreachable(failure)


@contextmanager
def _closed_socket_as_head_lost() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise HeadLost("Ray has ended the connection") from None
