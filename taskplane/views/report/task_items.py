"""The list items that say what a task has done, and what in that needs attention."""

import re
from collections.abc import Iterator, Sequence

from taskplane.util.text import listed
from taskplane.views.report.escaping import code, item, nested, text
from taskplane.views.report.model import TaskReport

_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|^[-*] ", re.MULTILINE)
_MAX_FILES, _MAX_LINES = 10, 30


def attention_sections(tasks: Sequence[TaskReport]) -> dict[str, list[str]]:
    return {
        "Revisions that failed": list(_failed_revisions(tasks)),
        "Caveats": [item(_lead(task), " ".join(each.split())) for task in tasks for each in task.caveats],
        "Open findings": [
            item(_lead(task), f"{each.severity}: {each.text}")
            for task in tasks
            for each in task.open_findings
        ],
        "Changes to existing tests": list(_suite_changes(tasks)),
        "Files outside the scope": [
            f"- {_lead(task)}{listed(list(map(code, task.files_outside_scope)), most=_MAX_FILES)}"
            for task in tasks
            if task.files_outside_scope
        ],
    }


def account_items(task: TaskReport) -> list[str]:
    """Return the worker's summary, and then the operator's messages and answers."""
    lines = [" ".join(paragraph.split()) for paragraph in _PARAGRAPH_BREAK.split(task.summary)]
    requests = {revision.request for revision in task.revisions}
    items = [f"- {text(line)}" for line in lines[:_MAX_LINES] if line]
    for message in task.messages:
        if message.delivered_at:
            items.append(item("*Revised for:* " if message.text in requests else "*Told:* ", message.text))
    return items


def accounts(tasks: Sequence[TaskReport]) -> Iterator[str]:
    for task in tasks:
        if task.status == "succeeded" and (items := account_items(task)):
            yield nested(f"- {_lead(task)}{text(task.title)}", items)


def _lead(task: TaskReport) -> str:
    return f"**{text(task.task_id)}:** "


def _failed_revisions(tasks: Sequence[TaskReport]) -> Iterator[str]:
    for task in tasks:
        for revision in task.revisions:
            if revision.outcome == "failed":
                yield nested(item(_lead(task), revision.request), [item("Why: ", revision.reason)])


def _suite_changes(tasks: Sequence[TaskReport]) -> Iterator[str]:
    for task in tasks:
        for change in task.suite_changes:
            what = f"{code(change.test)} in {code(change.file)}" if change.test else code(change.file)
            scope = "in its scope" if change.in_scope else "outside its scope"
            approval = ", approved by the reviewer" if change.reviewed else ""
            yield f"- **{text(task.task_id)}** {change.kind} {what} ({scope}{approval})"
