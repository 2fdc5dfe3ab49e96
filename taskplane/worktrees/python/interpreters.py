"""Asks a Python interpreter where its environment is."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from taskplane.util.model import Model

_TIMEOUT_SECONDS = 20
PROBE_SCRIPT = """\
import sys
sys.path[:] = filter(None, sys.path)  # No file of the project may shadow these modules.
import json, os, site, sysconfig
own = sysconfig.get_path("purelib")
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
sites = ([own] if sys.prefix != sys.base_prefix else []) + user + site.getsitepackages()
scripts = [os.path.join(site.getuserbase(), "bin")] if user else []
print(json.dumps({
    "executable": sys.executable,
    "base_executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "prefix": sys.prefix,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "sites": sites,
    "scripts": scripts + [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)],
    "site_in_venv": sysconfig.get_path("purelib", "posix_prefix", {"base": "."}),
}))
"""


class Interpreter(Model):
    executable: Path
    base_executable: Path
    prefix: Path
    version: str
    sites: tuple[Path, ...]  # Its site-packages folders, in the order of import. Some may not exist.
    scripts: tuple[Path, ...]  # The folders of its console scripts.
    site_in_venv: Path  # Relative to the venv.

    def site_folders(self) -> list[Path]:
        return list(dict.fromkeys(site.resolve() for site in self.sites if site.is_dir()))


def last_output_line(command: tuple[str, ...], folder: Path) -> str:
    """Return the last line that the command prints, or "" if it does not run."""
    with suppress(OSError, subprocess.TimeoutExpired):
        cwd = folder if folder.is_dir() else None  # A node's mirror has no folders.
        done = subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
        return os.fsdecode(done.stdout).strip().rpartition("\n")[2]
    return ""
