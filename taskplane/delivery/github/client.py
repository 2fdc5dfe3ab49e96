"""Pushing branches and calling GitHub's CLI, `gh`. Nothing else in Taskplane pushes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from taskplane.delivery.github.remotes import Remote, find_remotes
from taskplane.git.command import GitError, git, worktree_environment
from taskplane.git.edits import edits_between
from taskplane.git.index import GITLINK
from taskplane.git.repository import Repository
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.util.text import counted

RETRY = "run the same command again"
_TIMEOUT_SECONDS = 120
_FIELDS = ("url", "title", "body", "baseRefName", "state")  # In the order of `PullRequest`.
# gh exits with the same status when the API fails as when there is no pull request.
_API_ERROR = re.compile(r"^(HTTP \d+|GraphQL|error connecting|Post \"http)", re.MULTILINE)
_SECONDARY_LIMIT = re.compile("secondary rate limit|submitted too quickly|abuse detection", re.IGNORECASE)
_RATE_LIMIT_WAITS = (60, 120, 240, 480)  # In seconds. GitHub asks for a minute at least, and then more.
_COLOUR_VARIABLES = ("CLICOLOR_FORCE", "GH_FORCE_TTY")  # With either, gh would colour its JSON.
_OLD_GH_ERROR = "Projects (classic)"  # An old `gh pr edit` asks for classic projects, and GitHub refuses.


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


def gh(folder: Path, arguments: list[str], retry: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Run gh, and wait out GitHub's secondary rate limit, which many new pull requests set off."""
    for seconds in _RATE_LIMIT_WAITS:
        result = _run_gh(folder, arguments, retry, stdin)
        if not (result.returncode and _SECONDARY_LIMIT.search(result.stderr)):
            return result
        print(f"GitHub limits the rate of requests. The next try is in {seconds} s.", file=sys.stderr)
        time.sleep(seconds)
    return _run_gh(folder, arguments, retry, stdin)


