"""Where each lane's time went, the merge queue's, and that of a project's own checks."""

from taskplane.core import events as e
from taskplane.core.actions import Conduct, Verify
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.util.model import Model

_QUEUE, _QA, _REST = 0, -1, -2  # In the place of a lane's number.
# No event says that checks have begun. They begin with the last of these before their result.
_BEFORE_CHECKS = (
    e.BranchesMoved,
    e.TasksAdded,
    e.StackBuilt,
    e.StackLanded,
    e.BatchResumed,
    e.SettingsChanged,
    e.Repaired,
)


class Span(Model):
    lane: int
    kind: str  # A role, or `setup` (all else in a lane), `wait`, `trial`, `checks`, `qa` or `rest`.
    task_id: str | None = None
    start: int
    end: int | None = None


class Timeline:
    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._open: dict[str, int] = {}  # The place of each task's unfinished span.
        self._checks_since: int | None = None
        self._rests_since: int | None = None
        self._conducts_since = 0

    def apply(self, event: e.Event) -> None:
        if isinstance(event, e.Notified | e.NoteAdded):  # They wake no batch.
            return
        if self._rests_since:
            self._spans.append(Span(lane=_REST, kind="rest", start=self._rests_since, end=event.time))
        self._checks_since, self._rests_since = self._checks_since or event.time, None
        match event:
            case e.TaskAssigned():
                self._begin(event, "setup", event.lane)
            case e.CallStarted():
                self._turn(event, event.role)
            case e.AgentAwaited():
                self._turn(event, "wait")
            case e.TrialBegan():
                self._turn(event, "trial")
            case e.CallEnded() | e.ExtensionReported():
                self._turn(event, "setup")
            case e.AttemptEnded():
                self._turn(event, None)
            case e.BaselineChecked() | e.StackChecked():
                id = event.task_id if isinstance(event, e.StackChecked) else None
                start, self._checks_since = self._checks_since, event.time
                self._spans.append(Span(lane=_QUEUE, kind="checks", task_id=id, start=start, end=event.time))
            case e.EvidenceGathered():
                self._spans.append(Span(lane=_QA, kind="qa", start=self._conducts_since, end=event.time))
            case e.BatchRested():
                self._checks_since, self._rests_since = None, event.time
            case _ if isinstance(event, _BEFORE_CHECKS):
                self._checks_since = event.time
        # The conductor moves only while nothing else is under way, so its checks begin with the last event.
        self._conducts_since = event.time

    def spans(self, batch: BatchState) -> list[Span]:
        actions = wanted_actions(batch)
        checks = [each for each in actions if isinstance(each, Verify)]
        is_judging = batch.project and batch.project.phase in ("qa", "validation")
        moves = [each for each in actions if isinstance(each, Conduct) and is_judging]
        start = self._checks_since or batch.updated_at
        return [
            *self._spans,
            *(Span(lane=_QUEUE, kind="checks", task_id=c.task_id, start=start) for c in checks),
            *(Span(lane=_QA, kind="qa", start=self._conducts_since) for _ in moves),
        ]

    def _begin(self, event: e.TaskEvent, kind: str, lane: int) -> None:
        self._open[event.task_id] = len(self._spans)
        self._spans.append(Span(lane=lane, kind=kind, task_id=event.task_id, start=event.time))

    def _turn(self, event: e.TaskEvent, kind: str | None) -> None:
        if (place := self._open.pop(event.task_id, None)) is not None:
            span = self._spans[place]
            self._spans[place] = span.model_copy(update={"end": max(span.start, event.time)})
            if kind:
                self._begin(event, kind, span.lane)
