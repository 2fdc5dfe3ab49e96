"""Keeping the machine awake, where the system offers that."""

import subprocess
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from taskplane.engine.log import log

# The lock lasts as long as this command, which reads a pipe that closes however the engine ends.
_HOLDER = "cat"
_NO_PROMPT = "--no-ask-password"


class SleepInhibitor:
    def __init__(self, group: TaskGroup) -> None:
        self._group = group
        self._scope: anyio.CancelScope | None = None

    def set_active(self, is_wanted: bool) -> None:
        if is_wanted and not self._scope:
            self._scope = anyio.CancelScope()
            self._group.start_soon(_inhibit, self._scope)
        elif self._scope and not is_wanted:
            self._scope.cancel()
            self._scope = None


async def _inhibit(scope: anyio.CancelScope) -> None:
    """Try each command in turn. One that exits has refused to keep the machine awake."""
    with scope:
        for command in await inhibit_commands():
            with suppress(OSError):
                log.info("not kept awake", command=command, reason=await _run(command))


async def inhibit_commands() -> list[list[str]]:
    """Return prefixes that keep the machine awake while the command after them runs, best first."""
    commands = []
    with suppress(OSError):
        usage = await anyio.run_process(["systemd-inhibit", "--help"], check=False)
        flags = [_NO_PROMPT] if _NO_PROMPT.encode() in usage.stdout else []  # An older version refuses it.
        commands = [
            ["systemd-inhibit", *flags, f"--what={what}", "--who=Taskplane", "--why=A batch is running"]
            for what in ("idle:sleep", "idle")  # Polkit denies `sleep` to a remote login.
        ]
    return [*commands, ["caffeinate", "-i", "-s"]]


async def _run(command: list[str]) -> str:
    async with await anyio.open_process([*command, _HOLDER], stdout=subprocess.DEVNULL) as process:
        assert process.stderr
        return b"".join([chunk async for chunk in process.stderr]).decode(errors="replace").strip()
