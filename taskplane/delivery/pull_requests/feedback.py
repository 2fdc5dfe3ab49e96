"""Finding a batch's open pull requests, and the task that each piece of their feedback concerns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from taskplane.core.ref_names import TASK_TRAILER
from taskplane.delivery.github.client import GitHub
from taskplane.delivery.github.feedback import RETRY, Feedback
from taskplane.delivery.github.remotes import find_remotes
from taskplane.delivery.orch_history import OrchHistory
from taskplane.git.command import git
from taskplane.git.repository import Repository

_MAX_MENTIONS = 20  # Of one file in a log.
_CONTEXT_LINES = 3
_BLAMED_LINE = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)


@dataclass(frozen=True)
class OpenPullRequest:
    history: OrchHistory
    repo: str
    url: str
    task_id: str | None  # None if it holds the whole batch.

    def task_for(self, feedback: Feedback) -> str | None:
        """Return the task that wrote the lines, or that the text names most often. None if there is none."""
        authors = self._authors()
        if self.task_id or len({*authors.values()}) == 1:
            return self.task_id or next(iter(authors.values()))
        if feedback.path:
            path, line = feedback.path, feedback.line
            id = (
                self._remover(path, line)
                if feedback.is_old_line
                else self._writer(feedback.commit, path, line)
            )
            return id or authors.get(path)
        ids = (id for id, state in self.history.batch.tasks.items() if state.has_landed)
        votes = Counter(id for id in ids for _ in re.finditer(rf"\b{re.escape(id)}\b", feedback.text))
        for path, author in authors.items():
            mentions = re.findall(
                rf"(?<![\w.-]){re.escape(path)}(?!\w)(?:(?::|\", line |\()(\d+))?", feedback.text
            )
            lines = mentions[-_MAX_MENTIONS:]
            votes.update(self._writer(feedback.commit, path, int(line or 0)) or author for line in lines)
        return next((id for id, _ in votes.most_common(1)), None)

    def _authors(self) -> dict[str, str]:
        """Return the last task that changed each file."""
        changes = (change for change in self.history.changes[self.repo] if not change.is_reverted)
        return {path: change.task_id for change in changes if change.task_id for path in change.paths}

    def _writer(self, commit: str, path: str, line: int | None) -> str | None:
        """Return the task that wrote the line, or else one of the lines that a diff shows around it."""
        if not (line and (known := self._repository.resolve(commit))):
            return None
        lines = f"-L{max(1, line - _CONTEXT_LINES)},{line + _CONTEXT_LINES}"
        blame = ("blame", "--first-parent", "--porcelain", "--ignore-revs-file=", lines, known, "--", path)
        found = _BLAMED_LINE.findall(git(self._repository.root, *blame, accept=(0, 128)).stdout)
        return self._first_task(commit for commit, _ in sorted(found, key=lambda at: abs(int(at[1]) - line)))

    def _remover(self, path: str, line: int | None) -> str | None:
        repository, base = self._repository, self.history.batch.bases[self.repo]
        old_lines = repository.text_of(f"{base}:{path}").split("\n")
        if not (line and line <= len(old_lines) and old_lines[line - 1].strip()):
            return None
        log = ("log", "--first-parent", "--reverse", "--no-patch", "--no-show-signature", "--format=%H")
        changed = (f"-S{old_lines[line - 1]}", f"{base}..{self.history.tips[self.repo]}", "--", path)
        return self._first_task(git(repository.root, *log, *changed).stdout.split())

    def _first_task(self, commits: Iterable[str]) -> str | None:
        tasks = self.history.batch.tasks
        ids = (id for commit in commits for id in self._repository.trailers(TASK_TRAILER, f"{commit}^!"))
        return next((id for id in ids if id in tasks and tasks[id].has_landed), None)

    @property
    def _repository(self) -> Repository:
        return self.history.paths.repositories[self.repo]


def open_pull_requests(history: OrchHistory) -> Iterator[OpenPullRequest]:
    batch = history.batch
    for repo, origin in batch.start.origins.items():
        repository, base = history.paths.repositories[repo], origin.base_branch or ""
        branches: dict[str, str | None] = {}
        if any(change.task_id for change in history.changes.get(repo, ())):
            branches[history.branch] = None
            branches |= {batch.names.pull_request_branch(id): id for id in batch.tasks}
        for name, states in batch.crossrepo.children().items():
            if (child := batch.crossrepo.spec.child(name)).repo == repo:
                branches[child.branch] = states[-1].id
        local = {*repository.branches("")} if branches and find_remotes(repository, base) else set()
        for branch in (branch for branch in branches if branch in local):
            request = GitHub.of(repository, base, RETRY).find(branch)
            if request and request.is_open:
                yield OpenPullRequest(history, repo, request.url, branches[branch])
