"""The order of tasks, which follows from their dependencies and from the files that they share."""

from collections.abc import Collection, Mapping, Sequence

from taskplane.core.scheduling.file_scopes import source_files
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Task


class Precedence:
    def __init__(self, tasks: Sequence[Task], config: Config, conflict_prone: Collection[str] = ()) -> None:
        """`tasks` are in (wave, ID) order."""
        self.tasks, strategy = tasks, config.orchestrator.assignment.strategy
        by_scope = strategy in ("affinity-first", "exclusive")
        self.files = {task.id: source_files(task) if by_scope else frozenset() for task in tasks}
        # At these files, tasks wait for each other even if a lane is idle.
        self.exclusive = {
            file
            for own in self.files.values()
            for file in own
            if strategy == "exclusive" or file in conflict_prone
        }
        self.editors: dict[str, list[str]] = {}  # The tasks that name each file, in order.
        self.followers: dict[str, list[str]] = {task.id: [] for task in tasks}
        for task in tasks:
            before = {id for id in task.dependencies if id in self.followers}
            for file in sorted(self.files[task.id]):
                editors = self.editors.setdefault(file, [])
                before.update(editors[-1:] if file in self.exclusive else ())
                editors.append(task.id)
            for id in before:
                self.followers[id].append(task.id)

    def _chains(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Return the weight of the heaviest chain that starts at each task."""
        chain: dict[str, float] = {}
        for id in reversed(self.followers):
            chain[id] = weights[id] + max((chain[follower] for follower in self.followers[id]), default=0)
        return chain

    def places(self, weights: Mapping[str, float]) -> dict[str, int]:
        """Rank the tasks for a free lane: by their heaviest chain of dependents, then by shared files."""
        with_turns, own = self._chains(weights), dict.fromkeys(self.followers, 0.0)
        for task in reversed(self.tasks):
            own[task.id] += weights[task.id]
            for id in filter(own.__contains__, task.dependencies):
                own[id] = max(own[id], own[task.id])
        order = sorted(own, key=lambda id: (-own[id], -with_turns[id]))
        return {id: place for place, id in enumerate(order)}

    def critical_path(self, weights: Mapping[str, float]) -> list[str]:
        chain, path, choices = self._chains(weights), list[str](), list(self.followers)
        while choices:
            path.append(max(choices, key=chain.__getitem__))
            choices = self.followers[path[-1]]
        return path
