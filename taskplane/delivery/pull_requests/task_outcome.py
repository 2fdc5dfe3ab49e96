"""The outcome of publishing a task, as terminal output and as the body of its pull requests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from taskplane.core.models.check_results import CheckResult
from taskplane.delivery.orch_history import LandedTask
from taskplane.delivery.pull_requests.publisher import BodyWriter, draft_body
from taskplane.tasks.authoring.github_issues import closes_paragraph
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.views.report.escaping import code, text
from taskplane.views.report.markdown import task_sections
from taskplane.views.report.model import TaskReport
from taskplane.views.report.public import text_sanitizer

PullRequestState = Literal["opened", "updated", "unchanged", "merged", "closed"]


class TaskPullRequest(Model):
    """A task's pull request in one repository."""

    repo_id: str | None
    state: PullRequestState
    branch: str
    base: str
    commit: str | None = None  # The commit that a dependent task builds on.
    url: str | None = None
    remarks: tuple[str, ...] = ()

    @property
    def repo(self) -> str:
        return self.repo_id or SOLE_REPOSITORY

    @property
    def is_open(self) -> bool:
        return self.state in ("opened", "updated", "unchanged")

    def __str__(self) -> str:
        if self.is_open:
            return f"{'still open:' if self.state == 'unchanged' else self.state} {self.url}, for {self.base}"
        what = "is merged" if self.state == "merged" else "was closed, and is not opened again"
        return f"{self.url or 'it'} {what}"


NeededRequests = Mapping[str, Sequence[TaskPullRequest]]  # By the ID of each dependency, the nearest first.


class TaskOutcome(Model):
    task_id: str
    pull_requests: tuple[TaskPullRequest, ...] = ()
    verified: bool | None = None  # None if nothing was to be verified.
    reason: str = ""  # Why the task is not verified.
    error: str = ""
    hint: str | None = None

    def lines(self) -> Iterator[str]:
        verdicts = {True: " (verified alone)", False: f" (NOT verified: {self.reason})", None: ""}
        for request in self.pull_requests:
            verdict = verdicts[self.verified] if request.is_open else ""
            yield f"{self.task_id}{in_repo(request.repo)}: {request}{verdict}"
            yield from (f"  {remark}" for remark in request.remarks)
        if not (self.pull_requests or self.error):
            yield f"{self.task_id}: it changes no file that git tracks, so it has no pull request"
        if self.error:
            yield f"{self.task_id}: {'stopped' if self.pull_requests else 'not pushed'}: {self.error}"
            if self.hint:
                yield f"  hint: {self.hint}"


def commit_in_body(body: str) -> str | None:
    """Return the commit that `task_body` named. GitHub's copy of the body is the only record of it."""
    found = re.search(r"^\*\*(?:Verified alone|Not verified)\*\* at ([0-9a-f]{12})\b", body, re.MULTILINE)
    return found[1] if found else None


def task_body(
    landed: LandedTask,
    report: TaskReport,
    outcome: TaskOutcome,
    own: TaskPullRequest,
    results: Sequence[CheckResult],
    needed: NeededRequests,
) -> BodyWriter:
    """Write the body of the pull request `own`. It names the verified commit, since others may follow."""
    clean, at = text_sanitizer(landed.history.paths), f"at {(own.commit or '')[:12]}"
    verdict = f"**Verified alone** {at}."
    if not outcome.verified:
        verdict = f"**Not verified** {at}: {text(clean(outcome.reason))}."
    elif any(result.status != "passed" for result in results):
        verdict += " The tests that fail also fail without it."
    below = [f"- {text(id)}: {request.url}" for id in needed for request in needed[id] if request.is_open]
    others = [request for request in outcome.pull_requests if request.url and request.repo != own.repo]
    notes = [*(result.gist for result in results), *own.remarks]
    sections = {
        "Merge these first": below,
        "Its other pull requests": [f"- {code(request.repo)}: {request.url}" for request in others],
        "On this branch": [f"- {text(clean(note))}" for note in notes],
        **task_sections(report),
    }
    about = f"{text(f'{landed.id}: {report.title}')}, of batch {text(landed.history.batch.id)}."
    return draft_body(f"{closes_paragraph(landed.closes(own.repo))}{about}\n\n{verdict}", sections)
