"""The graph of dependencies, and its waves."""

from collections.abc import Iterable

import networkx as nx

from taskplane.packets.task import Task, natural_key


def dependency_graph(tasks: Iterable[Task]) -> "nx.DiGraph[str]":
    """Edges run from a task to those that need it. A dependency outside `tasks` is already done."""
    needs = {task.id: task.dependencies for task in tasks}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(needs)
    graph.add_edges_from((first, then) for then in needs for first in needs[then] if first in needs)
    return graph


def plan_waves(tasks: Iterable[Task]) -> tuple[tuple[str, ...], ...]:
    generations = nx.topological_generations(dependency_graph(tasks))
    return tuple(tuple(sorted(wave, key=natural_key)) for wave in generations)
