"""The one place that starts git."""

import os
import subprocess
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskplane.errors import UserError

# Inherited from a hook or a script, any of these would aim git at another repository.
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
    )
)
# A collection that starts by itself races with the other worktrees.
NO_AUTOMATIC_GC = {"gc.auto": "0", "maintenance.auto": "false"}
TIMEOUT_SECONDS = 900


class GitError(UserError):
    pass


@dataclass(frozen=True)
class Output:
    code: int
    stdout: str

    @property
    def line(self) -> str:
        return self.stdout.removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The entries of `-z` output."""
        return self.stdout.split("\0")[:-1]


def worktree_environment(base: Mapping[str, str]) -> dict[str, str]:
    """`base`, made safe for anything that runs git in one of our worktrees."""
    environment = {name: value for name, value in base.items() if name not in LOCATION_VARIABLES}
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(NO_AUTOMATIC_GC.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | {"GIT_CONFIG_COUNT": str(first + len(NO_AUTOMATIC_GC))}


def git(
    folder: Path,
    *arguments: str,
    stdin: str = "",
    accept: Container[int] = (0,),
    env: Mapping[str, str] | None = None,
) -> Output:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env={**worktree_environment(os.environ), "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,  # With no terminal, a hook or signer cannot wait at a prompt.
        )
    except FileNotFoundError:
        raise GitError("git is not installed", hint="install git 2.38 or later") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} gave no answer in {TIMEOUT_SECONDS} s") from None
    if done.returncode not in accept:
        cause = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(f"git {arguments[0]} failed: {cause}")
    return Output(done.returncode, os.fsdecode(done.stdout))


def top_level(folder: Path) -> Path | None:
    """The root of the checkout that holds `folder`."""
    found = git(folder, "rev-parse", "--show-toplevel", accept=(0, 128))
    return Path(found.line) if found.code == 0 else None
