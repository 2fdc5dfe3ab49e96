"""The graph of the tasks' dependencies, and its waves."""

from collections.abc import Iterable

import networkx as nx

from taskplane.tasks.task import Task, natural_key


def dependency_graph(tasks: Iterable[Task]) -> "nx.DiGraph[str]":
    """Edges run from a task to those that need it. A dependency outside `tasks` is already done."""
    dependencies = {task.id: task.dependencies for task in tasks}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(dependencies)
    graph.add_edges_from(
        (needed, id) for id in dependencies for needed in dependencies[id] if needed in dependencies
    )
    return graph


def plan_waves(tasks: Iterable[Task]) -> tuple[tuple[str, ...], ...]:
    """Put each task in the first wave after all of its dependencies."""
    waves = nx.topological_generations(dependency_graph(tasks))
    return tuple(tuple(sorted(wave, key=natural_key)) for wave in waves)
