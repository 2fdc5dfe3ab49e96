"""The one place that starts git."""

import os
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
LOCATION_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        "DIR",
        "WORK_TREE",
        "COMMON_DIR",
        "INDEX_FILE",
        "OBJECT_DIRECTORY",
        "ALTERNATE_OBJECT_DIRECTORIES",
        "NAMESPACE",
        "PREFIX",
        *(f"{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
    )
)
# A collection that starts by itself races with the other worktrees, and a reftable has one lock for all.
_SIDE_BY_SIDE = {"gc.auto": "0", "maintenance.auto": "false", "reftable.lockTimeout": "10000"}
# A hook that stands in the config is not found by way of the path.
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout", "post-merge")
NO_HOOKS = {"core.hooksPath": os.devnull} | {f"hook.{event}.enabled": "false" for event in _HOOKS}
# Every URL begins with the empty text, so each push goes to a path that does not exist.
NO_PUSH_URL = "lanes-cannot-push/"
NO_PUSH = (f"url.{NO_PUSH_URL}.pushInsteadOf", "")
TIMEOUT_SECONDS = 900
_COMPLAINT_BYTES = 4000


class GitError(UserError):
    pass


@dataclass(frozen=True)
class Output:
    code: int
    stdout: str
    complaint: str  # The end of what it said, for a message.

    @property
    def line(self) -> str:
        return self.stdout.removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The entries of `-z` output."""
        return self.stdout.split("\0")[:-1]


def worktree_environment(base: Mapping[str, str], config: Mapping[str, str] | None = None) -> dict[str, str]:
    """`base`, made safe for anything that runs git in one of our worktrees, and with more git `config`."""
    environment = {name: value for name, value in base.items() if name not in LOCATION_VARIABLES}
    first, settings = int(environment.get("GIT_CONFIG_COUNT") or 0), {**_SIDE_BY_SIDE, **(config or {})}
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
) -> Output:
    no_prompts = {} if may_prompt else {"GIT_TERMINAL_PROMPT": "0"}
    # Not a pipe, which a hook's background job would hold open after git has ended.
    with tempfile.TemporaryFile() as errors, ExitStack() as files:
        try:
            process = subprocess.Popen(
                ["git", "-C", str(folder), *arguments],
                stdin=files.enter_context(stdin.open("rb")) if isinstance(stdin, Path) else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**worktree_environment(os.environ, config), **no_prompts, **(env or {})},
                start_new_session=not may_prompt,  # With no terminal, no hook or signer can wait at a prompt.
            )
        except FileNotFoundError:
            raise GitError("git is not installed", hint="install git 2.38 or later") from None
        with process:
            try:
                stdout, _ = communicate(
                    process, b"" if isinstance(stdin, Path) else os.fsencode(stdin), seconds
                )
            except subprocess.TimeoutExpired:
                (os.kill if may_prompt else os.killpg)(process.pid, signal.SIGKILL)
                raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        said = (
            last_text(errors, _COMPLAINT_BYTES) or stdout[-_COMPLAINT_BYTES:].decode(errors="replace")
        ).strip()
    complaint = redacted(said) if process.returncode else said
    if process.returncode not in accept:
        first, *rest = complaint.split("\n")
        raise GitError(with_details(f"git {arguments[0]} failed: {first}", filter(None, rest)))
    return Output(process.returncode, os.fsdecode(stdout), complaint)


@contextmanager
def private_index(folder: Path, tree: str) -> Iterator[dict[str, str]]:
    """The environment in which git works on a scratch index that starts as `tree`."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LITERAL_PATHSPECS": "1"}
        git(folder, "read-tree", tree, env=environment)
        yield environment


def top_level(folder: Path) -> RepoRoot | None:
    """The root of the checkout that holds `folder`."""
    found = git(folder, "rev-parse", "--show-toplevel", accept=(0, 128))
    return RepoRoot(Path(found.line)) if found.code == 0 else None
