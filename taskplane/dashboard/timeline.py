"""How each lane, the merge queue and a project's QA spent their time."""

from taskplane.core import events as e
from taskplane.core.actions import Conduct, Verify
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.util.model import Model

_QUEUE, _QA, _IDLE = 0, -1, -2  # These rows have no lane, and use these numbers instead.
# No event says that checks have begun. They begin with the last `_BEFORE_CHECKS` event before their result.
_BRANCH_CHANGES = (e.BranchesMoved, e.StackBuilt, e.StackLanded, e.Repaired)
_BEFORE_CHECKS = (*_BRANCH_CHANGES, e.TasksAdded, e.BatchResumed, e.SettingsChanged)


class Span(Model):
    lane: int
    kind: str  # A role, or `setup` (all else in a lane), `wait`, `trial`, `checks`, `qa` or `rest`.
    task_id: str | None = None
    start: int
    end: int | None = None


class Timeline:
    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._open: dict[str, int] = {}  # The index of each task's unfinished span.
        self._checks_since: int | None = None
        self._idle_since: int | None = None
        self._workflow_since = 0

    def apply(self, event: e.Event) -> None:
        if isinstance(event, e.Notified | e.NoteAdded):  # These do not end an idle span.
            return
        if self._idle_since:
            self._spans.append(Span(lane=_IDLE, kind="rest", start=self._idle_since, end=event.time))
        self._checks_since, self._idle_since = self._checks_since or event.time, None
        match event:
            case e.TaskAssigned():
                self._begin(event, "setup", event.lane)
            case e.CallStarted():
                self._switch(event, event.role)
            case e.AgentAwaited() | e.NodeAwaited():
                self._switch(event, "wait")
            case e.TrialBegan():
                self._switch(event, "trial")
            case e.CallEnded() | e.ExtensionReported() | e.LanePlaced():
                self._switch(event, "setup")
            case e.AttemptEnded():
                self._switch(event, None)
            case e.BaselineChecked() | e.StackChecked():
                id = event.task_id if isinstance(event, e.StackChecked) else None
                start, self._checks_since = self._checks_since, event.time
                self._spans.append(Span(lane=_QUEUE, kind="checks", task_id=id, start=start, end=event.time))
            case e.EvidenceGathered():
                self._spans.append(Span(lane=_QA, kind="qa", start=self._workflow_since, end=event.time))
            case e.BatchRested():
                self._checks_since, self._idle_since = None, event.time
            case _ if isinstance(event, _BEFORE_CHECKS):
                self._checks_since = event.time
        # A project's workflow acts only while nothing else runs, so its checks begin at the last event.
        self._workflow_since = event.time

    def spans(self, batch: BatchState) -> list[Span]:
        actions = wanted_actions(batch)
        checks = [action for action in actions if isinstance(action, Verify)]
        is_checking = batch.project and batch.project.phase in ("qa", "validation")
        steps = [action for action in actions if isinstance(action, Conduct) and is_checking]
        start = self._checks_since or batch.updated_at
        return [
            *self._spans,
            *(Span(lane=_QUEUE, kind="checks", task_id=c.task_id, start=start) for c in checks),
            *(Span(lane=_QA, kind="qa", start=self._workflow_since) for _ in steps),
        ]

    def _begin(self, event: e.TaskEvent, kind: str, lane: int) -> None:
        self._open[event.task_id] = len(self._spans)
        self._spans.append(Span(lane=lane, kind=kind, task_id=event.task_id, start=event.time))

    def _switch(self, event: e.TaskEvent, kind: str | None) -> None:
        if (index := self._open.pop(event.task_id, None)) is not None:
            span = self._spans[index]
            self._spans[index] = span.model_copy(update={"end": max(span.start, event.time)})
            if kind:
                self._begin(event, kind, span.lane)
