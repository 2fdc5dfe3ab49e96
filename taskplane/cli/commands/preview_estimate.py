"""What `orch-plan` expects of a batch, beyond its waves."""

from collections.abc import Iterator, Sequence

from taskplane.cli.context import warn
from taskplane.core.events import Overrides
from taskplane.core.scheduling.forecast import ENOUGH, Pace, Sample, forecast
from taskplane.journal.store import Journal
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.text import counted, dollars, duration, wrapped
from taskplane.views.estimate import past_samples

_MOST_FILES = 20


class SharedFile(Model):
    path: str
    task_ids: list[str]  # In the order of their turns.


class Estimate(Model):
    critical_path: list[str]
    shared_files: list[SharedFile]
    lanes: int
    estimated_seconds: int
    estimated_cost_usd: float | None
    learned_from: int
    budget_usd: float | None


def estimate(
    workspace: Workspace, config: Config, waves: Sequence[Sequence[Task]], flags: Overrides
) -> Estimate:
    settings, pace = config.orchestrator.orchestrator, Pace(_history(workspace), config)
    lanes, by_waves = flags.lanes or settings.max_lanes, (flags.schedule or settings.schedule) == "waves"
    found = forecast(waves, config, pace, lanes, by_waves=by_waves)
    shared = {path: ids for path, ids in found.turns.items() if len(ids) > 1}
    return Estimate(
        critical_path=found.critical_path,
        shared_files=[SharedFile(path=path, task_ids=ids) for path, ids in shared.items()],
        lanes=lanes,
        estimated_seconds=round(found.seconds),
        estimated_cost_usd=found.cost_usd and round(found.cost_usd, 4),
        learned_from=pace.learned_from,
        budget_usd=config.orchestrator.budget.batch_usd,
    )


def _history(workspace: Workspace) -> list[Sample]:
    try:
        with Journal.open(workspace.journal) as journal:
            return past_samples(journal)
    except UserError as error:
        warn([Problem(f"the estimate has no history to go by: {error}")])
        return []


def estimate_lines(found: Estimate) -> Iterator[str]:
    yield ""
    yield from wrapped(f"Critical path (*): {' → '.join(found.critical_path)}")
    if files := sorted(found.shared_files, key=lambda each: -len(each.task_ids)):
        yield "These tasks take turns, as they name the same file:"
        for each in files[:_MOST_FILES]:
            yield from wrapped(f"{each.path}: {', '.join(each.task_ids)}", "  ")
        if more := len(files[_MOST_FILES:]):
            yield f"  and {more} more files; --json has them all"
    cost = "cost unknown" if found.estimated_cost_usd is None else dollars(found.estimated_cost_usd)
    yield f"Estimate: {duration(found.estimated_seconds)} on {counted(found.lanes, 'lane')}, {cost}."
    if found.learned_from >= ENOUGH:
        yield f"That is learned from {counted(found.learned_from, 'task')} that landed here."
    elif found.learned_from:
        yield f"That is a guess from only {counted(found.learned_from, 'task')} that landed here."
    else:
        yield "That is a guess from the tasks' sizes, as none has landed here yet."
    if found.budget_usd and (found.estimated_cost_usd or 0) > found.budget_usd:
        yield f"The budget of {dollars(found.budget_usd)} may not last."
