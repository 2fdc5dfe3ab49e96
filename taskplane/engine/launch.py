"""From a choice of tasks to the event that starts their batch. Nothing here creates a branch or a file."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from taskplane.batch.events import BatchStarted, Overrides, Placement
from taskplane.batch.names import Names
from taskplane.clock import now
from taskplane.engine.preflight import check_agents, check_git, check_repository, check_tmux
from taskplane.errors import Problem, UserError, describe
from taskplane.git.repository import Repository
from taskplane.journal.store import Journal
from taskplane.merging.branches import finished_on
from taskplane.merging.staging import locate, stage_tasks
from taskplane.packets.task import DONE_FILE, Task
from taskplane.settings.config import Config
from taskplane.settings.loading import Settings, operator_name
from taskplane.settings.workspace import Workspace
from taskplane.text import listed


def check_machine(workspace: Workspace) -> None:
    check_git()
    check_tmux()
    for repo in workspace.repositories():
        check_repository(workspace, repo)


def caveats(config: Config, tasks: Sequence[Task]) -> list[Problem]:
    """What the batch will not do, although its operator may expect it."""
    found = []
    if tasks and not config.verify_commands:
        found.append(
            Problem("nothing checks the merges, so the batch is unverified; set orchestrator.merge.verify")
        )
    return found


def done_in(workspace: Workspace, base: str, tasks: Iterable[Task]) -> list[str]:
    """The tasks that are finished in `base`, whatever the checkout says."""
    repository, placement = locate(workspace)
    files = repository.blobs(repository.commit(base))
    return [task.id for task in tasks if f"{placement.folder_of(task)}/{DONE_FILE}" in files]


def check_base(workspace: Workspace, base: str, backlog: Sequence[Task], tasks: Sequence[Task]) -> None:
    """A dependency that was finished on the operator's branch must be finished in `base` too."""
    needed = {id for task in tasks for id in task.dependencies} - {task.id for task in tasks}
    others = [task for task in backlog if task.id in needed]
    if absent := sorted(set(done_in(workspace, "HEAD", others)) - set(done_in(workspace, base, others))):
        raise UserError(
            f"{base} lacks the work of {listed(absent)}, which these tasks need", hint="choose a later --base"
        )


def signer_warnings(workspace: Workspace, config: Config) -> list[Problem]:
    """Better heard now than in the morning."""
    try:
        if config.may_sign and (repository := locate(workspace)[0]).signs_commits:
            repository.check_signer()
    except UserError as error:
        return [Problem(f"no task can land like this: {describe(error)}")]
    return []


def new_batch(
    workspace: Workspace,
    journal: Journal,
    settings: Settings,
    tasks: Sequence[Task],
    overrides: Overrides,
    base: str | None,
) -> BatchStarted:
    from taskplane.batch.graph import plan_waves  # Only a new batch pays for importing networkx.

    config = settings.config
    check_agents(workspace, config, tasks, overrides.agent)
    if config.is_strict and not config.verify_commands:
        raise UserError(
            "verification.mode is strict, and no check is set, so nothing could land",
            hint="run `taskplane config verify 'YOUR TEST COMMAND'`",
        )
    repository, _ = locate(workspace)
    origin, placement = stage_tasks(workspace, tasks, base, sign=config.may_sign)
    _refuse_to_redo(tasks, placement, repository, origin.base_commit)
    operator = operator_name(config)
    return BatchStarted(
        time=now(),
        batch_id=_unused_id(operator, journal, repository),
        operator=operator,
        config=config,
        has_config_file=settings.has_file,
        config_warnings=tuple(warning.message for warning in settings.warnings),
        overrides=overrides,
        origins={placement.repo: origin},
        placement=placement,
        tasks=tuple(tasks),
        waves=plan_waves(tasks),
    )


def _refuse_to_redo(tasks: Sequence[Task], placement: Placement, repository: Repository, base: str) -> None:
    for branch in repository.branches("orch/"):
        finished = finished_on(repository, branch, base)
        if landed := [task.id for task in tasks if placement.folder_of(task) in finished]:
            raise UserError(
                f"{listed(landed)} already landed on {branch}, which is not integrated",
                hint=f"run `taskplane orch-integrate {branch}`, build on it with `--base {branch}`, "
                f"or discard it with `git branch -D {branch}`",
            )


def _unused_id(operator: str, journal: Journal, repository: Repository) -> str:
    moment, used = datetime.now(), journal.batch_ids()
    while (id := f"{moment:%Y%m%dT%H%M%S}") in used or repository.branch_tip(Names(operator, id).orch_branch):
        moment += timedelta(seconds=1)
    return id
