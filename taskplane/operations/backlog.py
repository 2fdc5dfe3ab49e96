"""Creating task folders, from a title or from GitHub issues, and describing a task as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from taskplane.agents.adapters.base import SHELL
from taskplane.agents.adapters.registry import agent_named
from taskplane.delivery.github.issues import IssueTracker
from taskplane.operations.caller import Caller
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.new_task import NewTaskOptions, create_task
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import FINAL_REVIEW, PROMPT_FILE, Task
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import shown_id


@dataclass(frozen=True)
class ImportedIssues:
    tasks: list[Task]
    skipped: list[dict[str, str | None]]  # Each has the `issue`, the `reason` and any `taskId`.

    def json(self) -> dict[str, object]:
        return {"tasks": list(map(task_json, self.tasks)), "skipped": self.skipped}


class TaskCreator:
    """Creates task folders in one area, by default the first."""

    def __init__(self, workspace: Workspace, caller: Caller, area: str | None, agent: str | None) -> None:
        self._workspace, self._caller = workspace, caller
        settings = load_settings(workspace)
        caller.warn(settings.warnings)
        try:
            if agent:
                agent_named(settings.config, agent)
        except UserError as error:  # Only a warning, as the config may get that agent later.
            caller.warn([describe(error)])
        self._area = settings.config.task_runner.task_areas[settings.config.find_area_name(area)]
        self._usual_agent = settings.config.task_runner.worker.agent or settings.config.default_agent
        self._backlog = load_backlog(workspace, settings.config)

    def create(self, request: NewTaskOptions) -> Task:
        area = self._area
        if request.review is None:  # A shell task's author wrote its commands, so no model needs to look.
            is_script = (request.agent or self._usual_agent or "").lower() == SHELL
            request = replace(request, review=0 if is_script else FINAL_REVIEW)
        return create_task(
            self._backlog, request, area_path=area.path, prefix=area.prefix, context=area.context
        )

    def import_issues(
        self,
        request: NewTaskOptions,
        issues: Sequence[str],
        labels: Sequence[str],
        report: Callable[[str], None],
    ) -> ImportedIssues:
        """Create a task for each open issue that has none yet. `report` gets a line for every issue."""
        tracker = IssueTracker.of(self._workspace, self._backlog, request.repo, self._area.path)
        imported = ImportedIssues([], [])
        for issue in tracker.read(issues, labels, self._caller.notify):
            if task_id := tracker.task_of(issue):
                imported.skipped.append({"issue": issue.name, "reason": "exists", "taskId": task_id})
                report(f"{issue.name} has a task already: {task_id}")
            elif not issue.is_open:
                imported.skipped.append({"issue": issue.name, "reason": "closed", "taskId": None})
                report(f"{issue.name} is closed, so it gets no task")
            else:
                imported.tasks.append(task := self.create(tracker.new_task_request(issue, request)))
                report(f"Created {task.folder}/{PROMPT_FILE} from {issue.name}")
        return imported


def task_json(task: Task, landed_on: str | None = None) -> dict[str, object]:
    names = {step.number: step.name for step in task.steps}
    return {
        "id": task.id,
        "title": task.title,
        "folder": task.folder,
        "size": task.size,
        "reviewLevel": task.review_level,
        "finalReview": task.final_review,
        "dependencies": list(task.dependencies),
        "fileScope": list(task.file_scope),
        "steps": [{"number": number, "name": name} for number, name in names.items()],
        "agent": task.agent,
        "role": task.role,
        "category": task.category,
        "tier": task.tier,
        "done": task.done and not landed_on,
        "state": task_state_name(task, landed_on),
        "landedOn": landed_on,
        "issues": list(task.issues),
        "repoId": shown_id(task.repo),
        "segments": [
            {"segmentId": id, "repoId": repo, "steps": [step.number for step in steps]}
            for id, repo, steps in (task.segments if shown_id(task.repo) else ())
        ],
    }


def task_state_name(task: Task, landed_on: str | None) -> str:
    if landed_on:
        return "landed"
    return "done" if task.done else "pending"
