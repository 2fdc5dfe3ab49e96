"""What a task's page shows, apart from its diff and its logs."""

from copy import deepcopy

from taskplane.core.models.check_results import CheckResults
from taskplane.core.models.reviews import Review, Verdict
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState
from taskplane.dashboard.batch_cache import CachedBatch, NotFound
from taskplane.dashboard.buttons import task_buttons
from taskplane.dashboard.documents import Json, document, document_of, outline_document
from taskplane.dashboard.task_sources import TaskSources
from taskplane.views.check_rounds import CheckRound, check_rounds
from taskplane.views.next_steps import delivery_outlook

_SEVERITIES = ("CRITICAL", "MAJOR", "MINOR")


class TaskDetails:
    """It copies what it needs from the cached batch, so that git runs without the cache's lock."""

    def __init__(self, cached: CachedBatch, task_id: str) -> None:
        batch, paths = cached.run.batch, cached.run.paths
        if task_id not in batch.work_items:
            raise NotFound(f"batch {batch.id} has no such task")
        self._id, self._item = task_id, deepcopy(batch.work_item(task_id))
        self._events, self._check = list(cached.run.replay.events), cached.status.running_check
        self._is_being_checked = task_id in cached.status.checking
        status = next(task for task in cached.status.all_items if task.task_id == task_id)
        self._facts = status.model_dump() | {
            "buttons": task_buttons(batch, task_id, cached.reach),
            "laneMs": self._item.lane_ms,
            "transcript": paths.transcript(task_id).name,
            "summary": document_of(status.summary) if status.summary else None,
        }
        self._sources = None
        if state := batch.tasks.get(task_id):
            self._sources = TaskSources(batch, paths, state)
            dependents = [batch.tasks[id] for id in batch.dependents(task_id)]
            self._facts |= {
                "delivery": delivery_outlook(batch, state),
                "landedDependents": [other.id for other in dependents if other.has_landed],
                "unlandedDependents": [other.id for other in dependents if not other.has_landed],
            }

    @property
    def sources(self) -> TaskSources:
        if not self._sources:
            raise NotFound(f"{self._id} is not a task, so it has no files")
        return self._sources

    def facts(self) -> Json:
        return self._facts

    def document(self, name: str) -> Json:
        return document(self.sources.record(name)) | {"checkpointFrom": self.sources.node}

    def matter(self) -> Json:
        if isinstance(self._item, ConsultationState):
            return outline_document(self._item.consultation.matter)
        return document(None)

    def answer(self) -> Json:
        answer = self._item.answer if isinstance(self._item, ConsultationState) else None
        if isinstance(answer, Verdict):
            return {"verdict": _verdict(answer)}
        return outline_document(answer.model_dump(by_alias=False)) if answer else document(None)

    def reviews(self) -> Json:
        reviews = self._item.reviews if isinstance(self._item, TaskState) else []
        return {"reviews": list(map(_review, reviews))}

    def checks(self) -> Json:
        rounds = [_round(each) for each in check_rounds(self._events) if self._id in each.task_ids]
        running = self._check.log if self._check and self._is_being_checked else None
        return {"rounds": rounds[::-1], "runningLog": running}


def _round(checked: CheckRound) -> Json:
    logs: dict[str, int | None] = {}  # With the offset from which to look for the first failure.
    for result in checked.results:
        if result.log and logs.get(result.log) is None:
            logs[result.log] = None if result.status == "passed" else result.log_start
    return {
        "time": checked.time,
        "taskIds": checked.task_ids,
        "purpose": checked.purpose,
        "atFault": checked.at_fault,
        "hasLanded": checked.has_landed,
        "results": _with_names(checked.results),
        "logs": [{"name": name, "failureFrom": offset} for name, offset in logs.items()],
    }


def _review(review: Review) -> Json:
    return {
        "subject": review.subject,
        "outcome": review.outcome,
        "isVoid": review.void,
        "results": _with_names(review.results),
        "verdict": review.verdict and _verdict(review.verdict),
    }


def _verdict(verdict: Verdict) -> Json:
    findings = sorted(verdict.findings, key=lambda finding: _SEVERITIES.index(finding.severity))
    return {
        "verdict": verdict.verdict,
        "summary": document_of(verdict.summary),
        "findings": [finding.model_dump() | {"text": document_of(finding.text)} for finding in findings],
    }


def _with_names(results: CheckResults) -> list[Json]:
    return [result.model_dump() | {"name": result.name} for result in results]
