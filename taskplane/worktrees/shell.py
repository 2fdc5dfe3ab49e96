"""Runs the project's commands (setup, checks and teardown) in the worktrees of a lane or a clean room."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.agents.adapters.registry import agent_programs
from taskplane.core.events import RepoLayout
from taskplane.core.models.check_results import CheckResult
from taskplane.git.command import GitError, worktree_environment
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.sandbox.refusals import explain_failure
from taskplane.settings.detection.dependencies import install_commands
from taskplane.settings.models.config import Config
from taskplane.util.clock import awake, now
from taskplane.util.errors import UserError
from taskplane.util.files import write_anew
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.util.redaction import mask_file, redacted
from taskplane.util.roots import WorkspaceRoot, in_repo, shown_id
from taskplane.worktrees.python.environments import PythonEnvironments
from taskplane.worktrees.running_command import RunningCommand, recorded
from taskplane.worktrees.untracked_files import UntrackedFiles, link_and_copy, restore_missing_files

LINKS_FOLDER = "repos"  # This is `$TASKPLANE_REPOS`, among a lane's or a clean room's run files.
_TAIL_BYTES = 8000
_CANNOT_START_CODES = (126, 127)

Variables = Mapping[str, str]  # Environment variables.


@dataclass(frozen=True)
class CommandRun:
    command: str
    exit_code: int | None  # None if the command timed out.
    timeout_minutes: float
    output: str  # Only the end of the output.
    seconds: float
    log: Path
    offset: int  # Where its output begins in the log.

    @property
    def is_inconclusive(self) -> bool:
        return self.exit_code is None or self.exit_code in _CANNOT_START_CODES

    @property
    def how(self) -> str:
        if self.exit_code is None:
            return f"did not end in {self.timeout_minutes:g} minutes"
        return "cannot start" if self.is_inconclusive else f"exited with status {self.exit_code}"

    def result(self, repo: str) -> CheckResult:
        seconds, log = round(self.seconds, 2), self.log.name
        result = CheckResult(
            repo=repo, command=self.command, status="passed", seconds=seconds, log=log, log_start=self.offset
        )
        if self.exit_code == 0:
            return result
        status = "broken" if self.is_inconclusive else "failed"
        return result.model_copy(update={"status": status, "how": self.how, "output": self.output})

    def setup_failure(self, repo: str) -> CheckResult:
        return self.result(repo).model_copy(update={"status": "broken", "is_setup": True})

    def __str__(self) -> str:
        return "\n".join([f"`{self.command}` {self.how}", *self.output.splitlines()[-10:]])


class WorktreeShell:
    """Prepares one worktree, and runs commands in it."""

    def __init__(
        self,
        repo: str,
        worktree: PrivateWorktree,
        path: str,
        port: int | None,
        variables: Variables,
        poll: Callable[[], None],
        siblings: Sequence[PrivateWorktree] = (),
    ) -> None:
        """`poll` is called while a command runs, and may raise to end the command.

        Editable installs of the repositories in `siblings` are redirected to those worktrees.
        """
        self.repo, self.worktree, self.workdir = repo, worktree, worktree.path / path
        self._checkout_workdir = worktree.checkout / path
        self._port, self._variables, self._poll = port, variables, poll
        self._setup_inputs: tuple[Sequence[str], str] | None = None  # Commands and lock files.
        self._python = PythonEnvironments(worktree, path, poll, siblings)
        self._untracked = UntrackedFiles()
        self.was_touched = False

    @property
    def name(self) -> str:
        return f"{self.worktree.path.name}{in_repo(self.repo)}"

    def full_environment(self) -> dict[str, str]:
        """Return the complete environment of a command that runs here."""
        return self._with_own_variables(worktree_environment(os.environ))

    def environment_overrides(self) -> dict[str, str]:
        """Return only the variables that Taskplane adds to this process's environment, or changes."""
        return dict(self._with_own_variables(os.environ).items() - os.environ.items())

    def _with_own_variables(self, base: Variables) -> dict[str, str]:
        slot = "_".join(filter(None, (self.worktree.slot, shown_id(self.repo)))).replace("-", "_")
        own = {
            "PWD": str(self.workdir),
            "TASKPLANE_SLOT": slot,
            "TASKPLANE_PORT": str(self._port),
            "TASKPLANE_WORKTREE": str(self.worktree.path),
            "TASKPLANE_CHECKOUT": str(self.worktree.checkout),
        }
        return {**self._python.activate(base), **self.worktree.variables(), **own, **self._variables}

    def prepare(
        self,
        config: Config,
        before: Sequence[str],
        log: Path,
        variables: Variables | None = None,
        notify: Callable[[str], None] = lambda _: None,
        after_setup: Callable[[], None] = lambda: None,
    ) -> CommandRun | None:
        """Set up a worktree that has just been reset. Return the command that failed, if any."""
        if not self._port_file.exists():  # The worktree is new.
            self._setup_inputs = None
        write_anew(self._port_file, str(self._port))
        settings = config.worktrees_in(self.repo)
        if self._python.prepare(settings.link_files, agent_programs(config)):
            self._setup_inputs = None
        self._untracked = link_and_copy(self.worktree, self._checkout_workdir, settings, self._python.folders)
        copied, setup = self._untracked.paths, setup_commands(config, self.repo, self.workdir)
        before = [*warm_up_commands(config, self.repo), *before]
        self.was_touched = bool(copied or setup or before or self.worktree.supplied.copied_files())
        if not self.was_touched:
            return None
        with self.worktree.settings.changed_by_setup(), ExitStack() as cleanup:
            cleanup.callback(self.worktree.supplied.record, copied)
            cleanup.callback(self._python.take_snapshot)
            wanted = (setup, self._lock_fingerprint(config))
            if self._setup_inputs != wanted:
                self._setup_inputs = None
                if setup:
                    notify(f"Setting up the worktree{in_repo(self.repo)}: {'; '.join(setup)}")
                if failure := self._run_all(setup, "setup", config, log):
                    return failure
                self._setup_inputs = wanted
                after_setup()
            if before:
                notify(f"Before the task{in_repo(self.repo)}: {'; '.join(before)}")
            return self._run_all(before, "before", config, log, variables)

    def restore_missing(self, config: Config) -> None:
        """Restore the Python environment and the user's files if an agent deleted them. Setup is not run."""
        if not all((folder / "pyvenv.cfg").exists() for folder in self._python.folders):
            self._python.prepare(config.worktrees_in(self.repo).link_files, agent_programs(config))
            self._setup_inputs = None
        restore_missing_files(self.worktree, self._untracked)

    @property
    def managed_paths(self) -> set[str]:
        """The untracked paths that `prepare` keeps up to date, relative to the worktree's root."""
        root = self.worktree.path
        venvs = (str(venv.relative_to(root)) for venv in self._python.folders if venv.is_relative_to(root))
        return {*venvs, *self._untracked.paths}

    def has_editable_install(self, sibling: PrivateWorktree, config: Config) -> bool:
        """Whether the Python environment has an editable install of the sibling's repository."""
        return self._python.imports(sibling, config.worktrees_in(self.repo).link_files)

    def is_setup_outdated(self, config: Config) -> bool:
        """Whether setup has started here, but has not finished for the current commands and lock files."""
        if not self.was_touched:
            return False
        setup = setup_commands(config, self.repo, self.workdir)
        return self._setup_inputs != (setup, self._lock_fingerprint(config))

    def undo_setup(self) -> None:
        """End setup's servers. The next `prepare` resets the Python environments and runs setup again."""
        self.end_background_processes("setup")
        self._setup_inputs = None
        self._python.invalidate()

    def notice_lock_changes(self, config: Config) -> None:
        """Make setup run again if an agent changed a lock file, as it probably installed packages too."""
        with suppress(GitError):
            if self._setup_inputs and self._setup_inputs[1] != self._lock_fingerprint(config):
                self._setup_inputs = None

    def tear_down(self, config: Config, log: Path) -> CommandRun | None:
        """Run the teardown commands. Return the command that failed, if any."""
        if not (self.worktree.exists() and self._port_file.exists()):
            return None
        self._port = int(self._port_file.read_text() or 0)
        return self._run_all(config.worktrees_in(self.repo).teardown, "teardown", config, log)

    def run(
        self, command: str, purpose: str, config: Config, log: Path, variables: Variables | None = None
    ) -> CommandRun:
        """Run a command. Its background processes keep running until its `purpose` is ended."""
        minutes = config.orchestrator.merge.timeout_minutes
        self._python.load(config.worktrees_in(self.repo).link_files)
        # A check ends with its processes. Setup leaves servers, which teardown must be able to signal.
        sandbox = self.worktree.sandbox if purpose == "check" else self.worktree.sandbox.keeping_processes()
        environment = sandbox.environment({**self.full_environment(), **(variables or {})}, self.workdir)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab", buffering=0) as output:
            header = output.tell()
            output.write(f"-- {purpose}{in_repo(self.repo)}: {command}\n".encode())
            start = output.tell()
            process = subprocess.Popen(
                sandbox.command(
                    ["/bin/sh", "-c", sandbox.with_private_reports(command)], self.workdir, environment
                ),
                cwd=self.workdir,
                env={**environment, OWNER_VARIABLE: self._owner(purpose)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        started = awake()
        running = RunningCommand(
            command=redacted(command),
            purpose=purpose,
            repo=self.repo,
            started_at=now(),
            log=log.name,
            process=ProcessId.of(process.pid),
        )
        try:
            with recorded(log.parent, self.worktree.path.name, running):
                code = self._wait(process, purpose, started + minutes * 60)
        finally:
            mask_file(log, header)
        with log.open("rb") as output:
            output.seek(max(start, log.stat().st_size - _TAIL_BYTES))
            tail = redacted(output.read(_TAIL_BYTES).decode(errors="replace"))
        if code and (notes := explain_failure(sandbox, tail)):
            with log.open("a", encoding="utf-8", errors="replace") as file:
                file.write(explanation := "".join(f"\n{note}" for note in notes) + "\n")
            tail += explanation
        return CommandRun(command, code, minutes, tail, awake() - started, log, start)

    def end_background_processes(self, purpose: str) -> None:
        end_processes(self._owner(purpose))

    def _owner(self, purpose: str) -> str:
        return ".".join(filter(None, (self.worktree.slot, purpose, shown_id(self.repo))))

    @property
    def _port_file(self) -> Path:
        """The file that keeps the port for teardown, which another process may run."""
        return self.worktree.git_dir / "taskplane-port"

    def _lock_fingerprint(self, config: Config) -> str:
        return self.worktree.fingerprint(config.orchestrator.worktrees.lock_files)

    def _run_all(
        self,
        commands: Sequence[str],
        purpose: str,
        config: Config,
        log: Path,
        variables: Variables | None = None,
    ) -> CommandRun | None:
        if commands:  # A server from the previous run would still hold the ports.
            self.end_background_processes(purpose)
        runs = (self.run(command, purpose, config, log, variables) for command in commands)
        return next((run for run in runs if run.exit_code != 0), None)

    def _wait(self, process: subprocess.Popen[bytes], purpose: str, deadline: float) -> int | None:
        try:
            while awake() < deadline:
                self._poll()
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.05)
            return None
        finally:
            if process.poll() is None:
                end_processes(self._owner(purpose), [ProcessId.of(process.pid)])
                process.wait()


def setup_commands(config: Config, repo: str, workdir: Path) -> list[str]:
    if (own := config.repo_settings(repo).setup) is not None:
        return list(own)
    pre_warm = config.orchestrator.pre_warm
    detected = install_commands(workdir) if pre_warm.auto_detect else []
    named = [command for name, command in pre_warm.commands.items() if name not in pre_warm.always]
    return list(dict.fromkeys([*detected, *named, *config.orchestrator.worktrees.setup]))


def warm_up_commands(config: Config, repo: str) -> list[str]:
    """Return the commands that run before every use. A repository's own setup replaces all of `preWarm`."""
    if config.repo_settings(repo).setup is not None:
        return []
    pre_warm = config.orchestrator.pre_warm
    return [pre_warm.commands.get(name, name) for name in pre_warm.always]


class WorktreeShells(dict[str, WorktreeShell]):
    def __init__(
        self,
        worktrees: Mapping[str, PrivateWorktree],
        repo_layout: RepoLayout,
        root: WorkspaceRoot,
        folder: Path,
        port: int | None,
        poll: Callable[[], None] = lambda: None,
        *,
        redirect_imports: bool = False,
    ) -> None:
        """Links go in `folder`. With `redirect_imports`, editable installs lead to the sibling worktrees."""
        self.links = folder / LINKS_FOLDER if repo_layout.is_workspace else None
        shared = {"TASKPLANE_WORKSPACE_ROOT": str(root), "TASKPLANE_REPOS": str(self.links)}
        for repo, worktree in worktrees.items():
            variables = {**shared, "TASKPLANE_REPO": repo} if self.links else {}
            siblings = [other for id, other in worktrees.items() if id != repo and redirect_imports]
            self[repo] = WorktreeShell(repo, worktree, repo_layout.workdir, port, variables, poll, siblings)

    def link_repos(self, repos: Iterable[str]) -> None:
        """Link only these worktrees under `$TASKPLANE_REPOS`. The others hold an earlier task's files."""
        if self.links:
            shutil.rmtree(self.links, ignore_errors=True)
            self.links.mkdir(parents=True)
            for repo in repos:
                (self.links / repo).symlink_to(self[repo].worktree.path)

    def tear_down(self, config: Config, log: Path) -> None:
        failures = [
            f"teardown failed in {shell.name}: {failure}"
            for shell in self.values()
            if (failure := shell.tear_down(config, log))
        ]
        if failures:
            raise UserError("\n".join(failures))
