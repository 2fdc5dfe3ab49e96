"""A draft pull request for each task, verified alone, and stacked only on what it depends on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import product

import networkx as nx

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import BaselineCache, Checked, CheckJob
from taskplane.core.check_selection import as_used, check_needs, checks_for, unchecked, with_needs
from taskplane.core.models.check_results import Judgement, JudgementKind
from taskplane.delivery.branch_extractor import ExtractedBranch
from taskplane.delivery.checks import RED_BASE_FLAG
from taskplane.delivery.github.client import check_gh
from taskplane.delivery.integrate.integration import Integration
from taskplane.delivery.orch_history import LandedIndex, LandedTask, OrchHistory
from taskplane.delivery.pull_requests.base import AGAIN, PullRequestBase
from taskplane.delivery.pull_requests.task_branch import TaskBranch, how_to_stack
from taskplane.delivery.pull_requests.task_outcome import Needed, TaskOutcome, TaskPullRequest, request_text
from taskplane.tasks.task import natural_key
from taskplane.util.errors import UserError, with_details
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import listed
from taskplane.views.report.build import batch_report
from taskplane.views.report.model import TaskReport
from taskplane.views.report.public import public


class TaskPullRequests:
    def __init__(self, delivery: Integration, ledger: LandedIndex) -> None:
        self._delivery, self._config, self._tell = delivery, delivery.checks.config, delivery.tell
        self._ledger = ledger
        self._footing = cache(partial(PullRequestBase, config=delivery.config))
        self._reports = cache(self._read_reports)
        self._baselines: BaselineCache = {}

    def open(self, chosen: Sequence[LandedTask]) -> Iterator[TaskOutcome]:
        """Safe to repeat. A task that cannot go holds back only those that need it."""
        check_gh(self._delivery.workspace.root, AGAIN)
        check_needs(self._config, self._delivery.layout.placement)
        graph, outcomes = self._ledger.graph(chosen), dict[LandedTask, TaskOutcome]()
        order = list(nx.lexicographical_topological_sort(graph.reverse(), lambda each: natural_key(each.id)))
        for each in chosen:
            for repo in each.changes:
                _ = self._footing(each.line, repo).head  # Each has a remote, before anything is pushed.
        with self._delivery.checks.room(self._config) as room:
            for each in order:
                below = nx.descendants(graph, each)
                needed = [outcomes[other] for other in reversed(order) if other in below]
                try:
                    outcomes[each] = (
                        self._propose(room, each, needed) if each in chosen else self._look_up(each)
                    )
                except UserError as error:
                    outcomes[each] = TaskOutcome(task_id=each.id, error=str(error), hint=error.hint)
                if each in chosen:
                    yield outcomes[each]
                    outcomes[each] = outcomes[each].model_copy(update={"hint": None})  # It has been given.
        for line in dict.fromkeys(each.line for each in chosen):
            try:
                self._name_withdrawn(line)
            except UserError as error:
                self._tell(str(error))

    def _part(self, landed: LandedTask, repo: str) -> TaskBranch:
        line = landed.line
        return TaskBranch(landed, self._footing(line, repo), self._footing(line, line.home))

    def _look_up(self, landed: LandedTask) -> TaskOutcome:
        """A dependency that was not chosen is taken as the remote has it."""
        requests = []
        for part in (self._part(landed, repo) for repo in landed.changes):
            if not (request := part.settled() or part.as_pushed()):
                waits = landed.line in self._ledger.waiting
                remedy = f"name {landed.id} too" if waits else f"push it to {part.footing.base_branch}"
                raise UserError("it has no pull request", hint=remedy)
            requests.append(request)
        return TaskOutcome(task_id=landed.id, pull_requests=tuple(requests))

    def _propose(
        self, room: CleanRoom, landed: LandedTask, dependencies: Sequence[TaskOutcome]
    ) -> TaskOutcome:
        if landed.line.home not in landed.changes:
            raise UserError(f"{landed.line.branch} has lost its merge commit", hint="leave out --per-task")
        parts = [self._part(landed, repo) for repo in landed.changes]
        requests = {part.repo: found for part in parts if (found := part.settled())}
        outcome = TaskOutcome(task_id=landed.id, pull_requests=tuple(requests.values()))
        if not (parts := [part for part in parts if part.repo not in requests]):
            return outcome
        needed = _available(dependencies)
        cuts = {part.repo: part.cut(needed) for part in parts}
        pieces = {repo: piece for repo, (piece, _) in cuts.items()}
        checked = self._verify(room, landed, pieces, {landed.id: outcome.pull_requests, **needed})
        self._check_passed(landed, checked)
        results, judgement = checked.results, checked.judgement
        verdict = {"verified": judgement.kind == "verified", "reason": judgement.reason}
        outcome = outcome.model_copy(update=verdict)

        def text_of(own: TaskPullRequest) -> str:
            return request_text(landed, self._reports(landed.line)[landed.id], outcome, own, results, needed)

        try:
            for part in parts:
                _, planned = cuts[part.repo]
                requests[part.repo] = part.publish(planned, text_of(planned))
                outcome = outcome.model_copy(update={"pull_requests": tuple(requests.values())})
            for part in parts[:-1]:  # Now each can name the others.
                part.draft.rewrite(text_of(requests[part.repo]))
        except UserError as error:
            return outcome.model_copy(update={"error": labelled(part.repo, str(error)), "hint": error.hint})
        return outcome

    def _verify(
        self, room: CleanRoom, landed: LandedTask, pieces: Mapping[str, ExtractedBranch], needed: Needed
    ) -> Checked:
        """Against what it builds on, so that a test which fails there too is not held against it."""
        line, placement = landed.line, landed.line.layout.placement
        worked_in = {*line.batch.code_repos(landed.id), *(landed.changes.keys() - {line.home})}
        config = as_used(self._config, placement, worked_in)
        if checks := checks_for(config, placement, worked_in):
            self._tell(f"Verifying {landed.id} alone.")
        starts = {
            repo: pieces[repo].start if repo in pieces else self._part(landed, repo).start(needed)
            for repo in with_needs(config, checks)
        }
        tips = starts | {repo: piece.tip for repo, piece in pieces.items()}
        checked = CheckJob(tips, checks, config, base=starts).run(room, self._baselines)
        bare = unchecked(config, sorted(worked_in & pieces.keys()))
        if bare and (
            checked.judgement.kind == "verified" or (config.requires_checks and checked.judgement.lands)
        ):
            reason = f"no check is set{in_repo(listed(bare))}"
            kind: JudgementKind = "inconclusive" if config.requires_checks else "unverified"
            return Checked(checked.results, Judgement(kind, reason))
        return checked

    def _check_passed(self, landed: LandedTask, checked: Checked) -> None:
        if (judgement := checked.judgement).lands:
            return
        if judgement.kind == "red":
            hint = f"commit a fix on {landed.branch}, or {how_to_stack(landed, 'the task that it needs')}"
        elif RED_BASE_FLAG in judgement.reason:
            hint = (
                f"what it builds on fails that check too: fix that, or run the command with {RED_BASE_FLAG}"
            )
        else:
            hint = f"mend the checks, then {AGAIN}"
        lines = self._delivery.checks.failing_lines(checked)
        raise UserError(with_details(f"alone, {judgement.reason}", lines), hint=hint)

    def _read_reports(self, line: OrchHistory) -> dict[str, TaskReport]:
        report = batch_report(self._delivery.workspace, line.batch.id, lambda: None)
        return {task.task_id: task for task in public(report, line.layout).tasks}

    def _name_withdrawn(self, line: OrchHistory) -> None:
        tasks = (state.task for id, state in line.batch.tasks.items() if id.upper() not in line.landed)
        for task, repo in product(tasks, line.tips):
            withdrawn, gone = LandedTask(line, task), f"{task.id} is no longer on {line.branch}, but"
            if line.layout.repositories[repo].branch_tip(withdrawn.branch):
                request = self._footing(line, repo).github.find(withdrawn.branch)
                if request and request.is_open:
                    self._tell(f"{gone} {request.url} is still open.")
                elif request and self._footing(line, line.home).has_work_of(withdrawn):
                    self._tell(f"{gone} {request.url} is merged: revert that.")


def _available(dependencies: Sequence[TaskOutcome]) -> Needed:
    for each in reversed(dependencies):
        if each.error:
            raise UserError(f"it needs {each.task_id}, whose work is not pushed", hint=each.hint)
        for url in (request.url for request in each.pull_requests if request.state == "closed"):
            raise UserError(f"it needs {each.task_id}, whose pull request was closed", hint=f"reopen {url}")
    return {each.task_id: each.pull_requests for each in dependencies}
