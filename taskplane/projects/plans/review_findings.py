"""What becomes of the findings of a plan's reviewers: another round, or a note in the tasks they concern."""

import posixpath
import re
from collections.abc import Sequence

from taskplane.agents.roles import CRITIC
from taskplane.core.models.reviews import RoleFinding, Verdict
from taskplane.core.projects.plan_answers import DraftTask
from taskplane.projects.steps import bulleted
from taskplane.tasks.parse.markdown import one_line


def blocks_plan(role: str, verdict: Verdict) -> bool:
    """Whether the plan must be revised and reviewed again."""
    if verdict.verdict == "REVISE":
        return role == CRITIC.name or any(finding.severity == "CRITICAL" for finding in verdict.findings)
    return verdict.verdict == "REJECT"


def with_findings(tasks: Sequence[DraftTask], findings: Sequence[RoleFinding]) -> tuple[DraftTask, ...]:
    """Add each finding to the missions of the tasks that it names. One that names none goes to all."""
    own: dict[str, list[str]] = {task.key: [] for task in tasks}
    for each in {one_line(each.finding.text).casefold(): each for each in findings}.values():
        for task in [task for task in tasks if _names(each.finding.text, task)] or tasks:
            own[task.key].append(one_line(str(each)))
    return tuple(_with_notes(task, own[task.key]) for task in tasks)


def _names(text: str, task: DraftTask) -> bool:
    files = (posixpath.basename(path) for path in task.file_scope)
    names = [f"`{task.key}`", f'"{task.key}"', task.title, *(file for file in files if "." in file)]
    return any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) for name in names)


def _with_notes(task: DraftTask, notes: Sequence[str]) -> DraftTask:
    if not notes:
        return task
    intro = f"The plan calls this task `{task.key}`. Its reviewers found this; act on what concerns you:"
    return task.model_copy(
        update={"mission": f"{task.mission or task.title}\n\n{intro}\n\n{bulleted(notes)}"}
    )
