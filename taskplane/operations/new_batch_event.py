"""Checking a selection of tasks, and building the event that starts its batch. No ref or file changes."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from taskplane.agents.roles import PLANNER
from taskplane.agents.selection import AgentSelector
from taskplane.base_branch.merged_detection import orch_branches
from taskplane.core.check_selection import unchecked_repos
from taskplane.core.events import BatchStarted, Overrides, RepoOrigin
from taskplane.core.models.check_results import failures
from taskplane.core.ref_names import TASK_TRAILER, RefNames
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.state.batch import BatchState
from taskplane.engine.preflight import check_agents, check_repository
from taskplane.engine.sandbox_probe import probe_sandbox, sandbox_notes
from taskplane.git.checkout import Checkout
from taskplane.git.repository import Repository
from taskplane.hosts.required_programs import check_tmux
from taskplane.journal.queries import earlier_rejections
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import stage_tasks
from taskplane.operations.batch_selection import BatchSelection, done_task_ids
from taskplane.operations.budget_notes import budget_notes
from taskplane.settings.files.sources import all_sources
from taskplane.settings.loading import Settings, operator_name
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.new_task import refuse_empty_templates
from taskplane.tasks.task import Task
from taskplane.util.clock import now
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.roots import SOLE_REPOSITORY, in_repo, labelled, qualified, shown_id
from taskplane.util.text import listed
from taskplane.views.status import unknown_task_folders
from taskplane.worktrees.run_paths import RunPaths


def check_machine(workspace: Workspace) -> None:
    """Check tmux and every repository, except those that are not cloned yet."""
    check_tmux()
    members = workspace.definition.members if workspace.definition else {}
    for repo in members or [SOLE_REPOSITORY]:
        if not (members and members[repo].needs_clone):
            check_repository(workspace, repo)


def unverified_warnings(config: Config, tasks: Sequence[Task]) -> list[Problem]:
    """Warn of each repository whose merges no check will verify."""
    warnings = []
    for repo in _unchecked(config, tasks):
        what = "its tasks land" if shown_id(repo) else "the batch is"
        message = f"no check is configured{in_repo(repo)}, so {what} unverified; {how_to_verify(repo)}"
        warnings.append(Problem(message))
    return warnings


def require_checks(config: Config, tasks: Sequence[Task]) -> None:
    config.refuse_blank_checks()
    if config.requires_checks and (repos := _unchecked(config, tasks)):
        problem = f"verification.requireChecks is on, and no check is set{in_repo(repos[0])}"
        raise UserError(f"{problem}, so nothing could land", hint=how_to_verify(repos[0]))


def _unchecked(config: Config, tasks: Sequence[Task]) -> list[str]:
    return unchecked_repos(config, dict.fromkeys(repo for task in tasks for repo in task.repos))


def how_to_verify(repo: str) -> str:
    key = f"workspace.repos.{repo}.verify" if shown_id(repo) else "orchestrator.merge.verify"
    return f"run `taskplane config {key} 'YOUR TEST COMMAND'`"


def check_base(
    workspace: Workspace, base: str, origins: Mapping[str, RepoOrigin], selection: BatchSelection
) -> None:
    """A dependency that was finished on the operator's branch must be finished in `base` too."""
    tasks = selection.tasks
    needed = {id for task in tasks for id in task.dependencies} - {task.id for task in tasks}
    others = [task for task in selection.backlog.tasks if task.id in needed]
    for repo, origin in origins.items():
        if repo == workspace.tasks_repo:
            absent = {*done_task_ids(workspace, "HEAD", others)} - {
                *done_task_ids(workspace, origin.base_commit, others)
            }
        else:
            merges = Repository(workspace.repositories()[repo]).trailers
            absent = needed & {*merges(TASK_TRAILER, f"{origin.base_commit}..HEAD")}
            absent -= {*merges(TASK_TRAILER, f"HEAD..{origin.base_commit}")}
        if absent:
            raise UserError(
                f"{base}{in_repo(repo)} lacks the work of {listed(sorted(absent))}, which these tasks need",
                hint="choose a later --base",
            )


