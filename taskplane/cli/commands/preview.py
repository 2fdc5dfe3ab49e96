"""Looking at what a batch would do, without running anything."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import networkx as nx
from typer import Option

from taskplane.cli.commands.preview_details import delegation_lines, delegations, estimate, estimate_lines
from taskplane.cli.commands.tasks import title_with_repos
from taskplane.cli.context import current_workspace, operator, say, say_aside, say_json, warn
from taskplane.cli.options import NOTHING_PENDING, AgentName, AsJson, Lanes, ScheduleName, Targets, flag
from taskplane.core.events import Overrides
from taskplane.core.scheduling.graph import dependency_graph, plan_waves
from taskplane.operations.backlog import task_json
from taskplane.operations.batch_selection import BatchSelection
from taskplane.operations.start import check_could_start, preview_batch, select_pending
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import counted, listed

_MAX_INDENT_LEVELS = 20


def orch_plan(
    targets: Targets = None,
    lanes: Lanes = None,
    agent: AgentName = None,
    schedule: ScheduleName = None,
    as_json: AsJson = False,
) -> None:
    """Preview a batch: its order, agents, time and cost.

    It changes nothing, and ends by saying whether `orch` would start them.
    """
    workspace, overrides = current_workspace(), Overrides(lanes=lanes, agent=agent, schedule=schedule)
    preview = preview_batch(workspace, operator(), targets or ["all"], overrides)
    config, selection, tasks = preview.config, preview.selection, preview.selection.tasks
    waves, by_id = plan_waves(tasks), {task.id: task for task in tasks}
    planned = [[by_id[id] for id in wave] for wave in waves]
    expected = estimate(workspace, config, planned, overrides)
    chosen = delegations(workspace, config, tasks, agent)
    if as_json:
        with_agents = [{**task_json(task), "delegation": chosen[task.id].model_dump()} for task in tasks]
        plan = {"tasks": with_agents, "waves": waves, **expected.model_dump()}
        say_json({**plan, **_waiting_json(selection), "warnings": list(map(str, preview.warnings))})
        return
    warn(preview.warnings)
    if not tasks:
        say("\n".join([*selection.lines, NOTHING_PENDING]))
        return
    listing = _wave_lines(planned, set(expected.critical_path))
    say("\n".join([*selection.lines, *listing, *delegation_lines(chosen, config), *estimate_lines(expected)]))
    try:
        check_could_start(workspace, preview, overrides)
        say(f"Next: `taskplane {preview.command}` starts the batch")
    except UserError as error:
        say(f"`taskplane {preview.command}` would not start: {error}\nNext: {error.hint or 'correct that'}")


def _wave_lines(waves: Sequence[Sequence[Task]], critical: set[str]) -> Iterator[str]:
    ids = {task.id for wave in waves for task in wave}
    width = max(map(len, ids))
    for number, wave in enumerate(waves, 1):
        yield f"Wave {number}"
        for task in wave:
            mark = "*" if task.id in critical else " "
            waits = listed([id for id in task.dependencies if id in ids])
            after = f"  (after {waits})" if waits else ""
            yield f"{mark} {task.id:{width}}  {task.size}  {title_with_repos(task)}{after}"
    yield f"{counted(len(ids), 'pending task')} in {counted(len(waves), 'wave')}."


def orch_deps(
    targets: Targets = None,
    task: Annotated[
        str | None, Option(metavar="ID", help="Only what this task needs, and what needs it.")
    ] = None,
    mermaid: Annotated[bool, flag("--mermaid", "Print a Mermaid flowchart.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the dependency tree of the pending tasks."""
    preview = select_pending(current_workspace(), operator(), targets or ["all"], Overrides())
    selection, tasks = preview.selection, preview.selection.tasks
    if task:
        full_graph = dependency_graph(tasks)
        wanted = next((id for id in full_graph if id.upper() == task.upper()), None)
        if wanted is None:
            raise UserError(f"{task} is not among these pending tasks", hint="see `taskplane tasks`")
        related = {wanted} | nx.ancestors(full_graph, wanted) | nx.descendants(full_graph, wanted)
        tasks = [other for other in tasks if other.id in related]
    graph, titles = dependency_graph(tasks), {other.id: title_with_repos(other) for other in tasks}
    if as_json:
        edges = [{"from": dependency, "to": dependent} for dependency, dependent in graph.edges]
        found = {"tasks": list(map(task_json, tasks)), "edges": edges, **_waiting_json(selection)}
        say_json({**found, "warnings": list(map(str, preview.warnings))})
    else:
        warn(preview.warnings)
        for line in selection.lines:
            say_aside(line)  # On stderr, so that a flowchart can be piped.
        say("\n".join((_flowchart_lines if mermaid else _tree_lines)(graph, titles)) or NOTHING_PENDING)


def _waiting_json(selection: BatchSelection) -> dict[str, object]:
    return {
        "waiting": [work.json(ids) for work, ids in selection.left_out.items()],
        "buildsOn": [work.branch for work in selection.needed if not work.merged],
    }


def _tree_lines(graph: "nx.DiGraph[str]", titles: dict[str, str]) -> Iterator[str]:
    shown = set()
    stack = [(id, "", "") for id in reversed(titles) if not graph.pred[id]]
    while stack:
        id, indent, branch = stack.pop()
        yield f"{indent}{branch}{id}  {'(see above)' if id in shown else titles[id]}"
        if id not in shown:
            shown.add(id)
            below = (indent + {"": "", "├─ ": "│  ", "└─ ": "   "}[branch])[-3 * _MAX_INDENT_LEVELS :]
            last_first = reversed(list(graph[id]))
            stack += [(child, below, "├─ " if n else "└─ ") for n, child in enumerate(last_first)]


def _flowchart_lines(graph: "nx.DiGraph[str]", titles: dict[str, str]) -> Iterator[str]:
    nodes = {id: f"t{number}" for number, id in enumerate(titles, 1)}
    yield "flowchart TD"
    for id, title in titles.items():
        label = "".join(f"#{ord(char)};" if char in '"#&<>`' else char for char in title)
        yield f'    {nodes[id]}["{id}: {label}"]'
    yield from (f"    {nodes[dependency]} --> {nodes[dependent]}" for dependency, dependent in graph.edges)
