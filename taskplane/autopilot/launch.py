"""From a commission to the events that start its project, or take it up again."""

from collections.abc import Mapping

from taskplane.agents import roles
from taskplane.agents.registry import SHELL, agent_named, check_installed
from taskplane.agents.staffing import Staffing
from taskplane.autopilot.folder import PLAN, SPEC, ProjectFolder
from taskplane.autopilot.growth import finished_in, pending_tasks
from taskplane.autopilot.plan_file import PlanFile
from taskplane.batch import events as e
from taskplane.batch.commission import Commission, Stage
from taskplane.batch.state import Batch
from taskplane.batch.task_state import RETRIABLE
from taskplane.engine import launch
from taskplane.errors import Problem, UserError
from taskplane.journal.store import Journal
from taskplane.merging.staging import find_origins, locate
from taskplane.packets.task import Task
from taskplane.settings.config import Config
from taskplane.settings.loading import Settings
from taskplane.settings.workspace import Workspace

_PLANNING_ROLES = (roles.EXPLORER, roles.ANALYST, roles.PLANNER, roles.ARCHITECT, roles.CRITIC)


def latest_run(journal: Journal, slug: str, *, autopilot: bool) -> Batch | None:
    """Of those that carry the project out, or else of those that plan it."""
    for id in reversed(journal.project_ids(slug)):
        batch = journal.batch(id)
        mode = batch.start.project and batch.start.project.mode
        if mode != "review" and (mode == "autopilot") == autopilot:
            return batch
    return None


def can_go_on(batch: Batch) -> bool:
    """A run that a gate stopped before any task has nothing to keep but its files."""
    assert batch.project
    ending = batch.project.ending
    return not batch.integration and (not ending or bool(ending.stop and (batch.tasks or ending.task_ids)))


def resumption(batch: Batch, changes: Mapping[str, object]) -> list[e.Event]:
    assert batch.project
    ending, commission = batch.project.ending, batch.project.commission.model_copy(update=changes)
    stuck = (id for id in (ending.task_ids if ending else ()) if batch.state_of(id).stage in RETRIABLE)
    return [
        e.ProjectResumed(commission=commission),
        e.BatchResumed(force=True),
        *(e.TaskRetried(task_id=id) for id in stuck),
    ]


def first_stage(folder: ProjectFolder, *, accept_plan: bool = False) -> Stage:
    """The one after what the project's files show to be done."""
    plan = PlanFile.read(folder.read(PLAN))
    if accept_plan and not plan.text:
        raise UserError(f"there is no {folder.shown(PLAN)} to accept", hint="leave out --accept-plan")
    if plan.may_run or accept_plan:
        return "execution"
    return "planning" if folder.read(SPEC) else "intake"


def agent_trouble(config: Config, flag: str, name: str) -> Problem | None:
    """Why the agent that a flag names cannot take the role."""
    try:
        check_installed(agent := agent_named(config, name))
        if agent.protocol == SHELL:
            raise UserError("the shell agent cannot judge")
    except UserError as error:
        return Problem(f"--{flag}: {error}, so the {flag}'s usual agent is asked")
    return None


def new_run(
    workspace: Workspace,
    journal: Journal,
    settings: Settings,
    commission: Commission,
    overrides: e.Overrides,
    base: str | None,
) -> e.BatchStarted | e.PlanningStarted:
    config, carries_out = settings.config, commission.mode == "autopilot"
    staffing = Staffing(workspace, config, overrides.agent)
    for role in roles.ROLES.values() if carries_out else _PLANNING_ROLES:
        check_installed(agent := staffing.seat(role).agent)
        if agent.protocol == SHELL and role.is_judge and role is not roles.SUPERVISOR:
            key = "reviewer" if role is roles.REVIEWER else f"roles.{role.name}"
            raise UserError(
                f"the shell agent has no model, so it cannot be the {role.name}",
                hint=f"pass --agent NAME, or run `taskplane config {key}.agent NAME`",
            )
    planned = (
        _planned_tasks(workspace, config, commission, base) if commission.first_stage == "execution" else []
    )
    start = launch.new_batch(workspace, journal, settings, planned, overrides, base)
    fields = {name: getattr(start, name) for name in e.RunStarted.model_fields}
    # The conductor adds the tasks. They were named only to be checked, and to have their folders staged.
    kind = e.BatchStarted if carries_out else e.PlanningStarted
    return kind(**fields | {"project": commission, "tasks": (), "waves": ()})


def _planned_tasks(
    workspace: Workspace, config: Config, commission: Commission, base: str | None
) -> list[Task]:
    folder = ProjectFolder(workspace, commission.slug)
    if not (folders := PlanFile.read(folder.read(PLAN)).folders):
        return []
    repository, placement = locate(workspace)
    done = finished_in(repository, find_origins(workspace, base)[placement.repo].base_commit)
    if not (tasks := pending_tasks(workspace, config, folder, commission.area, folders, done)):
        raise UserError(
            f"every task of {folder.shown(PLAN)} is done", hint="start the idea anew with `--resume fresh`"
        )
    return tasks
