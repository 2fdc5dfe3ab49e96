"""Running git with a safe environment and a timeout. No other module starts git."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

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
    stdin_bytes = b"" if isinstance(stdin, Path) else os.fsencode(stdin)
    # Stderr goes to a file, because a hook's background job would hold a pipe open after git has ended.
    with tempfile.TemporaryFile() as stderr_file, ExitStack() as files:
        try:
            process = subprocess.Popen(
                ["git", "-C", str(folder), *arguments],
                stdin=files.enter_context(stdin.open("rb")) if isinstance(stdin, Path) else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr_file,
                env={**worktree_environment(os.environ, config), **no_prompts, **(env or {})},
                start_new_session=not may_prompt,  # With no terminal, no hook or signer can wait at a prompt.
            )
        except FileNotFoundError:
            raise GitError("git is not installed", hint="install git 2.38 or later") from None
        with process:
            try:
                stdout, _ = communicate(process, stdin_bytes, seconds)
            except subprocess.TimeoutExpired:
                kill = os.kill if may_prompt else os.killpg
                kill(process.pid, signal.SIGKILL)
                raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        stderr = last_text(stderr_file, _MAX_ERROR_BYTES)
    message = (stderr or stdout[-_MAX_ERROR_BYTES:].decode(errors="replace")).strip()
    if process.returncode:
        message = redacted(message)
    if process.returncode not in accept:
        first, *rest = message.split("\n")
        raise GitError(with_details(f"git {arguments[0]} failed: {first}", filter(None, rest)))
    return GitOutput(process.returncode, os.fsdecode(stdout), message)


@contextmanager
def private_index(folder: Path, tree: str) -> Iterator[dict[str, str]]:
    """Yield the environment in which git uses a temporary index that starts as `tree`."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LITERAL_PATHSPECS": "1"}
        git(folder, "read-tree", tree, env=environment)
        yield environment


def top_level(folder: Path) -> RepoRoot | None:
    """Return the root of the checkout that contains `folder`, if there is one."""
    found = git(folder, "rev-parse", "--show-toplevel", accept=(0, 128))
    return RepoRoot(Path(found.line)) if found.code == 0 else None
