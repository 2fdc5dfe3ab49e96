"""A draft pull request for each task, verified alone, and stacked only on what it depends on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import product

import networkx as nx

from taskplane.batch.checks import Judgement, Kind
from taskplane.batch.repos import as_used, check_needs, checks_for, unchecked, with_needs
from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import BaselineCache, Checked, CheckJob
from taskplane.errors import UserError, with_details
from taskplane.journal.report.build import batch_report
from taskplane.journal.report.model import TaskReport
from taskplane.journal.report.public import public
from taskplane.merging.delivery import Delivery
from taskplane.merging.delivery_checks import RED_BASE_FLAG
from taskplane.merging.footing import AGAIN, Footing
from taskplane.merging.github import check_gh
from taskplane.merging.landed import Landed, Ledger, Line
from taskplane.merging.pieces import Piece
from taskplane.merging.task_outcome import Needed, TaskOutcome, TaskRequest, request_text
from taskplane.merging.task_part import TaskPart, how_to_stack
from taskplane.packets.task import natural_key
from taskplane.roots import in_repo, labelled
from taskplane.text import listed


class TaskRequests:
    def __init__(self, delivery: Delivery, ledger: Ledger) -> None:
        self._delivery, self._config, self._tell = delivery, delivery.checks.config, delivery.tell
        self._ledger = ledger
        self._footing = cache(partial(Footing, config=delivery.config))
        self._reports = cache(self._read_reports)
        self._baselines: BaselineCache = {}

    def open(self, chosen: Sequence[Landed]) -> Iterator[TaskOutcome]:
        """Safe to repeat. A task that cannot go holds back only those that need it."""
        check_gh(self._delivery.workspace.root, AGAIN)
        check_needs(self._config, self._delivery.layout.placement)
        graph, outcomes = self._ledger.graph(chosen), dict[Landed, TaskOutcome]()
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

    def _part(self, landed: Landed, repo: str) -> TaskPart:
        line = landed.line
        return TaskPart(landed, self._footing(line, repo), self._footing(line, line.home))

    def _look_up(self, landed: Landed) -> TaskOutcome:
        """A dependency that was not chosen is taken as the remote has it."""
        requests = []
        for part in (self._part(landed, repo) for repo in landed.changes):
            if not (request := part.settled() or part.as_pushed()):
                waits = landed.line in self._ledger.waiting
                remedy = f"name {landed.id} too" if waits else f"push it to {part.footing.base_branch}"
                raise UserError("it has no pull request", hint=remedy)
            requests.append(request)
        return TaskOutcome(task_id=landed.id, pull_requests=tuple(requests))

    def _propose(self, room: CleanRoom, landed: Landed, dependencies: Sequence[TaskOutcome]) -> TaskOutcome:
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

        def text_of(own: TaskRequest) -> str:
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
        self, room: CleanRoom, landed: Landed, pieces: Mapping[str, Piece], needed: Needed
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
            kind: Kind = "inconclusive" if config.requires_checks else "unverified"
            return Checked(checked.results, Judgement(kind, reason))
        return checked

    def _check_passed(self, landed: Landed, checked: Checked) -> None:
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

    def _read_reports(self, line: Line) -> dict[str, TaskReport]:
        report = batch_report(self._delivery.workspace, line.batch.id, lambda: None)
        return {task.task_id: task for task in public(report, line.layout).tasks}

    def _name_withdrawn(self, line: Line) -> None:
        tasks = (state.task for id, state in line.batch.tasks.items() if id.upper() not in line.landed)
        for task, repo in product(tasks, line.tips):
            withdrawn, gone = Landed(line, task), f"{task.id} is no longer on {line.branch}, but"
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
