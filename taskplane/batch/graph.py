"""The graph of dependencies, and its waves."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from taskplane.packets.task import Task, natural_key

if TYPE_CHECKING:
    import networkx as nx


def dependency_graph(tasks: Iterable[Task]) -> "nx.DiGraph[str]":
    """Edges run from a task to those that need it."""
    import networkx as nx  # That takes longer than to plan most backlogs.

    needs = _needs(tasks)
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(needs)
    graph.add_edges_from((first, then) for then in needs for first in needs[then])
    return graph


def plan_waves(tasks: Iterable[Task]) -> tuple[tuple[str, ...], ...]:
    sorter, waves = TopologicalSorter(_needs(tasks)), []
    sorter.prepare()
    while wave := sorter.get_ready():
        waves.append(tuple(sorted(wave, key=natural_key)))
        sorter.done(*wave)
    return tuple(waves)


def _needs(tasks: Iterable[Task]) -> dict[str, list[str]]:
    """A dependency outside `tasks` is already done."""
    stated = {task.id: task.dependencies for task in tasks}
    return {then: [first for first in stated[then] if first in stated] for then in stated}
