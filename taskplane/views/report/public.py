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

# These replace a held task's own reason, which tells the operator what to fix on this machine.
_HOLD_REASONS: dict[HoldCause | None, str] = {
    "login": "its agent was not logged in",
    "rate_limit": "its agent was rate-limited",
    "network": "its agent could not reach its provider",
    "budget": "its budget was spent",
    "error": "git could not merge it",
}
# These replace evidence that names a machine.
_NODE_FAILURES = {
    "lost_node": "its node was lost",
    "unfit_node": "it could not start on a node",
    "lost_head": "the cluster's head was lost",
}
_ABSOLUTE = re.compile(r"(?<![\w.…~/-])(?:file://)?(/[\w.-]+)(?:/[^\s/'\"`:,;()]+)+")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")


def public_report(report: BatchReport, paths: RunPaths) -> BatchReport:
    """Remove advice, local branches, local paths, node names, secrets and command output from a report."""
    local: dict[str, object] = {"next_steps": [], "questions": [], "problems": [], "orch_branch": None}
    if project := report.project_status:
        details = tuple(detail.strip().partition("\n")[0] for detail in project.details)
        here: dict[str, object] = {"worktree": None, "error": None, "remarks": []}
        children = [child.model_copy(update=here) for child in project.children]
        update = {"details": details, "files": (), "children": children}
        local["project_status"] = project.model_copy(update=update)
    trimmed = report.model_copy(update=local | {"tasks": list(map(_public_task, report.tasks))})
    safe = {
        fix.evidence: _NODE_FAILURES[fix.symptom]
        for fix in report.recoveries
        if fix.symptom in _NODE_FAILURES
    }
    clean = text_sanitizer(paths)
    cleaned: BatchReport = _map_strings(trimmed, lambda text: clean(text and safe.get(text, text)))
    return cleaned


def text_sanitizer(paths: RunPaths) -> Callable[[str], str]:
    """Return a function that removes secrets and local paths from a text."""
    folders = _local_folders(paths)

    def clean(text: str) -> str:
        text = _URL_LOGIN.sub("", redacted(text))
        text = folders.sub(lambda found: "" if found["slash"] else ".", text)
        return _ABSOLUTE.sub(_shorten_path, text)

    return clean


def _public_task(task: TaskReport) -> TaskReport:
    reason = _HOLD_REASONS.get(task.hold_cause) or "".join(task.reason.strip().splitlines()[:1])
    remarks = [remark for remark in task.remarks if remark.kind not in ("outside_write", "late")]
    local = dict.fromkeys(["saved_branch", "node", "awaits_node"])
    private: dict[str, object] = {"messages": [], "revisions": []}  # The operator wrote them for a worker.
    return task.model_copy(update={**local, **private, "reason": reason, "remarks": remarks})


def _local_folders(paths: RunPaths) -> re.Pattern[str]:
    """Return a pattern for the known local folders. Unlike `_ABSOLUTE`, it matches names with spaces."""
    roots = {paths.workspace.root, Path.home(), *(repo.root for repo in paths.repositories.values())}
    lanes = [rf"{re.escape(str(paths.worktree_folder(repo)))}/[\w-]+" for repo in paths.repositories]
    lanes.append(rf"{re.escape(str(paths.clean_room_folder))}/[^/\s]+/[\w-]+")
    names = sorted((str(root) for root in roots if root != root.parent), key=len, reverse=True)
    return re.compile(rf"(?<![\w.-])(?:{'|'.join([*lanes, *map(re.escape, names)])})(?![\w-])(?P<slash>/)?")


def _shorten_path(path: re.Match[str]) -> str:
    """Reduce a local path to its last part. A match that is in no local folder, such as a route, stays."""
    return f"…/{path[0].rpartition('/')[2]}" if path[1] in _top_folders() else path[0]


@cache
def _top_folders() -> set[str]:
    return {str(folder) for folder in Path("/").iterdir()}


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in `value`, so that a field that is added later cannot be missed."""
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return type(value)(_map_strings(part, change) for part in value)
        case Model():
            return value.model_copy(update={name: _map_strings(part, change) for name, part in value})
    return value
