"""Pushing a branch, and all that goes through `gh`. Nothing else in Taskplane pushes."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from taskplane.git.command import GitError, git, worktree_environment
from taskplane.git.edits import edits_between
from taskplane.git.index import GITLINK
from taskplane.git.repository import Repository
from taskplane.tasks.authoring.github_issues import harmless
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.util.text import counted, shortened

_TITLE_LENGTH = 250
_GH_SECONDS = 120
_BODY_SIZE = 65_536  # GitHub refuses more characters. Counting bytes errs on the safe side.
_BEGIN, _END = "<!-- taskplane report -->", "<!-- end of taskplane report -->"
# Its exit status is the same when there is no request.
_NO_ANSWER = re.compile(r"^(HTTP \d+|GraphQL|error connecting|Post \"http)", re.MULTILINE)
_FORCED_LOOKS = ("CLICOLOR_FORCE", "GH_FORCE_TTY")  # With either, gh would colour its JSON.
_OUTDATED = "Projects (classic)"  # An old `gh pr edit` asks for them, and GitHub refuses.


@dataclass(frozen=True)
class PullRequest:
    url: str
    title: str
    body: str
    base: str
    state: str  # OPEN, CLOSED or MERGED.

    @property
    def is_open(self) -> bool:
        return self.state == "OPEN"


def gh(folder: Path, arguments: list[str], again: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["gh", *arguments],
            cwd=folder,
            env=worktree_environment({k: v for k, v in os.environ.items() if k not in _FORCED_LOOKS}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_GH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"gh gave no answer in {_GH_SECONDS} s", hint=again, exit_code=1) from None


def check_gh(folder: Path, again: str) -> None:
    if not shutil.which("gh"):
        raise UserError(
            "gh is not installed", hint=f"install GitHub's CLI, run `gh auth login`, then {again}"
        )
    status = gh(folder, ["auth", "status"], again)
    said = status.stdout + status.stderr
    # It also fails if only one of several accounts does.
    if status.returncode and "Logged in to" not in said and re.search("auth login|token", said, re.I):
        raise UserError("gh is not logged in", hint=f"run `gh auth login`, then {again}", exit_code=1)


def check_related(repository: Repository, commit: str, remote_head: str, base: str, again: str) -> None:
    if not repository.fork(commit, remote_head):
        raise UserError(
            f"the remote's {base} shares no history with yours, so no pull request can be opened",
            hint=f"push your rewritten {base} first, then {again}",
            exit_code=1,
        )


def as_title(words: str) -> str:
    return shortened(harmless(one_line(words)), _TITLE_LENGTH)


def framed(old: str, write: Callable[[int], str]) -> str:
    """A body with what `write` fits into so many bytes. What people wrote around that in `old` stays."""
    before, _, rest = old.partition(_BEGIN)
    before, after = before.rstrip(), rest.rpartition(_END)[2] if _END in rest else ""
    before, after = (f"{before}\n\n" if before else "") + f"{_BEGIN}\n\n", f"\n{_END}{after}"
    return before + write(_BODY_SIZE - len(f"{before}{after}".encode())) + after


@dataclass(frozen=True)
class GitHub:
    repository: Repository
    remote: str
    again: str  # How the operator tries once more, for a hint.
    may_prompt: bool

    @classmethod
    def of(cls, repository: Repository, base: str, again: str, *, may_prompt: bool = False) -> "GitHub":
        """At the remote to which git would push the branch `base`."""
        remotes = git(repository.root, "remote").stdout.split()
        keys = (f"branch.{base}.pushRemote", "remote.pushDefault", f"branch.{base}.remote")
        choices = [*map(repository.setting, keys), "origin", *(remotes if len(remotes) == 1 else ())]
        if remote := next((name for name in choices if name in remotes), None):
            return cls(repository, remote, again, may_prompt)
        raise UserError(
            "there is no remote to push to", hint=f"run `git remote add origin URL`, then {again}"
        )

    def fetch(self, branch: str) -> str | None:
        """Its tip at the remote, or as last seen if that cannot be reached."""
        ref, seen = f"refs/heads/{branch}", f"refs/remotes/{self.remote}/{branch}"
        ask = partial(git, self.repository.root, may_prompt=self.may_prompt)
        with suppress(GitError):  # The push says what is wrong with the remote, if anything is.
            failed = ask("fetch", "-q", "--no-tags", self.remote, f"+{ref}:{seen}", accept=(0, 128)).code
            if failed and self.repository.resolve(seen) and not ask("ls-remote", self.remote, ref).stdout:
                return None  # It has been deleted there.
        return self.repository.resolve(seen)

    def extras(self, target: str, start: str, tip: str, repo: str = SOLE_REPOSITORY) -> Iterator[str]:
        """What is worth knowing of a request that brings the work from `start` to `tip` into `target`."""
        root, where = self.repository.root, in_repo(repo)
        if older := git(root, "rev-list", f"{target}..{start}").stdout.split():
            yield f"The pull request{where} also holds {counted(len(older), 'commit')} from before the batch."
        edits = edits_between(self.repository, start, tip)
        if moved := [path for path, edit in edits.items() if edit.after.mode == GITLINK]:
            yield f"Push the new commits of these submodules{where} yourself: {', '.join(moved)}."

    def push(self, branch: str, commit: str | None = None) -> None:
        """`commit` is the one that was checked. The local branch may have moved since."""
        ref = f"refs/heads/{branch}"
        try:
            git(
                self.repository.root,
                "push",
                self.remote,
                f"{commit or ref}:{ref}",
                may_prompt=self.may_prompt,
            )
        except GitError as error:
            raise self._error(str(error)) from None

    def find(self, branch: str) -> PullRequest | None:
        """Its open request, or else its latest."""
        found = self._gh(["view", branch, "--json", "state,url,title,body,baseRefName,headRefName"])
        if found.returncode and _NO_ANSWER.search(found.stderr):
            raise self._error(f"gh did not say whether {branch} has a pull request: {found.stderr}")
        with suppress(ValueError, LookupError, TypeError):
            fields = json.loads(found.stdout)
            # To gh, a branch that is called 12 is the request of that number.
            if fields["headRefName"] == branch:
                return PullRequest(
                    *(fields[name] for name in ("url", "title", "body", "baseRefName", "state"))
                )
        return None

    def open(self, branch: str, base: str, title: str, body: str, *, draft: bool = False) -> str:
        """Returns its URL."""
        options = ["--base", base, "--head", branch, "--title", title, *["--draft"] * draft]
        if (created := self._gh(["create", *options, "--body-file", "-"], body)).returncode:
            raise self._error(f"{branch} is pushed, but gh opened no pull request: {created.stderr}")
        return created.stdout.strip().rpartition("\n")[2]

    def edit(
        self, request: PullRequest, body: str, *, title: str | None = None, base: str | None = None
    ) -> None:
        options = ["--title", title] if title and title != request.title else []
        options += ["--base", base] if base and base != request.base else []
        if not options and body == request.body:
            return
        if (edited := self._gh(["edit", request.url, *options, "--body-file", "-"], body)).returncode:
            raise self._error(f"gh failed: {edited.stderr}")

    def _error(self, message: str) -> UserError:
        remedy = "install gh 2.82.1 or later" if _OUTDATED in message else "mend that"
        return UserError(redacted(message.strip()), hint=f"{remedy}, then {self.again}", exit_code=1)

    def _gh(self, arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        return gh(self.repository.root, ["pr", *arguments], self.again, stdin)
