"""The folder being checked: its files, and running the tools that are installed for it."""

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
from taskplane.git.repository import unignored_files
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.clock import awake
from taskplane.util.errors import UserError, with_details
from taskplane.util.processes import OWNER_VARIABLE, end_processes
from taskplane.util.redaction import redacted
from taskplane.util.roots import RepoRoot, qualified

POLL_SECONDS = 0.05
_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")
_BIN_FOLDERS = ("node_modules/.bin", ".venv/bin", "venv/bin")
_OUTPUT_LINES = 12


class ToolError(UserError):
    """A tool failed to check the code."""

    def __init__(self, tool: str, reason: str, output: str = "", *, hint: str | None = None) -> None:
        super().__init__(
            redacted(with_details(f"{tool} {reason}", output.strip().splitlines()[-_OUTPUT_LINES:])),
            hint=hint or f"fix {tool} or its config, or pass another --strategy",
        )


@dataclass(frozen=True)
class Codebase:
    """A folder to check, in a repository's checkout or in one of its worktrees."""

    repo: str
    checkout: RepoRoot  # The user's checkout, which supplies the tools that a worktree lacks.
    folder: Path
    minutes: float  # The time limit for each run of a tool.
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    poll: Callable[[], None] = lambda: None  # Called while a tool runs. It may raise to stop the tool.
    sandbox: Sandbox = field(default_factory=Sandbox)

    @cached_property
    def files(self) -> list[Path]:
        paths = (Path(name) for name in unignored_files(self.folder))
        own = (self.folder / path for path in paths if set(path.parts).isdisjoint(_DEPENDENCY_FOLDERS))
        return [path for path in own if path.is_file()]

    def display_path(self, path: Path) -> str:
        return qualified(self.repo, str(self._relative_to_root(path)))

    def find(self, program: str, start: Path) -> str | None:
        """Locate a program. A name that has a slash is a path relative to `start`."""
        wanted = str(start / program) if "/" in program else program
        return shutil.which(wanted, path=self._search_path(start))

    @contextmanager
    def tool_environment(self, start: Path) -> Iterator[dict[str, str]]:
        """Yield the environment for a tool, and afterwards end every process that was started with it."""
        owner = ".".join(filter(None, (self.environment.get(OWNER_VARIABLE), f"tool{uuid.uuid4().hex}")))
        own = {"PATH": self._search_path(start), "PYTHONDONTWRITEBYTECODE": "1", OWNER_VARIABLE: owner}
        try:
            yield self.sandbox.environment({**self.environment, **own}, start)
        finally:
            end_processes(owner)

    def poll_until_timeout(self, tool: str) -> Iterator[None]:
        """Yield on each round of a wait loop. Raises when the time is up, or when `poll` raises."""
        deadline = awake() + self.minutes * 60
        while awake() < deadline:
            self.poll()
            yield
        hint = "raise orchestrator.merge.timeoutMinutes"
        raise ToolError(tool, f"gave no answer in {self.minutes:g} minutes", hint=hint)

    def run(self, start: Path, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        # Output goes to files, because a background job would hold a pipe open after the tool has exited.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr,
            self.tool_environment(start) as environment,
        ):
            command = [tool, *arguments]
            try:
                process = subprocess.Popen(
                    self.sandbox.command(command, start, environment),
                    cwd=start,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                )
            except OSError as error:
                raise ToolError(tool, f"cannot start: {error.strerror}") from None
            try:
                for _ in self.poll_until_timeout(tool):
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
    def _root(self) -> Path:
        return top_level(self.folder) or self.folder

    def _relative_to_root(self, path: Path) -> Path:
        """Return `path` relative to the repository root, resolving links as git and some tools do."""
        return Path(os.path.relpath(path.parent.resolve() / path.name, self._root))

    def _search_path(self, start: Path) -> str:
        """Return a PATH in which the project's own version of a program comes first."""
        within = self._relative_to_root(start.resolve())
        bases = [root / path for root in (self._root, self.checkout) for path in (within, *within.parents)]
        own = [str(base / name) for base in bases for name in _BIN_FOLDERS if (base / name).is_dir()]
        return os.pathsep.join([*own, *os.get_exec_path(self.environment)])
