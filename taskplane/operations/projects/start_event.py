"""From a commission to the event that starts its project."""

import posixpath
import shlex
from collections.abc import Callable

from taskplane.agents import roles
from taskplane.agents.adapters.base import SHELL
from taskplane.agents.adapters.registry import agent_named, check_installed
from taskplane.agents.selection import AgentSelector
from taskplane.core import events as e
from taskplane.core.projects.request import PROJECTS, ProjectPhase, ProjectRequest
from taskplane.delivery.waiting_work import WaitingTaskIds, find_waiting, waiting_by_folder
from taskplane.engine.batch_selection import base_commits, building_lines, ids_of, needed_by, origins_with
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import find_origins, locate
from taskplane.operations import new_batch_event
from taskplane.projects.add_tasks import pending_tasks
from taskplane.projects.crossrepo.plan.child_links import task_ids
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.spec_check import machine_faults
from taskplane.projects.crossrepo.spec.spec_file import SpecFile, refuse_faults
from taskplane.projects.folder import PLAN, SPEC, ProjectFolder
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.settings.loading import Settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, Task
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import present_repositories

_PLANNING_ROLES = (roles.EXPLORER, roles.ANALYST, roles.PLANNER, roles.ARCHITECT, roles.CRITIC)
_CHILDRENS_ROLES = (roles.TESTER, roles.COORDINATOR)


def first_stage(folder: ProjectFolder, *, accepts_plan: bool) -> ProjectPhase:
    """The one after what the project's files show to be done."""
    plan = PlanFile.read(folder.read(PLAN))
    if accepts_plan and not plan.text:
        raise UserError(f"there is no {folder.shown(PLAN)} to accept", hint="leave out --accept-plan")
    if not plan.text or (plan.has_failed and not accepts_plan):
        return "planning" if folder.read(SPEC) else "intake"
    plan.check_status(folder, is_accepted=accepts_plan)
    return "execution"


def outdated_tasks(workspace: Workspace, folder: ProjectFolder) -> list[Problem]:
    """They are the operator's by now, and so are not moved along with their plan."""
    published = (each for each in PlanFile.read(folder.read(PLAN)).folders if not each.startswith(PROJECTS))
    pending = [
        each
        for each in published
        if (workspace.root / each / PROMPT_FILE).exists() and not (workspace.root / each / DONE_FILE).exists()
    ]
    words = (
        f"the earlier plan's tasks are still pending; remove {listed(pending)}, or `orch all` runs them too"
    )
    return [Problem(words)] if pending else []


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
    commission: ProjectRequest,
    overrides: e.Overrides,
    tell: Callable[[str], None],
) -> e.BatchStarted | e.PlanningStarted:
    config, carries_out = settings.config, commission.mode == "autopilot"
    staffing = AgentSelector(workspace, config, overrides.agent)
    staff = roles.ROLES.values() if carries_out else (*_PLANNING_ROLES, roles.COORDINATOR)
    for role in (each for each in staff if commission.has_children or each not in _CHILDRENS_ROLES):
        check_installed(agent := staffing.assign(role).agent)
        if agent.protocol == SHELL and role.is_read_only and role is not roles.SUPERVISOR:
            key = "reviewer" if role is roles.REVIEWER else f"roles.{role.name}"
            raise UserError(
                f"the shell agent has no model, so it cannot be the {role.name}",
                hint=f"pass --agent NAME, or run `taskplane config {key}.agent NAME`",
            )
    planned, needed = _planned_tasks(workspace, config, commission)
    again = shlex.join(
        ["autopilot", commission.slug, *(["--base", commission.base] if commission.base else ())]
    )
    origins = origins_with(workspace, config, commission.base, needed, again, sign=config.may_sign)
    for line in building_lines(needed):
        tell(line)
    start = new_batch_event.new_batch(workspace, journal, settings, planned, overrides, origins)
    if commission.has_children and commission.first_stage != "intake":
        _check_spec(workspace, commission, start.origins, planned)
    fields = {name: getattr(start, name) for name in e.RunStarted.model_fields}
    # The conductor adds the tasks. They were named only to be checked, and to have their folders staged.
    kind = e.BatchStarted if carries_out else e.PlanningStarted
    return kind(**fields | {"project": commission, "tasks": (), "waves": ()})


def _check_spec(
    workspace: Workspace, commission: ProjectRequest, origins: dict[str, e.RepoOrigin], planned: list[Task]
) -> None:
    folder = ProjectFolder(workspace, commission.slug)
    ground = ProjectRepos(present_repositories(workspace), base_commits(origins))
    spec, plan = SpecFile.read(folder, ground), PlanFile.read(folder.read(PLAN))
    # A child whose task is done has its branch from an earlier run.
    ids, pending = task_ids(plan), {task.id for task in planned}
    due = tuple(each for each in spec.outline.children if not planned or ids.get(each.name) in pending)
    refuse_faults(
        folder, (*spec.faults, *machine_faults(spec.outline.model_copy(update={"children": due}), ground))
    )
    if commission.first_stage == "execution" and not plan.folders:
        raise UserError(
            f"{folder.shown(PLAN)} has no task folders, and each child gets a plan of its own",
            hint=f"move what it says into {SPEC}, and remove it",
        )


def _planned_tasks(
    workspace: Workspace, config: Config, commission: ProjectRequest
) -> tuple[list[Task], WaitingTaskIds]:
    """With the branches to build on. The project is judged whole, so it needs all its tasks that landed."""
    folder = ProjectFolder(workspace, commission.slug)
    if commission.first_stage != "execution" or not (folders := PlanFile.read(folder.read(PLAN)).folders):
        return [], {}
    repository, placement = locate(workspace)
    starts = base_commits(find_origins(workspace, commission.base))
    waiting, names = find_waiting(workspace, starts), set(map(posixpath.basename, folders))
    homes = waiting_by_folder(waiting)
    # A task of another plan may have had the same ID.
    own = [each for each in homes if posixpath.basename(each) in names]
    done = ids_of([*done_folders(repository, starts[placement.repo]), *own])
    done |= ids_of(homes) - ids_of(folders)
    tasks = pending_tasks(workspace, config, folder, commission.area, folders, done)
    needed = needed_by(workspace, tasks, load_backlog(workspace, config, landed=homes), waiting, also=own)
    if not tasks:
        raise UserError(
            with_details(
                f"every task of {folder.shown(PLAN)} is done",
                (each.message_for(ids) for each, ids in needed.items()),
            ),
            hint="start the idea anew with `--resume fresh`",
        )
    return tasks, needed
