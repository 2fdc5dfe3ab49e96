"""A draft pull request for each task, verified alone, and stacked only on what it depends on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import product

import networkx as nx

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import BaselineCache, CheckJob, CheckJobResult
from taskplane.core.check_selection import check_needs, checks_for, config_in_use, unchecked_repos, with_needs
from taskplane.core.models.check_results import Judgement
from taskplane.delivery.branch_extractor import ExtractedBranch
from taskplane.delivery.github.client import RETRY, check_gh
from taskplane.delivery.integrate.integration import Integration
from taskplane.delivery.orch_history import LandedIndex, LandedTask, OrchHistory
from taskplane.delivery.pull_requests.base import PullRequestBase
from taskplane.delivery.pull_requests.publisher import BodyWriter
from taskplane.delivery.pull_requests.task_branch import TaskBranch, how_to_stack
from taskplane.delivery.pull_requests.task_outcome import (
    NeededRequests,
    TaskOutcome,
    TaskPullRequest,
    task_body,
)
from taskplane.tasks.task import natural_key
from taskplane.util.errors import UserError, with_details
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import listed
from taskplane.views.report.build import batch_report
from taskplane.views.report.model import TaskReport
from taskplane.views.report.public import public_report


class TaskPullRequests:
    def __init__(self, integration: Integration, index: LandedIndex) -> None:
        self._integration, self._config, self._tell = integration, integration.checks.config, integration.tell
        self._index = index
        self._base = cache(partial(PullRequestBase, config=integration.config, squash=integration.squash))
        self._reports = cache(self._read_reports)
        self._baselines: BaselineCache = {}

    def open(self, chosen: Sequence[LandedTask]) -> Iterator[TaskOutcome]:
        """Create or update each task's drafts. A task that fails only holds back the tasks that need it."""
        check_gh(self._integration.workspace.root, RETRY)
        check_needs(self._config, self._integration.paths.repo_layout)
        graph, outcomes = self._index.graph(chosen), dict[LandedTask, TaskOutcome]()
        order = list(nx.lexicographical_topological_sort(graph.reverse(), lambda task: natural_key(task.id)))
        for task in chosen:
            for repo in task.changes:  # A missing remote must raise before anything is pushed.
                _ = self._base(task.history, repo).head
        with self._integration.checks.clean_room(self._config) as room:
            for task in order:
                needed = nx.descendants(graph, task)
                below = [outcomes[other] for other in reversed(order) if other in needed]
                try:
                    outcome = self._publish(room, task, below) if task in chosen else self._look_up(task)
                except UserError as error:
                    outcome = TaskOutcome(task_id=task.id, error=str(error), hint=error.hint)
                if task in chosen:
                    yield outcome
                    outcome = outcome.model_copy(update={"hint": None})  # Its dependents need not repeat it.
                outcomes[task] = outcome
        for history in dict.fromkeys(task.history for task in chosen):
            try:
                self._warn_of_withdrawn(history)
            except UserError as error:
                self._tell(str(error))

    def _branch(self, task: LandedTask, repo: str) -> TaskBranch:
        return TaskBranch(task, self._base(task.history, repo), self._base(task.history, task.history.home))

    def _look_up(self, task: LandedTask) -> TaskOutcome:
        """Find the pull requests that the remote already has for a dependency that was not chosen."""
        requests = []
        for repo in task.changes:
            branch = self._branch(task, repo)
            if not (request := branch.merged_or_closed() or branch.open_and_current()):
                is_waiting = task.history in self._index.waiting
                hint = f"name {task.id} too" if is_waiting else f"push it to {branch.base.base_branch}"
                raise UserError("it has no pull request", hint=hint)
            requests.append(request)
        return TaskOutcome(task_id=task.id, pull_requests=tuple(requests))

    def _publish(self, room: CleanRoom, task: LandedTask, dependencies: Sequence[TaskOutcome]) -> TaskOutcome:
        if not task.has_merge:
            raise UserError(f"{task.history.branch} has lost its merge commit", hint="leave out --per-task")
        branches = [self._branch(task, repo) for repo in task.changes]
        requests = {branch.repo: found for branch in branches if (found := branch.merged_or_closed())}
        outcome = TaskOutcome(task_id=task.id, pull_requests=tuple(requests.values()))
        if not (branches := [branch for branch in branches if branch.repo not in requests]):
            return outcome
        needed = _usable_requests(dependencies)
        extracted, planned = dict[str, ExtractedBranch](), dict[str, TaskPullRequest]()
        for branch in branches:
            extracted[branch.repo], planned[branch.repo] = branch.extract(needed)
        checked = self._verify(room, task, extracted, {task.id: outcome.pull_requests, **needed})
        verdict = {"verified": checked.judgement.kind == "verified", "reason": checked.judgement.reason}
        outcome = outcome.model_copy(update=verdict)

        def body_of(request: TaskPullRequest) -> BodyWriter:
            report = self._reports(task.history)[task.id]
            return task_body(task, report, outcome, request, checked.results, needed)

        try:
            for branch in branches:
                requests[branch.repo] = branch.publish(planned[branch.repo], body_of(planned[branch.repo]))
                outcome = outcome.model_copy(update={"pull_requests": tuple(requests.values())})
            for branch in branches[:-1]:  # Now each pull request can link to the others.
                branch.publisher.update_body(body_of(requests[branch.repo]))
        except UserError as error:
            return outcome.model_copy(update={"error": labelled(branch.repo, str(error)), "hint": error.hint})
        return outcome

    def _verify(
        self,
        room: CleanRoom,
        task: LandedTask,
        extracted: Mapping[str, ExtractedBranch],
        needed: NeededRequests,
    ) -> CheckJobResult:
        """Check the task's branches against what they build on. Raise if they may not be pushed."""
        history, repo_layout = task.history, task.history.paths.repo_layout
        worked_in = {*history.batch.code_repos(task.id), *(task.changes.keys() - {history.home})}
        config = config_in_use(self._config, repo_layout, worked_in)
        if checks := checks_for(config, repo_layout, worked_in):
            self._tell(f"Verifying {task.id} alone.")
        starts = {
            repo: extracted[repo].start if repo in extracted else self._branch(task, repo).start(needed)
            for repo in with_needs(config, checks)
        }
        tips = starts | {repo: branch.tip for repo, branch in extracted.items()}
        checked = CheckJob(tips, checks, config, base=starts).run(room, self._baselines)
        if without_checks := unchecked_repos(config, sorted(worked_in & extracted.keys())):
            reason = f"no check is set{in_repo(listed(without_checks))}"
            if config.requires_checks and checked.judgement.lands:
                checked = CheckJobResult(checked.results, Judgement("inconclusive", reason))
            elif checked.judgement.kind == "verified":
                checked = CheckJobResult(checked.results, Judgement("unverified", reason))
        if checked.judgement.lands:
            return checked
        if checked.judgement.kind == "red":
            hint = f"commit a fix on {task.branch}, or {how_to_stack(task, 'the task that it needs')}"
        elif checked.judgement.needs_red_base:
            hint = (
                "what it builds on fails that check too: fix that, or run the command with --allow-red-base"
            )
        else:
            hint = f"fix the checks, then {RETRY}"
        output = self._integration.checks.failure_output(checked)
        raise UserError(with_details(f"alone, {checked.judgement.reason}", output), hint=hint)

    def _read_reports(self, history: OrchHistory) -> dict[str, TaskReport]:
        report = batch_report(self._integration.workspace, history.batch.id, lambda: None)
        return {task.task_id: task for task in public_report(report, history.paths).tasks}

    def _warn_of_withdrawn(self, history: OrchHistory) -> None:
        """Name the open or merged pull requests of tasks that are no longer on the orch branch."""
        tasks = (state.task for id, state in history.batch.tasks.items() if id.upper() not in history.landed)
        for task, repo in product(tasks, history.tips):
            withdrawn, gone = LandedTask(history, task), f"{task.id} is no longer on {history.branch}, but"
            if history.paths.repositories[repo].branch_tip(withdrawn.branch):
                request = self._base(history, repo).github.find(withdrawn.branch)
                if request and request.is_open:
                    self._tell(f"{gone} {request.url} is still open.")
                elif request and self._base(history, history.home).has_work_of(withdrawn):
                    self._tell(f"{gone} {request.url} is merged: revert that.")


def _usable_requests(dependencies: Sequence[TaskOutcome]) -> NeededRequests:
    """Return the dependencies' pull requests. Raise if a dependency was not pushed or was closed."""
    for outcome in reversed(dependencies):
        needs = f"it needs {outcome.task_id}"
        if outcome.error:
            raise UserError(f"{needs}, whose work is not pushed", hint=outcome.hint)
        for request in outcome.pull_requests:
            if request.state == "closed":
                raise UserError(f"{needs}, whose pull request was closed", hint=f"reopen {request.url}")
    return {outcome.task_id: outcome.pull_requests for outcome in dependencies}
