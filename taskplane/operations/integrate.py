"""Delivering an orch branch: into the operator's branch, as one pull request, or as one for each task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from taskplane.base_branch.merged_detection import orch_branches
from taskplane.core.events import BatchIntegrated
from taskplane.delivery.checks import DeliveryVerdict
from taskplane.delivery.integrate.branch_choice import choose_orch_branch
from taskplane.delivery.integrate.integration import Integration, IntegrationMode
from taskplane.delivery.orch_history import LandedIndex
from taskplane.delivery.pull_requests.per_batch import BatchPullRequests
from taskplane.delivery.pull_requests.per_task import TaskPullRequests
from taskplane.delivery.pull_requests.task_outcome import TaskOutcome
from taskplane.engine.batch_lock import batch_lock
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import engine_pid, make_runtime_folder
from taskplane.operations.requests import send
from taskplane.operations.runs import RunReader
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.ids import leading_id
from taskplane.util.errors import UserError
from taskplane.util.roots import labelled, shown_id
from taskplane.util.text import counted, listed
from taskplane.views.project_status import project_result


@dataclass(frozen=True)
class DeliveredBranch:
    """What became of an orch branch that was integrated, or proposed as a pull request."""

    integration: Integration
    message: str
    outcomes: dict[str, dict[str, str]]  # By repository.
    verification: DeliveryVerdict

    def json(self) -> dict[str, object]:
        integration = self.integration
        result = project_result(integration.batch) if integration.batch else None
        return {
            "branch": integration.branch,
            **self.outcomes.get(integration.paths.repo_layout.repo, {}),
            "landed": integration.task_ids(landed=True),
            "missing": integration.task_ids(landed=False),
            "repos": [{"repoId": repo, **facts} for repo, facts in self.outcomes.items() if shown_id(repo)],
            **self.verification.json(),
            "result": result.model_dump() if result else None,
        }


@dataclass(frozen=True)
class ProposedTasks:
    """What became of each task that was to get a pull request of its own."""

    integration: Integration
    outcomes: list[TaskOutcome]
    missing: list[str]  # The tasks that did not land. Empty if the caller chose the tasks.

    def json(self) -> dict[str, object]:
        tasks = [outcome.model_dump() for outcome in self.outcomes]
        return {"branch": self.integration.branch, "tasks": tasks, "missing": self.missing}


def integrate_branch(
    workspace: Workspace,
    caller: Caller,
    branch: str | None,
    mode: IntegrationMode,
    *,
    force: bool = False,
    allow_red_base: bool = False,
    squash: bool | None = None,
) -> DeliveredBranch:
    """Bring an orch branch, by default the latest, into the checkout."""
    refuse_task_ids(branch)
    with _locked_for_delivery(workspace, caller):
        integration = _prepare(
            workspace, caller, branch, allow_red_base, False if mode == "merge" else squash
        )
        size = _task_count_suffix(integration)
        integrated = integration.integrate(mode, force=force)
        moves = integrated.moves
        into = {repo: move.into for repo, move in moves.items()}
        if integration.batch and not integration.batch.integration:
            send(run := RunReader(workspace, integration.batch.id), caller, BatchIntegrated(into=into))
            run.wait_until_idle()  # The engine removes the batch's lanes.
        integration.delete_delivered_branches({repo: move.merge.part.tip for repo, move in moves.items()})
    targets, kept_at = listed(sorted({*into.values()})), integration.backup_ref
    message = f"Integrated {integration.branch} into {targets}{size}."
    if mode == "staged":
        message = f"Staged {integration.branch} on {targets}{size}. Its commits stay at {kept_at}."
    elif any(move.merge.rebase or move.target != move.merge.result for move in moves.values()):
        message += f" The original commits stay at {kept_at}."
    outcomes, verb = {}, "staged" if mode == "staged" else "integrated"
    for repo in integration.repositories:
        if move := moves.get(repo):
            outcomes[repo] = {"outcome": verb, "into": move.into}
            is_old = move.merge.head == move.target
            how = f"{move.into} had it already" if is_old else f"{verb}, on {move.into}"
        else:
            outcomes[repo], how = {"outcome": "unchanged"}, "nothing to integrate"
        if shown_id(repo):
            message += f"\n  {repo}: {how}"
    return DeliveredBranch(integration, message, outcomes, integrated.verification)


def propose_branch(
    workspace: Workspace,
    caller: Caller,
    branch: str | None,
    *,
    allow_red_base: bool = False,
    squash: bool | None = None,
) -> DeliveredBranch:
    """Push an orch branch, and open a pull request for it in each repository."""
    refuse_task_ids(branch)
    with _locked_for_delivery(workspace, caller):
        integration = _prepare(workspace, caller, branch, allow_red_base, squash)
        pull_requests, urls = BatchPullRequests(integration), {}
        try:
            for repo, url in pull_requests.open():
                urls[repo] = url
        except UserError:
            for repo, url in urls.items():
                caller.notify(labelled(repo, url))
            raise
    message = f"{integration.branch} is pushed{_task_count_suffix(integration)}."
    for repo, url in urls.items():
        message += f"\n  {repo}: {url}" if shown_id(repo) else f" Its pull request is {url}"
    outcomes = {repo: {"outcome": "proposed", "url": url} for repo, url in urls.items()}
    return DeliveredBranch(integration, message, outcomes, pull_requests.verification)


def propose_tasks(
    workspace: Workspace,
    caller: Caller,
    targets: Sequence[str],
    report: Callable[[str], None],
    *,
    allow_red_base: bool = False,
    squash: bool | None = None,
) -> ProposedTasks:
    """Open a draft pull request for each task that is named, or else for each that landed.

    One of the `targets` may be an orch branch. `report` gets each task's outcome as soon as it is known.
    """
    names = [name for target in targets for name in target.replace(",", " ").split()]
    branches = [name for name in dict.fromkeys(names) if name.startswith("orch/")]
    if len(branches) > 1:
        raise UserError(f"{listed(branches)} are several branches", hint="name one, or only tasks")
    with _locked_for_delivery(workspace, caller):
        branch, index = next(iter(branches), None), LandedIndex(workspace)
        chosen = [index.find_task(name, branch) for name in names if name != branch]
        sources = dict.fromkeys(task.history.branch for task in chosen) or [branch]
        integrations = [_prepare(workspace, caller, source, allow_red_base, squash) for source in sources]
        for integration in integrations:
            integration.repo_parts()  # This refuses a task that is in only some of its repositories.
        last = integrations[-1]
        if not last.batch:
            raise UserError(f"no batch here made {last.branch}", hint="leave out --per-task")
        pull_requests, outcomes = TaskPullRequests(last, index), []
        for outcome in pull_requests.open(chosen or index.batch_tasks_with_dependencies(last.batch)):
            outcomes.append(outcome)
            report("\n".join(outcome.lines()))
        if chosen:
            return ProposedTasks(last, outcomes, [])
        for remark in index.history_of(last.batch.id).operator_commit_notes():
            caller.notify(remark)
        return ProposedTasks(last, outcomes, last.task_ids(landed=False))


def refuse_task_ids(branch: str | None, task_ids: Sequence[str] = ()) -> None:
    if task_ids or (branch and leading_id(branch) == branch):
        hint = "pass those, or run `taskplane orch-integrate` for all that landed"
        raise UserError("only --pr --per-task takes task IDs", hint=hint)


@contextmanager
def _locked_for_delivery(workspace: Workspace, caller: Caller) -> Iterator[None]:
    if not workspace.runtime.is_dir() and orch_branches(workspace):
        make_runtime_folder(workspace)  # For the lock and the logs, as no batch has run here.
    with batch_lock(workspace, "`taskplane orch-integrate`", caller.notify):
        yield


def _prepare(
    workspace: Workspace, caller: Caller, name: str | None, allow_red_base: bool, squash: bool | None
) -> Integration:
    """Find the branch, and check that its batch has finished and has landed something."""
    branch, batch = choose_orch_branch(workspace, name)
    config = load_settings(workspace).config
    squash = config.orchestrator.merge.squash if squash is None else squash
    integration = Integration(workspace, branch, batch, config, caller.notify, allow_red_base, squash)
    if batch and not batch.idle and not batch.integration:
        command = "orch-wait" if engine_pid(workspace) else "orch-resume"
        hint = f"run `taskplane {command}` or `taskplane orch-abort` first"
        raise UserError(f"batch {batch.id} is not finished", hint=hint)
    if batch and not integration.task_ids(landed=True):
        raise UserError(f"no task landed on {branch}", hint="see `taskplane orch-status`", exit_code=1)
    return integration


def _task_count_suffix(integration: Integration) -> str:
    landed = integration.task_ids(landed=True)
    return f": {counted(len(landed), 'task')}" if landed else ""
