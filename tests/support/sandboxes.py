"""Which of the sandbox's back ends work on this machine."""

import os
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from taskplane.sandbox.sandbox import Sandbox
from taskplane.sandbox.selection import trial_failure


@cache
def why_unusable(backend):
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PATH": os.environ["PATH"], "HOME": folder, "TMUX_TMPDIR": folder}
        sandbox = Sandbox(backend=backend, temp=Path(folder, "temp"), cache=Path(folder, "cache"))
        with patch.dict(os.environ, variables, clear=True):
            return trial_failure(sandbox)


def usual_sandbox():
    """The value of TASKPLANE_SANDBOX for tests that are not about the sandbox. The variable overrides it."""
    if chosen := os.environ.get("TASKPLANE_SANDBOX"):
        return chosen
    return "off" if all(map(why_unusable, ("bubblewrap", "landlock", "seatbelt"))) else ""
