"""Keeping the machine awake, where the system offers that."""

import subprocess
from contextlib import suppress

import anyio
import structlog
from anyio.abc import TaskGroup

log = structlog.get_logger()
# The lock lasts as long as this command, which reads a pipe that closes however the engine ends.
_HOLDER = "cat"
_NO_PROMPT = "--no-ask-password"


class SleepInhibitor:
    def __init__(self, group: TaskGroup) -> None:
        self._group = group
        self._scope: anyio.CancelScope | None = None

    def hold(self, is_wanted: bool) -> None:
        if is_wanted and not self._scope:
            self._scope = anyio.CancelScope()
            self._group.start_soon(_inhibit, self._scope)
        elif self._scope and not is_wanted:
            self._scope.cancel()
            self._scope = None


async def _inhibit(scope: anyio.CancelScope) -> None:
    """A command that ends has refused, so the next is tried."""
    with scope:
        for command in await inhibit_commands():
            with suppress(OSError):
                log.info("not kept awake", command=command, reason=await _run(command))


async def inhibit_commands() -> list[list[str]]:
    """Each keeps the machine awake while the command after it runs. The best comes first."""
    return [*await _systemd_commands(), ["caffeinate", "-i", "-s"]]


async def _systemd_commands() -> list[list[str]]:
    try:
        usage = await anyio.run_process(["systemd-inhibit", "--help"], check=False)
    except OSError:
        return []
    flags = [_NO_PROMPT] * (_NO_PROMPT.encode() in usage.stdout)  # An older version would refuse it.
    return [
        ["systemd-inhibit", *flags, f"--what={what}", "--who=Taskplane", "--why=A batch is running"]
        for what in ("idle:sleep", "idle")  # Polkit keeps `sleep` from a remote login.
    ]


async def _run(command: list[str]) -> str:
    async with await anyio.open_process([*command, _HOLDER], stdout=subprocess.DEVNULL) as process:
        assert process.stderr
        return b"".join([chunk async for chunk in process.stderr]).decode(errors="replace").strip()
