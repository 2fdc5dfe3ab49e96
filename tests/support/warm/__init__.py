"""Starting Taskplane's processes by forking a Python that has imported everything already.

Imports are most of what a short process costs. `client.py` takes the place of `python -m`: it sends its
arguments, folder, environment and open files to `server.py`, which forks and runs the module. A client
and its fork end together.

A test needs the mark `real_exec` if it depends on a way in which a fork differs from a new process:

- It is no child of its caller, and has no controlling terminal.
- It ignores the locale and Python's own variables, such as `PYTHONPATH`.
- It has every module loaded, which hides an import cycle.
- It has the server's hash seed, so all forks put a set in the same order.
- `ps` shows the server's command line and environment for it.
- Whichever signal ends it, its caller sees SIGKILL.
"""

import atexit
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent


@cache
def launcher():
    """The command to use for `python -m`. The first call starts a server, which ends with this process."""
    folder = tempfile.mkdtemp(prefix="tp-", dir="/tmp")  # A socket's path must be short.
    address = f"{folder}/warm"
    command = (sys.executable, "-IS", str(_HERE / "client.py"), address)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "support.warm.server", str(listener.fileno()), *command],
            cwd=folder,
            env={"LANG": "C.UTF-8", "HOME": folder, "PYTHONPATH": str(_HERE.parents[1])},
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return command


def fork_record(control, process):
    """The file by which a fork says that it belongs to the project with this control folder."""
    return Path(control, f"fork-{process.pid}-{hash(process)}")  # The hash tells a reused ID apart.
