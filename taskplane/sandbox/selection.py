"""Finding a back end that works on this machine."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from taskplane.sandbox import bubblewrap
from taskplane.sandbox.names import BackendName, WantedBackend
from taskplane.sandbox.sandbox import Grants, Sandbox
from taskplane.util.errors import UserError, with_details
from taskplane.util.text import printable

_TRIAL = 'echo >"$1/file" || exit; if (echo >"$2/file") 2>/dev/null; then echo it allows a write outside; fi'
_WITHOUT = "or pass --no-sandbox to let agents run with all of your rights"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_FIX = (
    "sudo sh -c 'apt-get install -y bubblewrap apparmor-profiles && "
    "cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict'"
)
_chosen: dict[WantedBackend, BackendName] = {}


def with_working_backend(sandbox: Sandbox, wanted: WantedBackend) -> Sandbox:
    """Return the sandbox with the best back end that passes a trial. Each process tries only once."""
    if wanted not in _chosen:
        _chosen[wanted] = _first_that_works(sandbox, wanted)
    return sandbox.model_copy(update={"backend": _chosen[wanted]})


def _first_that_works(sandbox: Sandbox, wanted: WantedBackend) -> BackendName:
    usual: list[BackendName] = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
    failures = []
    for backend in usual if wanted == "auto" else [wanted]:
        if not (failure := trial_failure(sandbox.model_copy(update={"backend": backend}))):
            return backend
        failures.append(failure if failure.startswith(f"{backend}:") else f"{backend}: {failure}")
    with suppress(OSError):  # A lane's may be in use.
        sandbox.temp.rmdir()
    raise UserError(with_details("the sandbox does not work on this machine", failures), hint=_remedy())


def trial_failure(sandbox: Sandbox) -> str:
    """Check that a write inside works and a write outside fails. Return what went wrong, if anything."""
    if sandbox.backend == "bubblewrap" and not bubblewrap.program():
        return "it is not installed"
    parent = sandbox.create_temp().parent
    with (
        tempfile.TemporaryDirectory(dir=parent) as inside,
        tempfile.TemporaryDirectory(dir=parent) as outside,
    ):
        sandbox = sandbox.allowing(Grants(writable=(Path(inside),), readable=(Path(outside),)))
        try:
            done = subprocess.run(
                sandbox.command(["/bin/sh", "-c", _TRIAL, "sh", inside, outside], parent, os.environ),
                cwd=inside,
                env=sandbox.environment(os.environ, parent),
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except OSError as error:
            return f"{error.filename}: {error.strerror}"
        if Path(inside, "file").exists() and not Path(outside, "file").exists():
            return ""
    return printable((done.stdout + done.stderr).decode(errors="replace")).strip() or "a write inside failed"


def _remedy() -> str:
    if sys.platform == "darwin":
        return f"start Taskplane outside any other sandbox, {_WITHOUT}"
    if os.access(_APPARMOR_SWITCH, os.R_OK) and _APPARMOR_SWITCH.read_text().strip() == "1":
        return f"run `{_APPARMOR_FIX}`, {_WITHOUT}"
    if not bubblewrap.program():
        return f"install bubblewrap, as with `sudo apt-get install bubblewrap`, {_WITHOUT}"
    in_docker = "`docker run --security-opt seccomp=unconfined --security-opt systempaths=unconfined`"
    return f"allow user namespaces (for a container, {in_docker}), {_WITHOUT}"
