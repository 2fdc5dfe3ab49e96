"""One task's branch and draft pull request in one repository."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from taskplane.core.ref_names import PULL_REQUEST_PREFIX
from taskplane.delivery.branch_extractor import BranchExtractor, CannotExtract, ExtractedBranch
from taskplane.delivery.github.client import RETRY
from taskplane.delivery.orch_history import LandedTask
from taskplane.delivery.pull_requests.base import PullRequestBase
from taskplane.delivery.pull_requests.publisher import (
    BodyWriter,
    PullRequestPublisher,
    as_title,
    fetch_own_branch,
)
from taskplane.delivery.pull_requests.task_outcome import (
    NeededRequests,
    PullRequestState,
    TaskPullRequest,
    commit_in_body,
)
from taskplane.tasks.task import PROMPT_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo, labelled, shown_id
from taskplane.util.text import listed
from taskplane.views.report.public import text_sanitizer


@dataclass(frozen=True)
class TaskBranch:
    landed: LandedTask
    base: PullRequestBase
    home: PullRequestBase  # The base in the repository that has the task's folder.

    @property
    def repo(self) -> str:
        return self.base.repo

    @cached_property
    def publisher(self) -> PullRequestPublisher:
        return PullRequestPublisher(self.base.github, self.landed.branch)

    def merged_or_closed(self) -> TaskPullRequest | None:
        """Return the pull request if the task's current work is merged, or if someone has closed it."""
        base, is_home = self.base, self.base is self.home
        if base.contains(self._last_merge) and not base.repository.branch_tip(self.landed.history.branch):
            return self._request("merged")  # The task's batch was integrated.
        request = self.publisher.existing
        if (merge := self.home.merge_of(self.landed)) and (is_home or not request):
            return self._request("merged", merge if is_home else base.head)
        if not request or request.is_open or not self._has_current_work():
            return None
        return self._request("merged", base.head) if request.state == "MERGED" else self._request("closed")

    def open_and_current(self) -> TaskPullRequest | None:
        request = self.publisher.existing
        is_current = request and request.is_open and self._has_current_work()
        return self._request("unchanged", self._remote_tip) if is_current else None

    def start(self, needed: NeededRequests) -> str:
        """Return the commit to run checks on in a repository that the task does not change."""
        return self._extractor.merge_all(self._parents(needed))

    def extract(self, needed: NeededRequests) -> tuple[ExtractedBranch, TaskPullRequest]:
        """Create or update the local branch. Return it with the pull request to pass to `publish`."""
        changes = self.base.changes_of(self.landed)
        self._check_no_dropped_commits()
        try:
            branch = self._extractor.extract(changes, self._parents(needed), pushed=self._remote_tip)
        except CannotExtract as error:
            raise self._explain(error, needed) from None
        if not branch:
            message = f"what it builds on has its changes{in_repo(self.repo)} already"
            raise UserError(message, hint="leave out --per-task")
        stack = {id: request for id, request in self._in_this_repo(needed).items() if request.is_open}
        target = next((request.branch for request in stack.values()), self.base.base_branch)
        target = self.base.github.usable_base(target)
        state: PullRequestState = "opened"
        if (existing := self.publisher.existing) and existing.is_open:
            state = "unchanged" if branch.tip == self._remote_tip else "updated"
        update = {"base": target, "remarks": tuple(self._remarks(branch, stack))}
        return branch, self._request(state, branch.tip).model_copy(update=update)

    def publish(self, request: TaskPullRequest, body: BodyWriter) -> TaskPullRequest:
        """Push the branch, and create or update its draft. A base that someone else has chosen is kept."""
        landed, existing = self.landed, self.publisher.existing
        old_base = existing.base if existing and existing.is_open else request.base
        is_ours = old_base == self.base.base_branch or old_base.startswith(PULL_REQUEST_PREFIX)
        title = as_title(text_sanitizer(landed.history.paths)(f"{landed.id}: {landed.task.title}"))
        replaces = None
        if self.base.squash:
            title, replaces = as_title(self.base.message_of(landed).partition("\n")[0]), self._remote_tip
        url = self.publisher.publish(
            request.base, title, body, commit=request.commit, replaces=replaces, may_retarget=is_ours
        )
        return request.model_copy(update={"url": url, "base": request.base if is_ours else old_base})

    @cached_property
    def _extractor(self) -> BranchExtractor:
        return self.base.extractor(self.landed)

    @cached_property
    def _remote_tip(self) -> str | None:
        return fetch_own_branch(self.base.github, self._extractor, "rename or delete it there")

    @property
    def _last_merge(self) -> str:
        return self.landed.changes[self.repo][-1].commit

    def _check_no_dropped_commits(self) -> None:
        """Refuse a branch made before the base was rewritten, since it would bring the old commits back."""
        base, branch = self.base, self.landed.branch
        tips = {"here": base.repository.branch_tip(branch), f"at {base.github.remote}": self._remote_tip}
        if places := [place for place, tip in tips.items() if tip and base.dropped_in(tip).commits]:
            raise UserError(
                f"{branch}{in_repo(self.repo)} holds commits that were dropped from {base.base_branch}",
                hint=f"delete that branch {' and '.join(places)}, and {RETRY}",
            )

    def _has_current_work(self) -> bool:
        """Whether the pull request has the task's current work. True if its commit can no longer be found."""
        request, repository = self.publisher.existing, self.base.repository
        # The branch of a closed or merged pull request may have moved on since.
        named = commit_in_body(request.body) if request and not request.is_open else None
        tip = repository.resolve(named) if named else None
        tip = tip or self._remote_tip or repository.branch_tip(self.landed.branch)
        return not tip or self._extractor.last_extracted(tip) == self._last_merge

    def _request(self, state: PullRequestState, commit: str | None = None) -> TaskPullRequest:
        existing = self.publisher.existing
        return TaskPullRequest(
            repo_id=shown_id(self.repo),
            state=state,
            branch=self.landed.branch,
            base=existing.base if existing else self.base.base_branch,
            commit=commit,
            url=existing.url if existing else None,
        )

    def _in_this_repo(self, needed: NeededRequests) -> dict[str, TaskPullRequest]:
        return {id: request for id in needed for request in needed[id] if request.repo == self.repo}

    def _parents(self, needed: NeededRequests) -> list[str]:
        tips = [request.commit for request in self._in_this_repo(needed).values() if request.commit]
        return tips + self.base.commits

    def _remarks(self, branch: ExtractedBranch, stack: dict[str, TaskPullRequest]) -> Iterator[str]:
        landed, base = self.landed, self.base
        yield from branch.remarks
        if self.home.has_work_of(landed) and not self.home.merge_of(landed):
            yield f"{self.home.base_branch} has earlier work on this task, which stays until it is reverted."
        yield from base.github.remarks(base.head, base.commits[-1], branch.tip)
        # A pull request has only one base, but the task may depend on several open ones.
        tips = {id: request.commit for id, request in stack.items() if request.commit}
        target = base.commits[0] if base.github.is_fork else next(iter(tips.values()), "")
        if others := [id for id, tip in tips.items() if not base.repository.contains(target, tip)]:
            yield f"It also holds the work of {listed(others)}, until that is merged."
        closed = {issue for repo in landed.changes for issue in landed.closes(repo)}
        if base is self.home and (unclosed := [issue for issue in landed.task.issues if issue not in closed]):
            yield f"Nothing closes {listed(unclosed)}, as the task changed nothing in {landed.task.repo}."

    def _explain(self, error: CannotExtract, needed: NeededRequests) -> UserError:
        """Name the earlier tasks that changed the conflicting files and are not declared as dependencies."""
        changes = self.landed.history.changes[self.repo]
        earlier = changes[: [change.commit for change in changes].index(self._last_merge)]
        files = set(error.files)
        ids = (change.task_id for change in earlier if not change.is_reverted and files & {*change.paths})
        others = listed([id for id in dict.fromkeys(ids) if id and id != self.landed.id and id not in needed])
        if not others:
            return UserError(
                labelled(self.repo, str(error)), hint="leave out --per-task to open one pull request for all"
            )
        message = f"{error}, as {others} changed that before it"
        return UserError(labelled(self.repo, message), hint=how_to_stack(self.landed, others))


def how_to_stack(landed: LandedTask, dependency: str) -> str:
    return f"add {dependency} to the dependencies in {landed.task.folder}/{PROMPT_FILE}, and {RETRY}"
