"""What the conductor owes its children in any phase: after a contract has changed, and after a retry."""

from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.events import ChildrenReplanned, ContractsWritten, TasksAdded
from taskplane.core.projects.plan_answers import DraftStep, DraftTask
from taskplane.core.state.task import TaskState
from taskplane.projects.add_tasks import add_tasks, read_tasks
from taskplane.projects.crossrepo.plan.child_links import refusal
from taskplane.projects.crossrepo.plan.planner import ChildPlan, CrossRepoPlanner
from taskplane.projects.crossrepo.spec.contract_folder import write_contracts
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import Pending, ProjectRun
from taskplane.util.text import listed


def keep_up(run: ProjectRun) -> None:
    """It returns only if nothing is owed."""
    project = run.project
    if project.has_stale_files:
        amended = {each.contract.name: each.contract for each in project.amendments}
        write_contracts(run.folder, amended.values())
        raise Pending(ContractsWritten(key=f"contracts/{len(project.amendments)}"))
    for last in run.batch.crossrepo.outdated().values():
        raise Pending(_follow_up(run, last))
    statuses = run.batch.statuses()
    unplanned = [state for state in run.batch.crossrepo.unplanned() if statuses[state.id] == "pending"]
    if unplanned:
        raise Pending(_replanned(run, unplanned))


def _replanned(run: ProjectRun, states: list[TaskState]) -> ChildrenReplanned:
    key = f"replan/{sum(isinstance(each, ChildrenReplanned) for each in run.visit.steps.values()) + 1}"
    made = run.together([partial(_plan_again, run, key, state) for state in states])
    plans = {state.id: plan for state, plan in zip(states, made, strict=True)}
    duties = {
        id: ChildLink(
            child=plan.child.name, contract_tests=plan.contract_tests, refusal=refusal(plan.objections)
        )
        for id, plan in plans.items()
    }
    return ChildrenReplanned(key=key, duties=duties, plans={id: plan.text for id, plan in plans.items()})


def _plan_again(run: ProjectRun, step: str, state: TaskState) -> ChildPlan:
    assert state.child_link
    planner = CrossRepoPlanner(
        run, {"The spec": run.project.spec, "What came of the last planning": state.child_link.refusal}
    )
    planner.wishes += (message.text for message in state.messages)
    return planner.plan(f"{step}/{state.id}", run.batch.crossrepo.spec.child(state.child_link.child))


def _follow_up(run: ProjectRun, last: TaskState) -> TasksAdded:
    assert last.child_link
    child, step = run.batch.crossrepo.spec.child(last.child_link.child), f"follow-up/{last.id}"
    tested = last.acceptance.contracts if last.acceptance else {}
    names = [
        each.name
        for each in run.batch.crossrepo.spec.contracts_of(child.name)
        if each.version != tested.get(each.name)
    ]
    changes = [
        each
        for each in run.project.amendments
        if each.contract.name in names and each.contract.version > tested.get(each.contract.name, 0)
    ]
    title = f"Bring {child.name} in line with {listed(names)}"
    draft = DraftTask(
        key=child.name,
        title=title,
        mission=render_document("follow-up", child=child, earlier=last.task, changes=changes),
        size="S",
        steps=(DraftStep(name=title, items=("The code and the contract tests keep to the new fixtures",)),),
        acceptance=child.criteria,
        repo=child.repo,
    )
    (task,) = read_tasks(run, [each.folder for each in write_folders(run, step, [draft])])
    tasks_of = run.batch.crossrepo.children()
    before = (tasks_of[name][-1].task.id for name in (child.name, *child.depends_on) if name in tasks_of)
    task = task.model_copy(update={"dependencies": tuple(before), "reads": last.task.reads})
    duty = ChildLink(child=child.name, contract_tests=last.child_link.contract_tests)
    return add_tasks(run, f"{step}/tasks", "follow-up", [task], {task.id: duty})
