"""The connection to a cluster. Ray ends a driver whose head has gone, so ours is a child process."""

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

from taskplane.hosts.ray.driver import AUTH_KEY, Manager, RayDriver
from taskplane.hosts.ray.errors import HeadLost, TokenRefused
from taskplane.util.clock import awake
from taskplane.util.errors import UserError

_KNOCK_SECONDS, _CONNECT_SECONDS = 10, 60
_REFUSAL = "AuthenticationError: "
_FIND_IT = "auto"
_ADDRESS = re.compile(r"(?:ray://)?(?P<host>[^\s/]+):(?P<port>[0-9]{1,5})")
# Not `-m`, for which Ray would put this folder on the path of every node.
_MAIN = "import sys; from taskplane.cluster.ray_driver import main; main(*sys.argv[1:])"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder.
    "RAY_gcs_rpc_server_reconnect_timeout_s": "10",  # Ending early costs nothing, as we connect again.
}
_HOW = "see that its head is up, and that this machine is a node unless the address begins with ray://"

_RESTART = "start its head again, and then its nodes"

Manager.register("driver")


def check_ray() -> None:
    if not find_spec("ray"):
        raise UserError(
            "lanes on a cluster need Ray, which is not installed",
            hint='run `pip install ".[ray]"` in your clone of Taskplane',
        )


class ClusterConnection:
    def __init__(self, address: str) -> None:
        check_ray()
        self._address = address
        self._knock()
        self._folder = tempfile.mkdtemp(prefix="taskplane-", dir="/tmp")  # A socket's path must be short.
        socket = f"{self._folder}/ray"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, address, socket],
            cwd="/",
            env=os.environ | _SETTINGS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            self._await_verdict()
            with self._errors():
                (manager := Manager(socket, AUTH_KEY)).connect()
                self._driver: RayDriver = manager.driver()  # type: ignore[attr-defined]
        except BaseException:
            self.close()
            raise
        self.since = awake()

    @property
    def is_open(self) -> bool:
        return self._process.poll() is None

    @contextmanager
    def driver(self) -> Iterator[RayDriver]:
        """Any number of threads may use it at once."""
        try:
            with self._errors():
                yield self._driver
        except HeadLost as error:
            self.close()
            raise HeadLost(f"the cluster at {self._address} is gone: {error}", hint=_RESTART) from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise HeadLost("Ray has ended the connection") from None

    def _knock(self) -> None:
        """Where nothing listens, Ray would go on trying for minutes."""
        if self._address == _FIND_IT:
            return
        if not (parts := _ADDRESS.fullmatch(self._address)) or int(parts["port"]) > 65535:
            hint = f"give it as HOST:PORT, as ray://HOST:PORT, or as `{_FIND_IT}` on a node"
            raise UserError(f"{self._address} is no address of a cluster", hint=hint)
        try:
            create_connection((parts["host"].strip("[]"), int(parts["port"])), _KNOCK_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise self._out_of_reach(getattr(error, "strerror", None) or str(error)) from None

    def _out_of_reach(self, why: str) -> HeadLost:
        return HeadLost(f"cannot reach the cluster at {self._address} ({why})", hint=_HOW)

    def _await_verdict(self) -> None:
        assert self._process.stdout
        complaint = f"no answer in {_CONNECT_SECONDS} s"
        if select.select([self._process.stdout], [], [], _CONNECT_SECONDS)[0]:
            complaint = json.loads(self._process.stdout.readline() or '"Ray has ended"')
        if complaint and complaint.startswith(_REFUSAL):
            why = complaint.removeprefix(_REFUSAL).partition(". ")[0]
            raise TokenRefused(
                f"the cluster at {self._address} refuses this machine's token ({why})",
                hint="copy the head's ~/.ray/auth_token here, or name such a copy in RAY_AUTH_TOKEN_PATH",
            )
        if complaint:
            raise self._out_of_reach(complaint)
