"""The work that children need in any phase, after a contract has changed or a plan is retried."""

from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.events import ChildrenReplanned, ContractsWritten, TasksAdded
from taskplane.core.projects.plan_answers import DraftStep, DraftTask
from taskplane.core.state.task import TaskState
from taskplane.projects.add_tasks import add_tasks, read_tasks
from taskplane.projects.crossrepo.plan.child_links import child_link
from taskplane.projects.crossrepo.plan.planner import ChildPlan, CrossRepoPlanner
from taskplane.projects.crossrepo.spec.contract_folder import write_contracts
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import Pending, ProjectRun
from taskplane.util.text import listed


def run_follow_ups(run: ProjectRun) -> None:
    """Raise `Pending` for the next follow-up that is due, and return only if there is none."""
    project = run.project
    if project.has_stale_files:
        amended = {change.contract.name: change.contract for change in project.amendments}
        write_contracts(run.folder, amended.values())
        raise Pending(ContractsWritten(key=f"contracts/{len(project.amendments)}"))
    if outdated := list(run.batch.crossrepo.outdated().values()):
        raise Pending(_follow_up(run, outdated[0]))
    statuses = run.batch.statuses()
    unplanned = [state for state in run.batch.crossrepo.unplanned() if statuses[state.id] == "pending"]
    if unplanned:
        raise Pending(_replan(run, unplanned))


def _replan(run: ProjectRun, states: list[TaskState]) -> ChildrenReplanned:
    key = f"replan/{sum(isinstance(step, ChildrenReplanned) for step in run.visit.steps.values()) + 1}"
    made = run.concurrently([partial(_plan_again, run, key, state) for state in states])
    plans = {state.id: plan for state, plan in zip(states, made, strict=True)}
    links = {
        id: child_link(plan.child.name, plan.contract_tests, plan.objections) for id, plan in plans.items()
    }
    return ChildrenReplanned(key=key, duties=links, plans={id: plan.text for id, plan in plans.items()})


def _plan_again(run: ProjectRun, step: str, state: TaskState) -> ChildPlan:
    assert state.child_link
    brief = {"The spec": run.project.spec, "What came of the last planning": state.child_link.refusal}
    planner = CrossRepoPlanner(run, brief)
    planner.change_requests += (message.text for message in state.messages)
    return planner.plan(f"{step}/{state.id}", run.batch.crossrepo.spec.child(state.child_link.child))


def _follow_up(run: ProjectRun, last: TaskState) -> TasksAdded:
    assert last.child_link
    child, step = run.batch.crossrepo.spec.child(last.child_link.child), f"follow-up/{last.id}"
    tested = last.acceptance.contracts if last.acceptance else {}
    contracts = run.batch.crossrepo.spec.contracts_of(child.name)
    names = [contract.name for contract in contracts if contract.version != tested.get(contract.name)]
    relevant = (change for change in run.project.amendments if change.contract.name in names)
    changes = [change for change in relevant if change.contract.version > tested.get(change.contract.name, 0)]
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
    (task,) = read_tasks(run, [task.folder for task in write_folders(run, step, [draft])])
    tasks_of = run.batch.crossrepo.children()
    before = (tasks_of[name][-1].task.id for name in (child.name, *child.depends_on) if name in tasks_of)
    task = task.model_copy(update={"dependencies": tuple(before), "reads": last.task.reads})
    link = ChildLink(child=child.name, contract_tests=last.child_link.contract_tests)
    return add_tasks(run, f"{step}/tasks", "follow-up", [task], {task.id: link})
