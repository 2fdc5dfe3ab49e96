"""Running git with a safe environment and a timeout. No other module starts git."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Container, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from taskplane.sandbox.refusals import with_explanation
from taskplane.sandbox.sandbox import Sandbox
from taskplane.sandbox.session import SandboxSession
from taskplane.util.clock import communicate
from taskplane.util.errors import UserError, with_details
from taskplane.util.files import last_text
from taskplane.util.redaction import redacted
from taskplane.util.roots import RepoRoot

# Inherited from a hook or a script, any of these would aim git at another repository, or at other paths.
_LOCATION_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX"
    r"|(LITERAL|GLOB|NOGLOB|ICASE)_PATHSPECS)"
)
# Automatic garbage collection races with the other worktrees, and a reftable has one lock for all refs.
_CONCURRENCY_CONFIG = {"gc.auto": "0", "maintenance.auto": "false", "reftable.lockTimeout": "10000"}
# `core.hooksPath` does not affect hooks that are defined in the config, so those are disabled by event.
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout", "post-merge")
NO_HOOKS = {"core.hooksPath": os.devnull} | {f"hook.{event}.enabled": "false" for event in _HOOKS}
# Every URL begins with the empty string, so every push goes to a path that does not exist.
NO_PUSH_URL = "lanes-cannot-push/"
NO_PUSH = (f"url.{NO_PUSH_URL}.pushInsteadOf", "")
TIMEOUT_SECONDS = 900
_MAX_ERROR_BYTES = 4000
_NO_SANDBOX = Sandbox()


class Confined(Protocol):
    """A worktree in which git runs in a sandbox."""

    @property
    def sandbox(self) -> Sandbox: ...

    def variables(self) -> dict[str, str]: ...


_confined: dict[Path, tuple[Confined, SandboxSession]] = {}


class GitError(UserError):
    """A git command failed, or the repository is in a state that prevents an operation."""


@dataclass(frozen=True)
class GitOutput:
    code: int
    stdout: str
    error_text: str  # The end of stderr, or of stdout if stderr is empty. It is meant for error messages.

    @property
    def line(self) -> str:
        return self.stdout.removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The entries of `-z` output."""
        return self.stdout.split("\0")[:-1]


def worktree_environment(base: Mapping[str, str], config: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return a copy of `base` that is safe for running git in our worktrees, with `config` added."""
    environment = {name: value for name, value in base.items() if not _LOCATION_VARIABLES.fullmatch(name)}
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    settings = {**_CONCURRENCY_CONFIG, **(config or {})}
    for index, (key, value) in enumerate(settings.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | {"GIT_CONFIG_COUNT": str(first + len(settings))}


def git(
    folder: Path,
    *arguments: str,
    stdin: str | Path = "",
    accept: Container[int] = (0,),
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    seconds: float = TIMEOUT_SECONDS,
    may_prompt: bool = False,
) -> GitOutput:
    """Run git in `folder`. Raise `GitError` on a timeout, or on an exit code that is not in `accept`."""
    no_prompts = {} if may_prompt else {"GIT_TERMINAL_PROMPT": "0"}
    environment = {**worktree_environment(os.environ, config), **no_prompts, **(env or {})}
    if not (program := shutil.which("git")):
        raise GitError("git is not installed", hint="install git 2.38 or later")
    argv, confinement = [program, "-C", str(folder), *arguments], _confinement_of(folder)
    sandbox = confinement[0].sandbox if confinement else _NO_SANDBOX
    # Stderr goes to a file, because a hook's background job would hold a pipe open after git has ended.
    with tempfile.TemporaryFile(dir=_temp_of(sandbox)) as stderr_file:
        try:
            if confinement and sandbox.is_on:
                worktree, session = confinement
                environment = sandbox.environment(environment | worktree.variables(), folder)
                with _as_file(stdin, sandbox) as stdin_file:
                    code, stdout = session.run(sandbox, argv, environment, stdin_file, stderr_file, seconds)
            else:
                code, stdout = _run_unconfined(argv, environment, stdin, stderr_file, seconds, may_prompt)
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        stderr = last_text(stderr_file, _MAX_ERROR_BYTES)
    message = (stderr or stdout[-_MAX_ERROR_BYTES:].decode(errors="replace")).strip()
    if code:
        message = redacted(message)
    if code not in accept:
        first, *rest = with_explanation(sandbox, message).split("\n")
        raise GitError(with_details(f"git {arguments[0]} failed: {first}", filter(None, rest)))
    return GitOutput(code, os.fsdecode(stdout), message)


def confine(folders: tuple[Path, ...], worktree: Confined) -> None:
    """Have git run in a sandbox whenever it starts in one of these folders, or below.

    Git obeys hooks, filters and config that an agent can write. The rule goes by folder so that no caller
    can forget it.
    """
    session = _confined[folders[0]][1] if folders[0] in _confined else SandboxSession()
    _confined.update(dict.fromkeys(folders, (worktree, session)))


def end_session(folder: Path) -> None:
    """End the process that runs git in the folder's sandbox, if there is one."""
    if folder in _confined:
        _confined[folder][1].close()


def scratch_folder(folder: Path) -> AbstractContextManager[Path]:
    """Return a temporary folder that git can use when it runs in `folder`."""
    confinement = _confinement_of(folder)
    return (confinement[0].sandbox if confinement else _NO_SANDBOX).scratch_folder()


@contextmanager
def private_index(folder: Path, tree: str) -> Iterator[dict[str, str]]:
    """Yield the environment in which git uses a temporary index that starts as `tree`."""
    with scratch_folder(folder) as scratch:
        environment = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LITERAL_PATHSPECS": "1"}
        git(folder, "read-tree", tree, env=environment)
        yield environment


def top_level(folder: Path) -> RepoRoot | None:
    """Return the root of the checkout that contains `folder`, if there is one."""
    found = git(folder, "rev-parse", "--show-toplevel", accept=(0, 128))
    return RepoRoot(Path(found.line)) if found.code == 0 else None


def _confinement_of(folder: Path) -> tuple[Confined, SandboxSession] | None:
    return next((_confined[parent] for parent in (folder, *folder.parents) if parent in _confined), None)


def _temp_of(sandbox: Sandbox) -> Path | None:
    return sandbox.create_temp() if sandbox.is_on else None


@contextmanager
def _as_file(stdin: str | Path, sandbox: Sandbox) -> Iterator[IO[bytes]]:
    if isinstance(stdin, Path) or not stdin:
        with Path(stdin or os.devnull).open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile(dir=_temp_of(sandbox)) as file:
        file.write(os.fsencode(stdin))
        file.seek(0)
        yield file


def _run_unconfined(
    argv: list[str],
    environment: Mapping[str, str],
    stdin: str | Path,
    stderr: IO[bytes],
    seconds: float,
    may_prompt: bool,
) -> tuple[int, bytes]:
    with (
        stdin.open("rb") if isinstance(stdin, Path) else nullcontext(subprocess.PIPE) as source,
        subprocess.Popen(
            argv,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            start_new_session=not may_prompt,  # With no terminal, no hook or signer can wait at a prompt.
        ) as process,
    ):
        try:
            stdout, _ = communicate(process, b"" if isinstance(stdin, Path) else os.fsencode(stdin), seconds)
        except subprocess.TimeoutExpired:
            kill = os.kill if may_prompt else os.killpg
            kill(process.pid, signal.SIGKILL)
            raise
    return process.returncode, stdout
