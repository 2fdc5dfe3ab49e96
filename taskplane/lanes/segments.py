"""A worker's wish for work in a further repository."""

from collections.abc import Sequence

from taskplane.agents.answers import NoAnswer, WorkerResult
from taskplane.lanes.job import Job
from taskplane.packets.markdown import one_line
from taskplane.packets.task import Step
from taskplane.text import listed, printable

_WORK_LENGTH = 2000


def wanted_segment(job: Job, answer: WorkerResult, ahead: Sequence[Step]) -> Step | None:
    """The step that would grant it. There is none if a step `ahead` works there anyway."""
    if not answer.segment or not job.placement.is_workspace:
        return None
    if (repo := answer.segment.lower()) not in job.tips:
        raise NoAnswer(f"segment must be one of {listed(list(job.tips), most=100)}")
    if any(step.repo == repo for step in ahead):
        return None
    work = one_line(printable(answer.segment_work or ""))[:_WORK_LENGTH]
    return Step(
        number=job.task.next_step_number,
        name=f"Make the changes that the task needs in {repo}",
        items=(work or f"Make the changes that {job.task.id} needs in {repo}",),
        repo=repo,
        added=True,
    )
