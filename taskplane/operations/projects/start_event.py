"""Checking a project's request, and building the event that starts its run."""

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
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import find_origins, locate_tasks_repo
from taskplane.operations import new_batch_event
from taskplane.operations.batch_selection import (
    base_commits,
    build_origins,
    describe_needed_branches,
    find_needed_branches,
)
from taskplane.projects.add_tasks import pending_tasks
from taskplane.projects.crossrepo.plan.child_links import child_task_ids
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.spec_check import environment_errors
from taskplane.projects.crossrepo.spec.spec_file import SpecFile, raise_spec_errors
from taskplane.projects.folder import PLAN, SPEC, ProjectFolder
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.settings.loading import Settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.ids import folder_ids
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, Task
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import present_repositories

_PLANNING_ROLES = (roles.EXPLORER, roles.ANALYST, roles.PLANNER, roles.ARCHITECT, roles.CRITIC)
_CROSS_REPO_ROLES = (roles.TESTER, roles.COORDINATOR)


def first_stage(folder: ProjectFolder, *, accepts_plan: bool) -> ProjectPhase:
    """Return the first phase whose result is not yet in the project's files."""
    plan = PlanFile.read(folder.read(PLAN))
    if accepts_plan and not plan.text:
        raise UserError(f"there is no {folder.display_path(PLAN)} to accept", hint="leave out --accept-plan")
    if not plan.text or (plan.has_failed and not accepts_plan):
        return "planning" if folder.read(SPEC) else "intake"
    plan.check_status(folder, is_accepted=accepts_plan)
    return "execution"


def outdated_tasks(workspace: Workspace, folder: ProjectFolder) -> list[Problem]:
    """Warn of an earlier plan's pending tasks. They belong to the operator now, so they are not moved."""
    published = (path for path in PlanFile.read(folder.read(PLAN)).folders if not path.startswith(PROJECTS))
    pending = [
        path
        for path in published
        if (workspace.root / path / PROMPT_FILE).exists() and not (workspace.root / path / DONE_FILE).exists()
    ]
    advice = f"remove {listed(pending)}, or `orch all` runs them too"
    return [Problem(f"the earlier plan's tasks are still pending; {advice}")] if pending else []


def agent_warning(config: Config, flag: str, name: str) -> Problem | None:
    """Explain why the agent that a flag names cannot take the role, if it cannot."""
    try:
        check_installed(agent := agent_named(config, name))
        if agent.protocol == SHELL:
            raise UserError("the shell agent cannot review")
    except UserError as error:
        return Problem(f"--{flag}: {error}, so the {flag}'s usual agent is asked")
    return None


def new_run(
    workspace: Workspace,
    journal: Journal,
    settings: Settings,
    project: ProjectRequest,
    overrides: e.Overrides,
    notify: Callable[[str], None],
) -> e.BatchStarted | e.PlanningStarted:
    config, is_autopilot = settings.config, project.mode == "autopilot"
    selector = AgentSelector(workspace, config, overrides.agent)
    for role in roles.ROLES.values() if is_autopilot else (*_PLANNING_ROLES, roles.COORDINATOR):
        if role in _CROSS_REPO_ROLES and not project.has_children:
            continue
        check_installed(agent := selector.assign(role).agent)
        if agent.protocol == SHELL and role.is_read_only and role is not roles.SUPERVISOR:
            key = "reviewer" if role is roles.REVIEWER else f"roles.{role.name}"
            raise UserError(
                f"the shell agent has no model, so it cannot be the {role.name}",
                hint=f"pass --agent NAME, or run `taskplane config {key}.agent NAME`",
            )
    planned, needed = _planned_tasks(workspace, config, project)
    command = shlex.join(["autopilot", project.slug, *(["--base", project.base] if project.base else ())])
    origins = build_origins(workspace, config, project.base, needed, command, sign=config.may_sign)
    for line in describe_needed_branches(needed):
        notify(line)
    start = new_batch_event.new_batch(workspace, journal, settings, planned, overrides, origins, notify)
    if project.has_children and project.first_stage != "intake":
        _check_spec(workspace, project, start.origins, planned)
    fields = {name: getattr(start, name) for name in e.RunStarted.model_fields}
    # The workflow adds the tasks. They were named only to be checked, and to have their folders staged.
    kind = e.BatchStarted if is_autopilot else e.PlanningStarted
    return kind(**fields | {"project": project, "tasks": (), "waves": ()})


def _check_spec(
    workspace: Workspace, project: ProjectRequest, origins: dict[str, e.RepoOrigin], planned: list[Task]
) -> None:
    folder = ProjectFolder(workspace, project.slug)
    repos = ProjectRepos(present_repositories(workspace), base_commits(origins))
    spec, plan = SpecFile.read(folder, repos), PlanFile.read(folder.read(PLAN))
    # A child whose task is done has its branch from an earlier run.
    ids, pending = child_task_ids(plan), {task.id for task in planned}
    due = tuple(child for child in spec.outline.children if not planned or ids.get(child.name) in pending)
    outline = spec.outline.model_copy(update={"children": due})
    raise_spec_errors(folder, (*spec.faults, *environment_errors(outline, repos)))
    if project.first_stage == "execution" and not plan.folders:
        raise UserError(
            f"{folder.display_path(PLAN)} has no task folders, and each child gets a plan of its own",
            hint=f"move what it says into {SPEC}, and remove it",
        )


def _planned_tasks(
    workspace: Workspace, config: Config, project: ProjectRequest
) -> tuple[list[Task], WaitingTaskIds]:
    """Return the plan's pending tasks and the branches to build on. Validation needs every landed task."""
    folder = ProjectFolder(workspace, project.slug)
    if project.first_stage != "execution" or not (folders := PlanFile.read(folder.read(PLAN)).folders):
        return [], {}
    repository, layout = locate_tasks_repo(workspace)
    starts = base_commits(find_origins(workspace, project.base))
    waiting, names = find_waiting(workspace, starts), set(map(posixpath.basename, folders))
    by_folder = waiting_by_folder(waiting)
    # A task of another plan may have had the same ID.
    own = [item for item in by_folder if posixpath.basename(item) in names]
    done = folder_ids([*done_folders(repository, starts[layout.repo]), *own])
    done |= folder_ids(by_folder) - folder_ids(folders)
    tasks = pending_tasks(workspace, config, folder, project.area, folders, done)
    needed = find_needed_branches(
        workspace, tasks, load_backlog(workspace, config, landed=by_folder), waiting, also=own
    )
    if not tasks:
        details = (work.message_for(ids) for work, ids in needed.items())
        problem = with_details(f"every task of {folder.display_path(PLAN)} is done", details)
        raise UserError(problem, hint="start the idea over with `--resume fresh`")
    return tasks, needed
