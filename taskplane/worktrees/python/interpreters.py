"""Asks a Python interpreter, or Poetry, where its environment is."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from taskplane.util.model import Model

_TIMEOUT_SECONDS = 20
_PROBE = """\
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


class InterpreterProbe:
    """Runs each query once and caches the answer. A program that does not run gives None."""

    def __init__(self, folder: Path) -> None:
        """Queries run in `folder`, because a version manager picks the Python by the working directory."""
        self._folder = folder
        self._answers: dict[tuple[Sequence[str], Path], str] = {}

    def interpreter(self, python: Path | str) -> Interpreter | None:
        # With -B, Python writes no bytecode into the user's environment.
        with suppress(ValidationError):
            return Interpreter.model_validate_json(self._query((str(python), "-Bc", _PROBE), self._folder))
        return None

    def poetry_environment(self, project: Path) -> Path | None:
        answer = self._query(("poetry", "env", "info", "--path"), project)
        return Path(answer) if answer.startswith("/") else None

    def _query(self, command: tuple[str, ...], folder: Path) -> str:
        """Return the last line that the command prints."""
        if (command, folder) not in self._answers:
            output = b""
            with suppress(OSError, subprocess.TimeoutExpired):
                output = subprocess.run(
                    command,
                    cwd=folder if folder.is_dir() else None,  # A node's mirror has no folders.
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_TIMEOUT_SECONDS,
                ).stdout
            self._answers[command, folder] = os.fsdecode(output).strip().rpartition("\n")[2]
        return self._answers[command, folder]
