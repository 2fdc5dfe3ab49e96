"""What has become of a task's pull requests, for the terminal and for their readers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from taskplane.core.models.check_results import CheckResult
from taskplane.delivery.orch_history import LandedTask
from taskplane.delivery.pull_requests.publisher import sections
from taskplane.tasks.authoring.github_issues import closing
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.views.report.escaping import code, text
from taskplane.views.report.markdown import task_lists
from taskplane.views.report.model import TaskReport
from taskplane.views.report.public import cleaner

PullRequestState = Literal["opened", "updated", "unchanged", "merged", "closed"]
_WORDS: dict[PullRequestState, str] = {"updated": "updated", "opened": "opened", "unchanged": "still open:"}


class TaskPullRequest(Model):
    """In one repository."""

    repo_id: str | None
    state: PullRequestState
    branch: str
    base: str
    commit: str | None = None  # What a dependent builds on there.
    url: str | None = None
    remarks: tuple[str, ...] = ()

    @property
    def repo(self) -> str:
        return self.repo_id or SOLE_REPOSITORY

    @property
    def is_open(self) -> bool:
        return self.state in _WORDS

    def __str__(self) -> str:
        if self.is_open:
            return f"{_WORDS[self.state]} {self.url}, for {self.base}"
        what = "is merged" if self.state == "merged" else "was closed, and is not opened again"
        return f"{self.url or 'it'} {what}"


Needed = Mapping[str, Sequence[TaskPullRequest]]  # Those of the tasks that one depends on, the nearest first.


class TaskOutcome(Model):
    task_id: str
    pull_requests: tuple[TaskPullRequest, ...] = ()
    verified: bool | None = None  # None if nothing was to be verified.
    reason: str = ""  # Why not.
    error: str = ""
    hint: str | None = None

    def lines(self) -> Iterator[str]:
        verdict = {True: " (verified alone)", False: f" (NOT verified: {self.reason})", None: ""}[
            self.verified
        ]
        for each in self.pull_requests:
            yield f"{self.task_id}{in_repo(each.repo)}: {each}{verdict if each.is_open else ''}"
            yield from (f"  {remark}" for remark in each.remarks)
        if self.error:
            yield f"{self.task_id}: {'stopped' if self.pull_requests else 'not pushed'}: {self.error}"
            yield from (f"  hint: {hint}" for hint in filter(None, [self.hint]))


def commit_named(body: str) -> str | None:
    """The one for which `request_text` wrote it."""
    found = re.search(r"^\*\*(?:Verified alone|Not verified)\*\* at ([0-9a-f]{12})\b", body, re.MULTILINE)
    return found[1] if found else None


def request_text(
    landed: LandedTask,
    report: TaskReport,
    outcome: TaskOutcome,
    own: TaskPullRequest,
    results: Sequence[CheckResult],
    needed: Needed,
) -> str:
    """It names the commit that was verified, since others may follow."""
    clean, at = cleaner(landed.line.layout), f"at {(own.commit or '')[:12]}"
    verdict = f"**Verified alone** {at}."
    if not outcome.verified:
        verdict = f"**Not verified** {at}: {text(clean(outcome.reason))}."
    elif any(each.status != "passed" for each in results):
        verdict += " The tests that fail also fail without it."
    lists = {
        "Merge these first": [
            f"- {text(id)}: {each.url}"
            for id, requests in needed.items()
            for each in requests
            if each.is_open
        ],
        "Its other pull requests": [
            f"- {code(each.repo)}: {each.url}"
            for each in outcome.pull_requests
            if each.url and each.repo != own.repo
        ],
        "On this branch": [
            f"- {text(clean(words))}" for words in (*(each.gist for each in results), *own.remarks)
        ],
        **task_lists(report),
    }
    about = f"{text(f'{landed.id}: {report.title}')}, of batch {text(landed.line.batch.id)}."
    return closing(landed.closes(own.repo)) + "\n".join([about, "", verdict, *sections(lists)])