def _run_gh(folder: Path, arguments: list[str], retry: str, stdin: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["gh", *arguments],
            cwd=folder,
            env=worktree_environment({k: v for k, v in os.environ.items() if k not in _COLOUR_VARIABLES}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"gh gave no answer in {_TIMEOUT_SECONDS} s", hint=retry, exit_code=1) from None


def check_gh(folder: Path, retry: str) -> None:
    if not shutil.which("gh"):
        hint = f"install GitHub's CLI, run `gh auth login`, then {retry}"
        raise UserError("gh is not installed", hint=hint)
    status = gh(folder, ["auth", "status"], retry)
    output = status.stdout + status.stderr
    # The command also fails if only one of several accounts is logged out.
    if status.returncode and "Logged in to" not in output and re.search("auth login|token", output, re.I):
        raise UserError("gh is not logged in", hint=f"run `gh auth login`, then {retry}", exit_code=1)


@dataclass(frozen=True)
class GitHub:
    repository: Repository
    base: str
    pushed: Remote
    target: Remote  # It gets the pull requests. In a fork, it is not the remote that is pushed to.
    retry_hint: str  # Tells the operator how to try again, at the end of an error's hint.
    may_prompt: bool

    @classmethod
    def of(cls, repository: Repository, base: str, retry: str, *, may_prompt: bool = False) -> "GitHub":
        if remotes := find_remotes(repository, base):
            return cls(repository, base, *remotes, retry, may_prompt)
        hint = f"run `git remote add origin URL`, then {retry}"
        raise UserError("there is no remote to push to", hint=hint)

    @property
    def remote(self) -> str:
        return self.pushed.name

    @property
    def is_fork(self) -> bool:
        return bool(self.pushed.slug and self.target.slug) and self.pushed.slug != self.target.slug

    def fetch(self, branch: str) -> str | None:
        """Return the branch's tip at the remote, or its last known tip if the remote cannot be reached."""
        remote = self.target.name if branch == self.base else self.remote
        ref, tracking = f"refs/heads/{branch}", f"refs/remotes/{remote}/{branch}"
        run = partial(git, self.repository.root, may_prompt=self.may_prompt)
        with suppress(GitError):  # The push will report any problem with the remote.
            failed = run("fetch", "-q", "--no-tags", remote, f"+{ref}:{tracking}", accept=(0, 128)).code
            if failed and self.repository.resolve(tracking) and not run("ls-remote", remote, ref).stdout:
                return None  # The branch has been deleted at the remote.
        return self.repository.resolve(tracking)

    def check_shared_history(self, commit: str, remote_head: str, base: str) -> None:
        if not self.repository.find_merge_base(commit, remote_head):
            message = f"the remote's {base} shares no history with yours, so no pull request can be opened"
            hint = f"push your rewritten {base} first, then {self.retry_hint}"
            raise UserError(message, hint=hint, exit_code=1)

    def remarks(self, target: str, start: str, tip: str, repo: str = SOLE_REPOSITORY) -> Iterator[str]:
        """Warn of older commits and moved submodules in a pull request of `start..tip` into `target`."""
        root, where = self.repository.root, in_repo(repo)
        if older := git(root, "rev-list", f"{target}..{start}").stdout.split():
            yield f"The pull request{where} also holds {counted(len(older), 'commit')} from before the batch."
        edits = edits_between(self.repository, start, tip)
        if moved := [path for path, edit in edits.items() if edit.after.mode == GITLINK]:
            yield f"Push the new commits of these submodules{where} yourself: {', '.join(moved)}."

    def push(self, branch: str, commit: str | None = None, replaces: str | None = None) -> None:
        """Push `commit`, or else the local tip. Pass the checked commit, since the branch may have moved.

        The push may rewrite the branch only if the remote has it at `replaces`.
        """
        root, ref = self.repository.root, f"refs/heads/{branch}"
        lease = [f"--force-with-lease={ref}:{replaces}"] if replaces else []
        try:
            git(root, "push", *lease, self.remote, f"{commit or ref}:{ref}", may_prompt=self.may_prompt)
        except GitError as error:
            raise self._error(str(error)) from None

    def find(self, branch: str) -> PullRequest | None:
        """Return the branch's open pull request, or else its latest one."""
        found = self._gh(
            ["view", self._head(branch), "--json", "state,url,title,body,baseRefName,headRefName"]
        )
        if found.returncode and _API_ERROR.search(found.stderr):
            raise self._error(f"gh did not say whether {branch} has a pull request: {found.stderr}")
        with suppress(ValueError, LookupError, TypeError):
            fields = json.loads(found.stdout)
            # gh takes a branch that is called 12 for the pull request with that number.
            if fields["headRefName"] == branch:
                return PullRequest(*(fields[name] for name in _FIELDS))
        return None

    def open(self, branch: str, base: str, title: str, body: str, *, draft: bool = False) -> str:
        """Create a pull request, and return its URL."""
        options = ["--base", base, "--head", self._head(branch), "--title", title]
        if draft:
            options.append("--draft")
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

    def _head(self, branch: str) -> str:
        return f"{self.pushed.owner}:{branch}" if self.is_fork else branch

    def usable_base(self, branch: str) -> str:
        """A fork's branch cannot be the base of a pull request elsewhere, so those are not stacked."""
        return self.base if self.is_fork else branch

    def _error(self, message: str) -> UserError:
        advice = "install gh 2.82.1 or later" if _OLD_GH_ERROR in message else "fix that"
        return UserError(redacted(message.strip()), hint=f"{advice}, then {self.retry_hint}", exit_code=1)

    def _gh(self, arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        repo = ["--repo", self.target.slug] if self.target.slug else []  # gh would prefer any `upstream`.
        return gh(self.repository.root, ["pr", *arguments, *repo], self.retry_hint, stdin)
