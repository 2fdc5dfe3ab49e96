"""Writing summary.md: the outcome of each child, and the decisions that were made without the operator."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskplane.agents.prompts import render_document
from taskplane.core.events import ProjectEnded
from taskplane.core.models.check_results import failures
from taskplane.core.projects.request import Handover
from taskplane.core.state.task import TaskState
from taskplane.projects.steps import ProjectRun
from taskplane.util.redaction import redacted
from taskplane.util.text import counted
from taskplane.views.crossrepo_status import ChildStatus, child_statuses
from taskplane.views.open_findings import open_findings
from taskplane.views.report.escaping import code, table

_COLUMNS = "Child", "Outcome", "Branch", "Lines changed", "Retries", "Acceptance test", "On its branch alone"
_OUTCOMES = {"succeeded": "finished", "undelivered": "not delivered"}


@dataclass(frozen=True)
class FailedChild:
    state: TaskState
    blocked: list[str]
    retry_command: str


@dataclass(frozen=True)
class Summary:
    run: ProjectRun
    ending: ProjectEnded
    handovers: Mapping[str, Handover]
    delivery_errors: Sequence[str]
    left_out: Sequence[str]  # The changed files that are on no child's branch.
    is_held_back: bool  # True if nothing was pushed.

    def text(self) -> str:
        variables = vars(self) | {"batch": self.run.batch, "project": self.run.project}
        variables["open_findings"] = open_findings(self.run.batch)
        children, failed = table(_COLUMNS, list(self._rows())), list(self._failures())
        return redacted(render_document("summary", **variables, children=children, failures=failed))

    def _rows(self) -> Iterator[list[str]]:
        batch = self.run.batch
        for status in child_statuses(batch, self.run.project):
            handover = self.handovers.get(status.name)
            branch, lines, alone = _branch_cells(handover) if handover and handover.commit else ("", "", "")
            tries = str(sum(batch.tasks[id].total_retries for id in status.task_ids))
            name, test = code(status.name), status.test or "none"
            yield [name, self._outcome(status), branch, lines, tries, test, alone]

    def _outcome(self, status: ChildStatus) -> str:
        if not status.task_ids:
            return "done before this run"
        if status.name in self.run.batch.crossrepo.outdated():
            return "tested on an earlier contract"
        return _OUTCOMES.get(status.outcome, status.outcome)

    def _failures(self) -> Iterator[FailedChild]:
        batch = self.run.batch
        causes = batch.waiting_behind("failed")
        for id, state in batch.tasks.items():
            if state.stage == "failed":
                blocked = (batch.tasks[other].name for other, cause in causes.items() if cause == id)
                guidance = shlex.quote(f"{state.name}=WHAT TO DO")
                command = f"taskplane autopilot {self.run.request.slug} --guidance {guidance}"
                yield FailedChild(state, list(dict.fromkeys(blocked)), command)


def _branch_cells(handover: Handover) -> tuple[str, str, str]:
    lines = f"+{handover.lines_added} -{handover.lines_removed} in {counted(handover.files, 'file')}"
    verdict = "**fails**" if failures(handover.results) else "passes"
    return code(handover.branch), lines, verdict if handover.results else "not tested"
