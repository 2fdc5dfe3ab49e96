"""The folder under check: its files, and the programs installed for it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.errors import UserError, with_details
from taskplane.git.repository import own_files
from taskplane.processes import OWNER_VARIABLE, end_processes
from taskplane.roots import RepoRoot, qualified

_INSTALLED = ("node_modules", ".venv", "venv")
_PROGRAMS = ("node_modules/.bin", ".venv/bin", "venv/bin")
_COMPLAINT_LINES = 12


class ToolError(UserError):
    """A tool gave no verdict on the code."""

    def __init__(self, tool: str, how: str, output: str = "") -> None:
        super().__init__(
            with_details(f"{tool} {how}", output.strip().splitlines()[-_COMPLAINT_LINES:]),
            hint=f"mend {tool} or its config, or pass another --strategy",
        )


@dataclass(frozen=True)
class Codebase:
    repo: str
    checkout: RepoRoot
    folder: Path
    minutes: float  # For each run of a tool.

    @cached_property
    def files(self) -> list[Path]:
        names = (name for name in own_files(self.folder) if set(Path(name).parts).isdisjoint(_INSTALLED))
        return [path for name in names if (path := self.folder / name).is_file()]

    def shown(self, path: Path) -> str:
        return qualified(self.repo, os.path.relpath(path, self.checkout))

    def has(self, program: str, start: Path) -> bool:
        return shutil.which(program, path=self._search_path(start)) is not None

    @contextmanager
    def environment(self, start: Path) -> Iterator[dict[str, str]]:
        """Whatever was started with it is ended afterwards."""
        owner = ".".join(filter(None, (os.environ.get(OWNER_VARIABLE), f"diagnostics{os.getpid()}")))
        try:
            yield {**os.environ, "PATH": self._search_path(start), OWNER_VARIABLE: owner}
        finally:
            end_processes(owner)

    def run(self, start: Path, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        with self.environment(start) as environment:
            try:
                return subprocess.run(
                    [tool, *arguments],
                    cwd=start,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=self.minutes * 60,
                )
            except subprocess.TimeoutExpired:
                raise self.overtime(tool) from None
            except OSError as error:
                raise ToolError(tool, f"cannot start: {error.strerror}") from None

    def overtime(self, tool: str) -> UserError:
        hint = "raise orchestrator.merge.timeoutMinutes"
        return UserError(f"{tool} gave no answer in {self.minutes:g} minutes", hint=hint)

    def _search_path(self, start: Path) -> str:
        """The project's own version of a program comes first."""
        homes = [folder for folder in (start, *start.parents) if folder.is_relative_to(self.checkout)]
        own = [str(home / programs) for home in homes for programs in _PROGRAMS if (home / programs).is_dir()]
        return os.pathsep.join([*own, *os.get_exec_path()])
