"""Looking at what a batch would do, without running anything."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Annotated

import networkx as nx
import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json, warn
from taskplane.cli.delegation import delegation_lines, delegations
from taskplane.cli.estimate import estimate, estimate_lines
from taskplane.cli.run import NOTHING_PENDING, TARGETS_HELP, AgentName, Lanes, ScheduleName
from taskplane.cli.starting import check_way_is_free
from taskplane.cli.tasks import placed_title, task_json
from taskplane.core.events import Overrides
from taskplane.core.scheduling.graph import dependency_graph, plan_waves
from taskplane.engine.batch_selection import BatchSelection, find_outset, origins_with
from taskplane.engine.launch import caveats, check_checks, check_machine
from taskplane.engine.preflight import check_agents
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import counted, listed

Targets = Annotated[list[str] | None, typer.Argument(help=f"{TARGETS_HELP} Default: all.")]
_DEEPEST_INDENT = 20


def orch_plan(
    targets: Targets = None,
    lanes: Lanes = None,
    agent: AgentName = None,
    schedule: ScheduleName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Show the pending tasks in waves, who would work on them, and how long and how much they may take.

    It changes nothing, and ends by saying whether `orch` would start them.
    """

    outset, config, warnings = _select(workspace := current_workspace(), targets)
    tasks = outset.tasks
    flags = Overrides(lanes=lanes, agent=agent, schedule=schedule)
    options = (word for name, value in flags if value for word in (f"--{name}", str(value)))
    again = shlex.join(["orch", *(targets or ["all"]), *options])
    if outset.needed:  # Whatever would keep `orch` from building on them is said now.
        origins_with(workspace, config, None, outset.needed, again, sign=False)
    waves, by_id = plan_waves(tasks), {task.id: task for task in tasks}
    planned = [[by_id[id] for id in wave] for wave in waves]
    expected = estimate(workspace, config, planned, flags)
    chosen = delegations(workspace, config, tasks, agent)
    if as_json:
        staffed = [{**task_json(task), "delegation": chosen[task.id].model_dump()} for task in tasks]
        plan = {"tasks": staffed, "waves": waves, **expected.model_dump()}
        say_json({**plan, **_waiting_json(outset), "warnings": list(map(str, warnings))})
        return
    warn(warnings)
    if not tasks:
        say("\n".join([*outset.lines, NOTHING_PENDING]))
        return
    listing = _wave_lines(planned, set(expected.critical_path))
    say("\n".join([*outset.lines, *listing, *delegation_lines(chosen), *estimate_lines(expected)]))
    say(_way_to_start(workspace, config, tasks, flags, again))


def _wave_lines(waves: "Sequence[Sequence[Task]]", critical: set[str]) -> Iterator[str]:
    ids = {task.id for wave in waves for task in wave}
    width = max(map(len, ids))
    for number, wave in enumerate(waves, 1):
        yield f"Wave {number}"
        for task in wave:
            mark = "*" if task.id in critical else " "
            waits = listed([id for id in task.dependencies if id in ids])
            row = f"{mark} {task.id:{width}}  {task.size}  {placed_title(task)}"
            yield row + (waits and f"  (after {waits})")
    yield f"{counted(len(ids), 'pending task')} in {counted(len(waves), 'wave')}."


def _way_to_start(
    workspace: "Workspace", config: "Config", tasks: "Sequence[Task]", flags: "Overrides", command: str
) -> str:

    try:
        check_machine(workspace)
        check_way_is_free(workspace, None)
        check_agents(workspace, config, tasks, flags)
        check_checks(config, tasks)
    except UserError as error:
        return f"`taskplane {command}` would not start: {error}\nNext: {error.hint or 'correct that'}"
    return f"Next: `taskplane {command}` starts the batch"


def orch_deps(
    targets: Targets = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Only what this task needs, and what needs it.")
    ] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Show the dependencies of the pending tasks: under each task, those that wait for it."""

    outset, _, warnings = _select(current_workspace(), targets)
    tasks = outset.tasks
    if task:
        whole = dependency_graph(tasks)
        centre = next((id for id in whole if id.upper() == task.upper()), None)
        if centre is None:
            raise UserError(f"{task} is not among these pending tasks", hint="see `taskplane tasks`")
        related = {centre} | nx.ancestors(whole, centre) | nx.descendants(whole, centre)
        tasks = [each for each in tasks if each.id in related]
    graph, titles = dependency_graph(tasks), {each.id: placed_title(each) for each in tasks}
    if as_json:
        edges = [{"from": first, "to": then} for first, then in graph.edges]
        found = {"tasks": list(map(task_json, tasks)), "edges": edges, **_waiting_json(outset)}
        say_json({**found, "warnings": list(map(str, warnings))})
    else:
        warn(warnings)
        for line in outset.lines:
            say_aside(line)  # Apart from a flowchart.
        say("\n".join((_flowchart if mermaid else _tree)(graph, titles)) or NOTHING_PENDING)


def _select(
    workspace: "Workspace", targets: Sequence[str] | None
) -> tuple["BatchSelection", "Config", list[Problem]]:

    settings = load_settings(workspace)
    outset = find_outset(workspace, settings.config, targets or ["all"])
    warnings = [*settings.warnings, *outset.warnings, *caveats(settings.config, outset.tasks)]
    return outset, settings.config, warnings


def _waiting_json(outset: "BatchSelection") -> dict[str, object]:
    return {
        "waiting": [each.json(ids) for each, ids in outset.left_out.items()],
        "buildsOn": [each.branch for each in outset.needed if not each.merged],
    }


def _tree(graph: "nx.DiGraph[str]", titles: dict[str, str]) -> Iterator[str]:
    shown = set()
    stack = [(id, "", "") for id in reversed(titles) if not graph.pred[id]]
    while stack:
        id, indent, branch = stack.pop()
        yield f"{indent}{branch}{id}  {'(see above)' if id in shown else titles[id]}"
        if id not in shown:
            shown.add(id)
            below = (indent + {"": "", "├─ ": "│  ", "└─ ": "   "}[branch])[-3 * _DEEPEST_INDENT :]
            stack += [
                (then, below, "├─ " if n else "└─ ") for n, then in enumerate(reversed(list(graph[id])))
            ]


def _flowchart(graph: "nx.DiGraph[str]", titles: dict[str, str]) -> Iterator[str]:
    nodes = {id: f"t{number}" for number, id in enumerate(titles, 1)}
    yield "flowchart TD"
    for id, title in titles.items():
        label = "".join(f"#{ord(char)};" if char in '"#&<>`' else char for char in title)
        yield f'    {nodes[id]}["{id}: {label}"]'
    yield from (f"    {nodes[first]} --> {nodes[then]}" for first, then in graph.edges)
