"""The folder under check: its files, and the programs installed for it."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from taskplane.git.command import top_level
from taskplane.git.repository import own_files
from taskplane.util.clock import awake
from taskplane.util.errors import UserError, with_details
from taskplane.util.processes import OWNER_VARIABLE, end_processes
from taskplane.util.redaction import redacted
from taskplane.util.roots import RepoRoot, qualified

POLL_SECONDS = 0.05
_INSTALLED = ("node_modules", ".venv", "venv")
_PROGRAMS = ("node_modules/.bin", ".venv/bin", "venv/bin")
_COMPLAINT_LINES = 12


class ToolError(UserError):
    """A tool gave no verdict on the code."""

    def __init__(self, tool: str, how: str, output: str = "", *, hint: str | None = None) -> None:
        super().__init__(
            redacted(with_details(f"{tool} {how}", output.strip().splitlines()[-_COMPLAINT_LINES:])),
            hint=hint or f"mend {tool} or its config, or pass another --strategy",
        )


@dataclass(frozen=True)
class Codebase:
    repo: str
    checkout: RepoRoot  # The user's. It lends the tools that a worktree lacks.
    folder: Path  # In the checkout, or in a worktree of it.
    minutes: float  # For each run of a tool.
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    poll: Callable[[], None] = lambda: None  # Called while a tool runs, and may raise to end it.

    @cached_property
    def files(self) -> list[Path]:
        paths = (Path(name) for name in own_files(self.folder))
        own = (self.folder / path for path in paths if set(path.parts).isdisjoint(_INSTALLED))
        return [path for path in own if path.is_file()]

    def shown(self, path: Path) -> str:
        return qualified(self.repo, str(self._from_top(path)))

    def find(self, program: str, start: Path) -> str | None:
        """A `program` with a slash in it is a path from `start`."""
        return shutil.which(
            str(start / program) if "/" in program else program, path=self._search_path(start)
        )

    @contextmanager
    def tool_environment(self, start: Path) -> Iterator[dict[str, str]]:
        """Whatever was started with it is ended afterwards."""
        owner = ".".join(filter(None, (self.environment.get(OWNER_VARIABLE), f"tool{uuid.uuid4().hex}")))
        own = {"PATH": self._search_path(start), "PYTHONDONTWRITEBYTECODE": "1", OWNER_VARIABLE: owner}
        try:
            yield {**self.environment, **own}
        finally:
            end_processes(owner)

    def ticks(self, tool: str) -> Iterator[None]:
        """To wait in. It ends only by raising: when the time is up, or when `poll` does."""
        deadline = awake() + self.minutes * 60
        while awake() < deadline:
            self.poll()
            yield
        hint = "raise orchestrator.merge.timeoutMinutes"
        raise ToolError(tool, f"gave no answer in {self.minutes:g} minutes", hint=hint)

    def run(self, start: Path, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        # Not pipes, which a background job would hold open after the tool has ended.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr,
            self.tool_environment(start) as environment,
        ):
            command = [tool, *arguments]
            try:
                process = subprocess.Popen(
                    command,
                    cwd=start,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                )
            except OSError as error:
                raise ToolError(tool, f"cannot start: {error.strerror}") from None
            try:
                for _ in self.ticks(tool):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
                        break
            finally:
                process.kill()
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())

    @cached_property
    def _top(self) -> Path:
        return top_level(self.folder) or self.folder

    def _from_top(self, path: Path) -> Path:
        """Git and some tools name a folder by its real path."""
        return Path(os.path.relpath(path.parent.resolve() / path.name, self._top))

    def _search_path(self, start: Path) -> str:
        """The project's own version of a program comes first."""
        within = self._from_top(start.resolve())
        homes = [top / each for top in (self._top, self.checkout) for each in (within, *within.parents)]
        own = [str(home / programs) for home in homes for programs in _PROGRAMS if (home / programs).is_dir()]
        return os.pathsep.join([*own, *os.get_exec_path(self.environment)])
