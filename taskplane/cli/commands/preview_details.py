"""What `orch-plan` expects of a batch: who will work on each task, and the time and the cost."""

from collections.abc import Iterator, Mapping, Sequence

from taskplane.agents.roles import WORKER
from taskplane.agents.selection import AgentSelector, assignment_key
from taskplane.cli.context import warn
from taskplane.core.events import Overrides
from taskplane.core.scheduling.classification import CategorySource, classify
from taskplane.core.scheduling.forecast import MIN_SAMPLES, Pace, Sample, forecast
from taskplane.core.state.overlaps import OverlapHistory
from taskplane.journal.store import Journal
from taskplane.settings.models.agents import ModelTier
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.categories import CategoryName
from taskplane.tasks.task import Task
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import counted, dollars, duration, listed, wrapped
from taskplane.views.estimate import past_samples

_MAX_LISTED = 20


class Delegation(Model):
    """Who will work on a task, and why."""

    category: CategoryName | None = None
    source: CategorySource | None = None
    keywords: tuple[str, ...] = ()
    tier: ModelTier | None = None
    role: str | None = None
    agent: str | None = None
    model: str | None = None
    thinking: str | None = None
    thinking_tokens: int | None = None
    temperature: float | None = None
    problem: str | None = None  # Why there is no agent. A plan is worth seeing without one.

    def describe(self, *, has_tiers: bool) -> str:
        """Name the worker, and only those reasons that have an effect."""
        worker = f"{self.agent} ({self.model})" if self.model else self.agent or f"no agent: {self.problem}"
        parts = [f"{worker} as {self.role}" if self.role else worker]
        if self.thinking:
            parts.append(f"thinking {self.thinking}")
        if self.tier and has_tiers:
            parts.append(f"{self.tier} tier")
        if self.source == "stated":
            parts.append(f"category {self.category}")
        elif self.source == "detected":
            parts.append(f"category {self.category} (from: {listed(self.keywords, 3)})")
        return ", ".join(parts)


def delegations(
    workspace: Workspace, config: Config, tasks: Sequence[Task], agent_flag: str | None
) -> dict[str, Delegation]:
    """Return each task's delegation by task ID. Tasks that select their agent alike are looked up once."""
    keys = {task.id: (assignment_key(task, config), task.detected) for task in tasks}
    samples = {keys[task.id]: task for task in tasks}
    by_key = {key: _delegation(workspace, config, task, agent_flag) for key, task in samples.items()}
    return {id: by_key[key] for id, key in keys.items()}


def _delegation(workspace: Workspace, config: Config, task: Task, agent_flag: str | None) -> Delegation:
    kind = classify(task, config)
    why = kind.model_dump(exclude={"capped"}) if kind else {}
    keywords = task.detected.keywords if kind and task.detected else ()
    try:
        assignment = AgentSelector(workspace, config, agent_flag, task).assign(WORKER)
    except UserError as error:
        return Delegation(**why, keywords=keywords, problem=str(error))
    return Delegation(
        **why,
        keywords=keywords,
        role=assignment.acts_as,
        agent=assignment.agent.name,
        model=assignment.agent.model or None,
        thinking=assignment.agent.thinking or None,
        thinking_tokens=assignment.agent.thinking_tokens,
        temperature=assignment.agent.temperature,
    )


def delegation_lines(chosen: Mapping[str, Delegation], config: Config) -> Iterator[str]:
    has_tiers = config.categories.tiers != Config().categories.tiers
    ids_by_description: dict[str, list[str]] = {}
    for id, delegation in chosen.items():
        ids_by_description.setdefault(delegation.describe(has_tiers=has_tiers), []).append(id)
    yield from ("", "Workers:")
    for description, ids in ids_by_description.items():
        yield from wrapped(f"{listed(ids, _MAX_LISTED)}: {description}", "  ")


class SharedFile(Model):
    """A file that several tasks name."""

    path: str
    task_ids: list[str]
    is_exclusive: bool  # They never run at the same time.


class Estimate(Model):
    critical_path: list[str]
    shared_files: list[SharedFile]
    lanes: int
    estimated_seconds: int
    estimated_cost_usd: float | None
    learned_from: int
    budget_usd: float | None


def estimate(
    workspace: Workspace, config: Config, waves: Sequence[Sequence[Task]], overrides: Overrides
) -> Estimate:
    samples, conflict_prone = _history(workspace)
    settings, pace = config.orchestrator.orchestrator, Pace(samples, config)
    lanes, by_waves = (
        overrides.lanes or settings.max_lanes,
        (overrides.schedule or settings.schedule) == "waves",
    )
    found = forecast(waves, config, pace, lanes, by_waves=by_waves, conflict_prone=conflict_prone)
    return Estimate(
        critical_path=found.critical_path,
        shared_files=[
            SharedFile(path=path, task_ids=ids, is_exclusive=path in found.exclusive_files)
            for path, ids in found.editors.items()
            if len(ids) > 1
        ],
        lanes=lanes,
        estimated_seconds=round(found.seconds),
        estimated_cost_usd=found.cost_usd and round(found.cost_usd, 4),
        learned_from=pace.learned_from,
        budget_usd=config.orchestrator.budget.batch_usd,
    )


def _history(workspace: Workspace) -> tuple[list[Sample], set[str]]:
    """Return the times and costs of earlier tasks, and the files in which tasks nearly always conflict."""
    try:
        with Journal.open(workspace.journal) as journal:
            latest = journal.latest_batch()
            overlaps = OverlapHistory(latest.overlaps.recent(now()) if latest else {})
            return past_samples(journal), overlaps.conflict_prone
    except UserError as error:
        warn([f"the estimate cannot use earlier batches: {error}"])
        return [], set()


def estimate_lines(expected: Estimate) -> Iterator[str]:
    yield ""
    yield from wrapped(f"Critical path (*): {' → '.join(expected.critical_path)}")
    if files := sorted(expected.shared_files, key=lambda file: -len(file.task_ids)):
        yield "These tasks name the same file:"
        for file in files[:_MAX_LISTED]:
            turns = " (they run one at a time)" if file.is_exclusive else ""
            yield from wrapped(f"{file.path}: {', '.join(file.task_ids)}{turns}", "  ")
        if more := len(files[_MAX_LISTED:]):
            yield f"  and {more} more files; --json has them all"
    cost = "cost unknown" if expected.estimated_cost_usd is None else dollars(expected.estimated_cost_usd)
    yield f"Estimate: {duration(expected.estimated_seconds)} on {counted(expected.lanes, 'lane')}, {cost}."
    if expected.learned_from >= MIN_SAMPLES:
        yield f"This is based on {counted(expected.learned_from, 'task')} that landed here."
    elif expected.learned_from:
        yield f"This is a guess from only {counted(expected.learned_from, 'task')} that landed here."
    else:
        yield "This is a guess from the tasks' sizes, as none has landed here yet."
    if expected.budget_usd and (expected.estimated_cost_usd or 0) > expected.budget_usd:
        yield f"The budget of {dollars(expected.budget_usd)} may not last."
