"""One task's work in one repository: its branch, and its draft."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from taskplane.core.ref_names import REQUEST_PREFIX
from taskplane.delivery.branch_extractor import CannotExtract, ExtractedBranch
from taskplane.delivery.orch_history import LandedTask
from taskplane.delivery.pull_requests.base import AGAIN, PullRequestBase
from taskplane.delivery.pull_requests.publisher import DraftPullRequest
from taskplane.delivery.pull_requests.task_outcome import (
    Needed,
    PullRequestState,
    TaskPullRequest,
    commit_named,
)
from taskplane.tasks.task import PROMPT_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo, labelled, shown_id
from taskplane.util.text import listed
from taskplane.views.report.public import cleaner


@dataclass(frozen=True)
class TaskBranch:
    landed: LandedTask
    footing: PullRequestBase
    home: PullRequestBase  # That of the task's folder.

    @property
    def repo(self) -> str:
        return self.footing.repo

    @cached_property
    def draft(self) -> DraftPullRequest:
        return DraftPullRequest(
            self.footing.github, self.footing.cutter(self.landed), "rename or delete it there"
        )

    def settled(self) -> TaskPullRequest | None:
        """If its present work is merged, or someone has closed its pull request."""
        footing, is_home = self.footing, self.footing is self.home
        if footing.holds(self._last_merge) and not footing.repository.branch_tip(self.landed.line.branch):
            return self._request("merged", None)  # Its batch was integrated.
        request = self.draft.request
        if (merge := self.home.merge_of(self.landed)) and (is_home or not request):
            return self._request("merged", merge if is_home else footing.head)
        if not request or request.is_open or not self._is_current():
            return None
        return self._request("merged", footing.head) if request.state == "MERGED" else self._request("closed")

    def as_pushed(self) -> TaskPullRequest | None:
        request = self.draft.request
        is_there = request and request.is_open and self._is_current()
        return self._request("unchanged", self.draft.pushed) if is_there else None

    def start(self, needed: Needed) -> str:
        """Where a repository stands that the task has nothing to bring to."""
        return self.footing.cutter(self.landed).joined(self._below(needed))

    def cut(self, needed: Needed) -> tuple[ExtractedBranch, TaskPullRequest]:
        """The request is what `publish` is to make."""
        draft, changes = self.draft, self.footing.changes_of(self.landed)
        self._check_lacks_dropped()
        try:
            piece = draft.cutter.cut(changes, self._below(needed), pushed=draft.pushed)
        except CannotExtract as error:
            raise self._explained(error, needed) from None
        if not piece:
            message = f"what it builds on has its changes{in_repo(self.repo)} already"
            raise UserError(message, hint="leave out --per-task")
        stack = {id: each for id, each in self._here(needed).items() if each.is_open}
        base = next((each.branch for each in stack.values()), self.footing.base_branch)
        was_open = draft.request and draft.request.is_open
        state: PullRequestState = (
            "opened" if not was_open else "unchanged" if piece.tip == draft.pushed else "updated"
        )
        facts = {"base": base, "remarks": tuple(self._remarks(piece, stack))}
        return piece, self._request(state, piece.tip).model_copy(update=facts)

    def publish(self, request: TaskPullRequest, text: str) -> TaskPullRequest:
        """A base that someone else has chosen stays."""
        landed, found = self.landed, self.draft.request
        before = found.base if found and found.is_open else request.base
        is_ours = before == self.footing.base_branch or before.startswith(REQUEST_PREFIX)
        title = cleaner(landed.line.layout)(f"{landed.id}: {landed.task.title}")
        url = self.draft.publish(request.base, title, text, may_retarget=is_ours, commit=request.commit)
        return request.model_copy(update={"url": url, "base": request.base if is_ours else before})

    def _check_lacks_dropped(self) -> None:
        """A branch that was cut before the base was rewritten would bring the old commits back."""
        footing, branch = self.footing, self.landed.branch
        tips = {
            "here": footing.repository.branch_tip(branch),
            f"at {footing.github.remote}": self.draft.pushed,
        }
        if places := [place for place, tip in tips.items() if tip and footing.dropped_in(tip).commits]:
            raise UserError(
                f"{branch}{in_repo(self.repo)} holds commits that were dropped from {footing.base_branch}",
                hint=f"delete that branch {' and '.join(places)}, and {AGAIN}",
            )

    @property
    def _last_merge(self) -> str:
        return self.landed.changes[self.repo][-1].commit

    def _is_current(self) -> bool:
        """Whether its request, as far as that is still known, has the task's present work."""
        draft, repository = self.draft, self.footing.repository
        # Once a request has ended, its branch may move on without it.
        named = commit_named(draft.request.body) if draft.request and not draft.request.is_open else None
        tip = (named and repository.resolve(named)) or draft.pushed or repository.branch_tip(draft.branch)
        return not tip or draft.cutter.reached(tip) == self._last_merge

    def _request(self, state: PullRequestState, commit: str | None = None) -> TaskPullRequest:
        found = self.draft.request
        return TaskPullRequest(
            repo_id=shown_id(self.repo),
            state=state,
            branch=self.landed.branch,
            base=found.base if found else self.footing.base_branch,
            commit=commit,
            url=found.url if found else None,
        )

    def _here(self, needed: Needed) -> dict[str, TaskPullRequest]:
        return {id: each for id, requests in needed.items() for each in requests if each.repo == self.repo}

    def _below(self, needed: Needed) -> list[str]:
        return [*(each.commit for each in self._here(needed).values() if each.commit), *self.footing.grounds]

    def _remarks(self, piece: ExtractedBranch, stack: dict[str, TaskPullRequest]) -> Iterator[str]:
        landed, footing = self.landed, self.footing
        yield from piece.remarks
        if self.home.has_work_of(landed) and not self.home.merge_of(landed):
            yield f"{self.home.base_branch} has earlier work on this task, which stays until it is reverted."
        yield from footing.github.extras(footing.head, footing.grounds[-1], piece.tip)
        # A pull request has one base, and may need several.
        tips = {id: each.commit for id, each in stack.items() if each.commit}
        base = next(iter(tips.values()), "")
        if others := [id for id, tip in tips.items() if not footing.repository.contains(base, tip)]:
            yield f"It also holds the work of {listed(others)}, until that is merged."
        closed = {issue for repo in landed.changes for issue in landed.closes(repo)}
        if footing is self.home and (lost := [each for each in landed.task.issues if each not in closed]):
            yield f"Nothing closes {listed(lost)}, as the task changed nothing in {landed.task.repo}."

    def _explained(self, error: CannotExtract, needed: Needed) -> UserError:
        changes = self.landed.line.changes[self.repo]
        before = changes[: [each.commit for each in changes].index(self._last_merge)]
        ids = (each.task_id for each in before if not each.is_reverted and {*each.paths} & {*error.files})
        rivals = listed([id for id in dict.fromkeys(ids) if id and id != self.landed.id and id not in needed])
        if not rivals:
            return UserError(labelled(self.repo, str(error)), hint="leave out --per-task, and all go as one")
        message = f"{error}, as {rivals} changed that before it"
        return UserError(labelled(self.repo, message), hint=how_to_stack(self.landed, rivals))


def how_to_stack(landed: LandedTask, on: str) -> str:
    return f"add {on} to the dependencies in {landed.task.folder}/{PROMPT_FILE}, and {AGAIN}"
