"""Starting Taskplane's processes by forking a Python that has imported everything already.

Imports are most of what a short process costs. `client.py` takes the place of `python -m`: it sends its
arguments, folder, environment and open files to `server.py`, which forks and runs the module. A client
and its fork end together.

A fork differs from a new process in that it is no child of its caller, has no controlling terminal,
ignores the locale and Python's own variables, and shows the server's command line and environment in `ps`.
A test that depends on one of these has the mark `real_exec`.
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
    """The words to use for `python -m`. The first call starts a server, which ends with this process."""
    folder = tempfile.mkdtemp(prefix="tp-", dir="/tmp")  # A socket's path must be short.
    address = f"{folder}/warm"
    words = (sys.executable, "-IS", str(_HERE / "client.py"), address)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "support.warm.server", str(listener.fileno()), *words],
            cwd=folder,
            env={"LANG": "C.UTF-8", "HOME": folder, "PYTHONPATH": str(_HERE.parents[1])},
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return words


def fork_record(control, process):
    """The file by which a fork says that it belongs to the project with this control folder."""
    return Path(control, f"fork-{process.pid}-{hash(process)}")  # The hash tells a reused ID apart.
