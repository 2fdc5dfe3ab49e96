"""A report for people who are not at this machine, such as the readers of a pull request."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from taskplane.core.events import HoldCause
from taskplane.util.model import Model
from taskplane.util.redaction import redacted
from taskplane.views.report.model import BatchReport, TaskReport
from taskplane.worktrees.run_paths import RunPaths

# The words of these holds tell the operator what to mend.
_HOLDS: dict[HoldCause | None, str] = {
    "login": "its agent was not logged in",
    "rate_limit": "its agent was rate-limited",
    "network": "its agent had no network",
    "budget": "its budget was spent",
    "error": "git could not merge it",
}
# The evidence of these names a machine.
_LOSSES = {
    "lost_node": "its node was lost",
    "unfit_node": "it could not start on a node",
    "lost_head": "the cluster's head was lost",
}
_ABSOLUTE = re.compile(r"(?<![\w.…~/-])(?:file://)?(/[\w.-]+)(?:/[^\s/'\"`:,;()]+)+")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")


def public(report: BatchReport, layout: RunPaths) -> BatchReport:
    """Without advice, local branches, local paths, nodes, secrets, or the output of commands."""
    local: dict[str, object] = {"next_steps": [], "questions": [], "problems": [], "orch_branch": None}
    if project := report.project_status:
        details = tuple(each.strip().partition("\n")[0] for each in project.details)
        here: dict[str, object] = {"worktree": None, "error": None, "remarks": []}
        children = [each.model_copy(update=here) for each in project.children]
        local["project_status"] = project.model_copy(
            update={"details": details, "files": (), "children": children}
        )
    trimmed = report.model_copy(update=local | {"tasks": list(map(_public_task, report.tasks))})
    losses = {each.evidence: _LOSSES[each.symptom] for each in report.recoveries if each.symptom in _LOSSES}
    clean = cleaner(layout)
    cleaned: BatchReport = _with_strings(trimmed, lambda words: clean(words and losses.get(words, words)))
    return cleaned


def cleaner(layout: RunPaths) -> Callable[[str], str]:
    """It takes secrets and local paths out of a text."""
    places = _places(layout)

    def clean(words: str) -> str:
        words = _URL_LOGIN.sub("", redacted(words))
        words = places.sub(lambda found: "" if found["slash"] else ".", words)
        return _ABSOLUTE.sub(_shortened, words)

    return clean


def _public_task(task: TaskReport) -> TaskReport:
    lines = [_HOLDS[task.hold_cause]] if task.hold_cause in _HOLDS else task.reason.strip().splitlines()
    return task.model_copy(
        update={
            "reason": "".join(lines[:1]),
            "saved_branch": None,
            "node": None,
            "awaits_node": None,
            "remarks": [each for each in task.remarks if each.kind not in ("outside_write", "late")],
        }
    )


def _places(layout: RunPaths) -> re.Pattern[str]:
    """The folders that are known by name, which may have spaces in it."""
    roots = {layout.workspace.root, Path.home(), *(each.root for each in layout.repositories.values())}
    lanes = [rf"{re.escape(str(layout.worktree_folder(repo)))}/[\w-]+" for repo in layout.repositories]
    lanes.append(rf"{re.escape(str(layout.clean_room_folder))}/[^/\s]+/[\w-]+")
    names = sorted((str(root) for root in roots if root != root.parent), key=len, reverse=True)
    return re.compile(rf"(?<![\w.-])(?:{'|'.join([*lanes, *map(re.escape, names)])})(?![\w-])(?P<slash>/)?")


def _shortened(path: re.Match[str]) -> str:
    """What starts in no folder of this machine is something else, such as a route."""
    return f"…/{path[0].rpartition('/')[2]}" if path[1] in _top_folders() else path[0]


@cache
def _top_folders() -> set[str]:
    return {str(each) for each in Path("/").iterdir()}


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Every string is changed, so that no field that is added later can be forgotten."""
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return type(value)(_with_strings(each, change) for each in value)
        case Model():
            return value.model_copy(update={name: _with_strings(each, change) for name, each in value})
    return value
