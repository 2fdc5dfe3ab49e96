"""What a command does about the run that its project has had already."""

from collections.abc import Mapping, Sequence
from typing import Literal

from taskplane.core import events as e
from taskplane.core.projects.request import ProjectMode, ProjectRequest
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import RETRIABLE, WorkItem
from taskplane.journal.store import Journal
from taskplane.projects.crossrepo.spec.edits import Edits
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.run_paths import RunPaths

Kind = Literal["autopilot", "plan", "review"]
Course = Literal["resume", "report", "start", "stranded"]
Changes = Mapping[str, object]  # To the fields of a commission.

_KINDS: dict[ProjectMode, Kind] = {"autopilot": "autopilot", "review": "review"}
_CHECKING = ("skip_qa", "skip_validation", "full_validation")
_OF_ONE_RUN = {"slug", "idea", "first_stage", "reviewed", "accepts_plan", "sheet"}


def kind_of(mode: ProjectMode) -> Kind:
    return _KINDS.get(mode, "plan")


def latest_run(journal: Journal, slug: str, *kinds: Kind) -> BatchState | None:
    runs = map(journal.batch, reversed(journal.project_ids(slug)))
    return next((each for each in runs if kind_of(commission_of(each).mode) in kinds), None)


def commission_of(batch: BatchState) -> ProjectRequest:
    assert batch.project
    return batch.project.request


def course_after(workspace: Workspace, journal: Journal, earlier: BatchState, changes: Changes) -> Course:
    """With `start`, the project's files say where. A `stranded` run has work, and can no longer go on."""
    assert earlier.project
    asked, ending, layout = (
        earlier.project.request,
        earlier.project.ending,
        RunPaths.of(workspace, earlier),
    )
    changed = {name for name, value in changes.items() if getattr(asked, name) != value}
    if changed & {"mode", "reviewed", "base"} or ("sheet" in changed and earlier.project.phase == "intake"):
        return "start"
    if earlier.stopped_at_start:
        return "start"  # From the base as it is now.
    if earlier.is_unfinished:
        return "resume"
    is_complete, has_branch = earlier.phase == "completed", layout.has_branch(earlier.names.orch_branch)
    if earlier.integration:
        return "report" if is_complete else "start"
    if ending and not ending.task_ids and not (earlier.tasks and (has_branch or not is_complete)):
        return "start"  # It has left nothing but its files.
    if is_complete and not (changed & {*_CHECKING} or _has_moved(layout, earlier)):
        return "report"
    if earlier.id not in journal.batch_ids()[:-1]:
        return "resume"
    return "stranded" if has_branch and "succeeded" in earlier.statuses().values() else "start"


def resumption(
    batch: BatchState,
    changes: Changes,
    edits: Edits,
    guidance: Sequence[e.WorkersSteered],
    flags: e.Overrides,
) -> list[e.Event]:
    assert batch.project
    ending, commission = batch.project.ending, batch.project.request.model_copy(update=changes)
    resumed = e.BatchResumed(force=True, until=flags.until, allow_red_base=bool(flags.allow_red_base))
    if ending and batch.is_unfinished:  # It was killed while it tidied up.
        return [resumed]
    return [
        e.ProjectResumed(
            commission=commission, spec=edits.spec, outline=edits.outline, confirmed=edits.confirmed
        ),
        resumed,
        *guidance,
        *(e.TaskRetried(task_id=state.id) for state in stuck(batch)),
    ]


def stuck(batch: BatchState) -> list[WorkItem]:
    """What has stopped the project, and is tried again when it is resumed."""
    ids = batch.project.ending.task_ids if batch.project and batch.project.ending else ()
    return [state for state in map(batch.work_item, ids) if state.stage in RETRIABLE]


def legacy(earlier: BatchState, changes: Changes) -> dict[str, object]:
    """What a new run takes over from one that never got as far as its tasks."""
    assert earlier.project
    project, asked = earlier.project, earlier.project.request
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
    is_same = changes.get("mode", asked.mode) == asked.mode
    kept = {name: value for name, value in asked if is_same and name not in _OF_ONE_RUN}
    return kept | {"answers": (*asked.answers, *answers)}


def _has_moved(layout: RunPaths, batch: BatchState) -> bool:
    branch = batch.names.orch_branch
    return any(layout.repositories[repo].branch_tip(branch) != tip for repo, tip in batch.tips.items())
