"""What is inspected, and what the inspection found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.runner.guards.file_scope import covered, work_paths
from taskplane.runner.job import Job
from taskplane.util.roots import qualified, unqualified
from taskplane.util.text import listed


@dataclass(frozen=True)
class InspectionFinding:
    text: str  # What happened. The user reads this too.
    advice: str = ""  # What the agent should do about it.

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".strip()


@dataclass
class InspectionFindings:
    refusals: list[InspectionFinding] = field(default_factory=list)  # These block the commit until fixed.
    warnings: list[InspectionFinding] = field(default_factory=list)  # Repairs that the agent should check.
    repairs: list[InspectionFinding] = field(default_factory=list)
    has_refused_content: bool = False  # Whether a file holds a secret or is too large.
    was_wiped: bool = False

    @property
    def all(self) -> list[InspectionFinding]:
        return [*self.refusals, *self.warnings, *self.repairs]

    def refuse(self, text: str, advice: str) -> None:
        self.refusals.append(InspectionFinding(text, advice))

    def warn(self, text: str, advice: str) -> None:
        self.warnings.append(InspectionFinding(text, advice))

    def note_repair(self, text: str) -> None:
        self.repairs.append(InspectionFinding(text))


@dataclass(frozen=True)
class InspectedWork:
    """An attempt's work in one repository."""

    job: Job
    repo: str
    worktree: PrivateWorktree
    branch: str
    start: str  # The commit at which the attempt began.
    findings: InspectionFindings

    @property
    def tip(self) -> str:
        return self.job.tips[self.repo]

    @property
    def mergeable(self) -> str:
        """The one commit from outside that the agent may merge."""
        return self.job.saved.get(self.repo, self.tip) if self.job.role == "merger" else self.tip

    @cached_property
    def base(self) -> str:
        """The commit of the orch branch that the work builds on. A worker may rewrite later commits."""
        repository = self.worktree.repository
        return self.tip if self.start == self.tip else repository.merge_base(self.start, self.tip)

    def keep(self, commit: str, name: str = "") -> str:
        """Pin the commit in the user's repository, and return a phrase that says where it is."""
        ref = f"{self.job.pin}-{name or f'kept-{commit[:12]}'}"
        self.worktree.repository.keep(ref, commit)
        return f"commit {commit[:12]} ({ref})"

    def without_records(self, paths: list[str]) -> list[str]:
        """Return the paths that lie outside every task area."""
        areas = self.job.config.task_runner.task_areas.values()
        folders = tuple(f"{self.job.qualify(area.path)}/" for area in areas)
        found = work_paths(self.job, (qualified(self.repo, path) for path in paths))
        return unqualified(self.repo, (path for path in found if not path.startswith(folders)))

    def covered(self, entries: Sequence[str], paths: Iterable[str]) -> set[str]:
        """Return the paths that these entries of a file scope cover."""
        found = covered(self.job, entries, (qualified(self.repo, path) for path in paths))
        return set(unqualified(self.repo, found))

    def listed(self, paths: list[str]) -> str:
        return listed([qualified(self.repo, path) for path in paths], most=5)
