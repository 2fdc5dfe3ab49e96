"""The order of tasks: waves from their dependencies, and priorities from the chains behind them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import networkx as nx

from taskplane.packets.task import Size, Task, natural_key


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


def chain_weights(
    tasks: Sequence[Task], files: Mapping[str, frozenset[str]], weights: Mapping[Size, float]
) -> dict[str, float]:
    """The weight of the longest chain that starts at each task. `tasks` are in (wave, ID) order."""
    graph = dependency_graph(tasks)
    sharing: dict[str, list[str]] = {}
    for task in tasks:
        for file in files[task.id]:
            sharing.setdefault(file, []).append(task.id)
    for queue in sharing.values():
        graph.add_edges_from(pairwise(queue))
    chain: dict[str, float] = {}
    for task in reversed(tasks):
        chain[task.id] = weights[task.size] + max((chain[then] for then in graph[task.id]), default=0)
    return chain
