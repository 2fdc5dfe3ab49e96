"""The third phase: the plan's tasks run as a batch."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import networkx as nx

from taskplane.core.events import ExecutionChosen, TasksAdded
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.scheduling.precedence import Precedence
from taskplane.projects.add_tasks import add_tasks, read_tasks
from taskplane.projects.crossrepo.plan.child_links import assumptions_in, child_links
from taskplane.projects.folder import PLAN
from taskplane.projects.phases.fix_tasks import QaFailure, run_fix_tasks
from taskplane.projects.phases.planning import read_spec
from taskplane.projects.plans.plan_file import FOLDERS_HEADING, PlanFile
from taskplane.projects.plans.proposals import Planner
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import ProjectRun
from taskplane.settings.models.autopilot import Execution
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import counted


def execute(run: ProjectRun) -> str:
    read_spec(run)
    if findings := run.visit.start.findings:
        run_fix_tasks(run, "rework", "rework", map(QaFailure, findings))
    else:
        run.once("execution", ExecutionChosen, lambda key: _choose(run, key))
        run.once("tasks", TasksAdded, lambda key: _add(run, key))
    stages = [state.stage for state in run.batch.tasks.values()]
    if "succeeded" not in stages:
        run.stop("PHASE3_BLOCKED", "every task was skipped", task_ids=tuple(run.batch.tasks))
    skipped = f", {stages.count('skipped')} skipped" if "skipped" in stages else ""
    return f"{counted(stages.count('succeeded'), 'task')} landed{skipped}"


def _add(run: ProjectRun, key: str) -> TasksAdded:
    plan, tasks = _pending(run)
    links = child_links(run, plan, tasks) if run.request.has_children else {}
    is_reviewed_later = not run.request.skip_validation and "reviewer" in run.validators
    if len(tasks) == 1 and tasks[0].final_review and is_reviewed_later:
        tasks = [tasks[0].with_review(0)]  # Validation's reviewer reads the same change.
    return add_tasks(run, key, "plan", tasks, links)


def _plan(run: ProjectRun) -> PlanFile:
    """Read plan.md. If it lists no task folders, as when a person wrote it, the planner adds them."""
    if not (plan := PlanFile.read(run.folder.read(PLAN))).text:
        raise UserError(f"{run.folder.display_path(PLAN)} is gone or empty", hint="put it back")
    plan.check_status(run.folder, is_accepted=run.request.accepts_plan)
    if plan.folders or run.request.has_children:
        return plan
    brief = {"The spec": run.project.spec, "The operator's plan, which you are to cut into tasks": plan.text}
    draft = Planner(run, brief, only_tasks=True).propose("plan").draft
    folders = "".join(f"\n- `{task.folder}`" for task in write_folders(run, "plan", draft.tasks))
    run.folder.write(PLAN, text := f"{plan.text}\n\n## {FOLDERS_HEADING}\n{folders}")
    if not (plan := PlanFile.read(text)).folders:
        raise UserError(
            f"{run.folder.display_path(PLAN)} hides its task folders", hint="close its last code block"
        )
    return plan


def _pending(run: ProjectRun) -> tuple[PlanFile, list[Task]]:
    plan = _plan(run)
    if not (tasks := read_tasks(run, plan.folders)):
        raise UserError(
            f"every task of {run.folder.display_path(PLAN)} is done", hint="run `taskplane orch-abort`"
        )
    return plan, tasks


def _choose(run: ProjectRun, key: str) -> ExecutionChosen:
    plan, tasks = _pending(run)
    width, pending = _workstreams(run, tasks), {PurePosixPath(task.folder).name for task in tasks}
    earlier = tuple(name for path in plan.folders if (name := PurePosixPath(path).name) not in pending)
    has_children = run.request.has_children
    usual: Execution = "team" if width > 1 or has_children else "ralph"
    asked = run.request.execution or ("team" if (run.batch.start.overrides.lanes or 1) > 1 else None)
    execution = asked or usual
    how = "parallel lanes" if execution == "team" else "one lane"
    why = "as you asked" if asked else f"for {counted(width, 'workstream')}"
    return ExecutionChosen(
        key=key,
        execution=execution,
        why=f"{how}, {why}",
        plan=plan.text,
        risk=plan.risk,
        done_before=earlier,
        assumptions=assumptions_in(run, plan) if has_children else (),
    )


def _workstreams(run: ProjectRun, tasks: Sequence[Task]) -> int:
    """Count the most tasks that can run at the same time."""
    by_id = {task.id: task for task in tasks}
    in_order = [by_id[id] for wave in plan_waves(tasks) for id in wave]
    return max(map(len, nx.topological_generations(nx.DiGraph(Precedence(in_order, run.config).followers))))
