"""Deciding whether a project's earlier run is resumed."""

from collections.abc import Mapping, Sequence
from typing import Literal

from taskplane.core import events as e
from taskplane.core.projects.request import ProjectMode, ProjectRequest
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import RETRIABLE, WorkItem
from taskplane.journal.store import Journal
from taskplane.projects.crossrepo.spec.spec_file import SpecEdits
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.run_paths import RunPaths

RunKind = Literal["autopilot", "plan", "review"]
ResumeChoice = Literal["resume", "report", "start", "stranded"]
Changes = Mapping[str, object]  # New values for fields of a `ProjectRequest`.

_KINDS: dict[ProjectMode, RunKind] = {"autopilot": "autopilot", "review": "review"}
_CHECK_FIELDS = ("skip_qa", "skip_validation", "full_validation")
_NOT_INHERITED = {"slug", "idea", "first_stage", "reviewed", "accepts_plan", "sheet"}


def kind_of(mode: ProjectMode) -> RunKind:
    return _KINDS.get(mode, "plan")


def latest_run(journal: Journal, slug: str, *kinds: RunKind) -> BatchState | None:
    runs = map(journal.batch, reversed(journal.project_ids(slug)))
    return next((run for run in runs if kind_of(request_of(run).mode) in kinds), None)


def request_of(batch: BatchState) -> ProjectRequest:
    assert batch.project
    return batch.project.request


def decide_next_step(
    workspace: Workspace, journal: Journal, earlier: BatchState, changes: Changes
) -> ResumeChoice:
    """`start` means a new run from the project's files. A `stranded` run has work, but cannot resume."""
    assert earlier.project
    request, ending, paths = earlier.project.request, earlier.project.ending, RunPaths.of(workspace, earlier)
    changed = {name for name, value in changes.items() if getattr(request, name) != value}
    if changed & {"mode", "reviewed", "base"} or ("sheet" in changed and earlier.project.phase == "intake"):
        return "start"
    if earlier.stopped_at_start:
        return "start"  # From the base as it is now.
    if earlier.is_unfinished:
        return "resume"
    is_complete, has_branch = earlier.phase == "completed", paths.has_branch(earlier.names.orch_branch)
    if earlier.integration:
        return "report" if is_complete else "start"
    if ending and not ending.task_ids and not (earlier.tasks and (has_branch or not is_complete)):
        return "start"  # It has left nothing but its files.
    if is_complete and not (changed & {*_CHECK_FIELDS} or _has_moved(paths, earlier)):
        return "report"
    if earlier.id not in journal.batch_ids()[:-1]:
        return "resume"
    return "stranded" if has_branch and "succeeded" in earlier.statuses().values() else "start"


def resume_events(
    batch: BatchState,
    changes: Changes,
    edits: SpecEdits,
    guidance: Sequence[e.Event],
    flags: e.Overrides,
) -> list[e.Event]:
    assert batch.project
    ending, request = batch.project.ending, batch.project.request.model_copy(update=changes)
    resumed = e.BatchResumed(force=True, until=flags.until, allow_red_base=bool(flags.allow_red_base))
    if ending and batch.is_unfinished:  # It was killed while it tidied up.
        return [resumed]
    update = e.ProjectResumed(
        commission=request, spec=edits.spec, outline=edits.outline, confirmed=edits.confirmed
    )
    return [update, resumed, *guidance, *(e.TaskRetried(task_id=item.id) for item in blocking_items(batch))]


def blocking_items(batch: BatchState) -> list[WorkItem]:
    """Return the items that stopped the project, which are retried when it is resumed."""
    ids = batch.project.ending.task_ids if batch.project and batch.project.ending else ()
    return [state for state in map(batch.work_item, ids) if state.stage in RETRIABLE]


def inherited_fields(earlier: BatchState, changes: Changes) -> dict[str, object]:
    """Return the request fields that a new run takes over from one that never reached its tasks."""
    assert earlier.project
    project, request = earlier.project, earlier.project.request
    if earlier.tasks or earlier.phase == "completed":
        return {}
    answers = [
        (question.question, reply.text)
        for visit in project.visits
        for key, reply in visit.replies.items()
        if isinstance(question := visit.steps[key], e.OperatorAsked)
        and visit.start.stage == "intake"
        and reply.text
    ]
    is_same = changes.get("mode", request.mode) == request.mode
    kept = {name: value for name, value in request if is_same and name not in _NOT_INHERITED}
    return kept | {"answers": (*request.answers, *answers)}


def _has_moved(paths: RunPaths, batch: BatchState) -> bool:
    branch = batch.names.orch_branch
    return any(paths.repositories[repo].branch_tip(branch) != tip for repo, tip in batch.tips.items())
