"""The step that grants a worker's wish for work in a further repository."""

from taskplane.packets.markdown import one_line
from taskplane.packets.task import Step, Task
from taskplane.text import printable

_WORK_LENGTH = 2000


def added_step(task: Task, repo: str, work: str) -> Step:
    box = one_line(printable(work))[:_WORK_LENGTH] or f"Make the changes that {task.id} needs in {repo}"
    return Step(
        number=task.next_step_number,
        name=f"Make the changes that the task needs in {repo}",
        items=(box,),
        repo=repo,
        added=True,
    )