def uncommitted_warnings(workspace: Workspace, config: Config) -> list[Problem]:
    """Warn of uncommitted edits that the batch will not get: all but those to tasks and the config."""
    taken = [workspace.root / ".pi", *(source.path for source in all_sources(workspace))]
    taken += [workspace.root / area.path for area in config.task_runner.task_areas.values()]
    left = [
        qualified(repo, path)
        for repo, root in workspace.repositories().items()
        for path in sorted(Checkout(Repository(root)).edited_paths(untracked=True))
        if not any(map((root / path).is_relative_to, taken))
    ]
    message = f"the batch starts from your last commit, without your changes to {listed(left, most=3)}"
    return [Problem(message)] if left else []


def signer_warnings(workspace: Workspace, config: Config) -> list[Problem]:
    """Warn now if commits cannot be signed, rather than when the first task is to land."""
    found = []
    for repo, root in workspace.repositories().items():
        try:
            if config.may_sign and (repository := Repository(root)).signs_commits:
                repository.check_signer()
        except UserError as error:
            found.append(Problem(labelled(repo, f"no task can land like this: {describe(error)}")))
    return found


def new_batch(
    workspace: Workspace,
    journal: Journal,
    settings: Settings,
    tasks: Sequence[Task],
    overrides: Overrides,
    origins: Mapping[str, RepoOrigin],
    notify: Callable[[str], None],
) -> BatchStarted:
    config = settings.config
    refuse_empty_templates(workspace.root, tasks)
    agents = check_agents(workspace, config, tasks, overrides)
    require_checks(config, tasks)
    if not tasks:  # A planning run.
        agents = [AgentSelector(workspace, config, overrides.agent).assign(PLANNER).agent]
    sandbox = probe_sandbox(workspace, config, agents, notify)
    for note in (*sandbox_notes(sandbox, agents), *budget_notes(config, agents)):
        notify(note)
    tasks_repo = workspace.tasks_repo
    # A project's tasks may have no folder in the area until they are on its branch.
    in_checkout = [task for task in tasks if (workspace.root / task.folder).is_dir()]
    staged, layout = stage_tasks(workspace, in_checkout, origins[tasks_repo], sign=config.may_sign)
    operator = operator_name(config)
    start = BatchStarted(
        time=now(),
        batch_id=_unused_id(operator, journal, workspace),
        operator=operator,
        config=config,
        has_config_file=settings.has_file,
        config_warnings=tuple(warning.message for warning in settings.warnings),
        overrides=overrides,
        origins={**origins, tasks_repo: staged},
        placement=layout,
        tasks=tuple(tasks),
        waves=plan_waves(tasks),
        sandbox=sandbox.backend,
        messages=earlier_rejections(journal, tasks),
        passed_over=tuple(unknown_task_folders(workspace.root, config, {task.folder for task in tasks})),
    )
    previous = journal.latest_batch()
    return _with_results_of(previous, start, workspace) if previous else start


def _with_results_of(previous: BatchState, start: BatchStarted, workspace: Workspace) -> BatchStarted:
    """Reuse what the previous batch has learned, and its baseline if the checks and trees are the same."""
    proven, overlaps = tuple(sorted(previous.proven_checks)), previous.overlaps.recent(start.time)
    start = start.model_copy(update={"proven_checks": proven, "overlaps": overlaps})
    batch, results = BatchState(start), previous.queue.baseline
    is_alike = (batch.checks, batch.check_digests) == (previous.checks, previous.check_digests)
    if not (results and is_alike and batch.bases.keys() == previous.tips.keys()) or failures(results):
        return start
    for repo, repository in RunPaths.of(workspace, batch).repositories.items():
        earlier = repository.resolve(previous.tips[repo])  # Git may have collected it.
        if not earlier or repository.tree_of(earlier) != repository.tree_of(batch.bases[repo]):
            return start
    return start.model_copy(update={"reused_baseline": tuple(results)})


def _unused_id(operator: str, journal: Journal, workspace: Workspace) -> str:
    moment, used, taken = datetime.now(), journal.run_ids(), orch_branches(workspace)
    while (id := f"{moment:%Y%m%dT%H%M%S}") in used or RefNames(operator, id).orch_branch in taken:
        moment += timedelta(seconds=1)
    return id
