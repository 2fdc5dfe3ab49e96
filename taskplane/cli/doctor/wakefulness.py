"""Whether this machine will stay awake, found by taking the engine's lock for a moment."""

import subprocess
from contextlib import suppress

import anyio

from taskplane.cli.doctor.check import Check, set_to
from taskplane.engine.keep_awake import inhibit_commands
from taskplane.settings.models.config import Config

_SECONDS = 10


def wakefulness(config: Config) -> Check:
    if not config.orchestrator.orchestrator.keep_awake:
        finding = "keepAwake is off, so the batch stands still whenever the machine sleeps"
        return Check("awake", "warning", finding, set_to("keepAwake", "true"))
    for command in anyio.run(inhibit_commands):
        with suppress(OSError, subprocess.SubprocessError):
            trial = [*command, "true"]
            subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True)
            return Check(
                "awake", "ok", f"{command[0]} will keep the machine awake; leave a laptop's lid open"
            )
    finding = "neither systemd-inhibit nor caffeinate works here, so the machine may sleep"
    return Check("awake", "unknown", finding, "if it sleeps when idle, turn that off for the night")
