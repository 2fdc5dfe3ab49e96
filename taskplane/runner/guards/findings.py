"""What is inspected, and what the inspection found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.runner.guards.file_scope import beyond_folder, covered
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
    refusals: list[InspectionFinding] = field(
        default_factory=list
    )  # Nothing is committed until these are fixed.
    doubts: list[InspectionFinding] = field(
        default_factory=list
    )  # Repaired, but the agent should check the result.
    repairs: list[InspectionFinding] = field(default_factory=list)
    has_refused_content: bool = False  # Whether a file holds a secret or is too large.
    was_wiped: bool = False

    @property
    def all(self) -> list[InspectionFinding]:
        return [*self.refusals, *self.doubts, *self.repairs]

    def refuse(self, text: str, advice: str) -> None:
        self.refusals.append(InspectionFinding(text, advice))

    def doubt(self, text: str, advice: str) -> None:
        self.doubts.append(InspectionFinding(text, advice))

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
        """The commit of the orch branch that the work builds on. What lies above it, a worker may rewrite."""
        return (
            self.tip if self.start == self.tip else self.worktree.repository.merge_base(self.start, self.tip)
        )

    def keep(self, commit: str, name: str = "") -> str:
        """Pin the commit in the user's repository. Returns words that say where."""
        ref = f"{self.job.pin}-{name or f'kept-{commit[:12]}'}"
        self.worktree.repository.keep(ref, commit)
        return f"commit {commit[:12]} ({ref})"

    def without_records(self, paths: list[str]) -> list[str]:
        """Those that lie in no task area."""
        areas = tuple(
            f"{self.job.qualify(each.path)}/" for each in self.job.config.task_runner.task_areas.values()
        )
        found = beyond_folder(self.job, (qualified(self.repo, path) for path in paths))
        return unqualified(self.repo, (path for path in found if not path.startswith(areas)))

    def covered(self, entries: Sequence[str], paths: Iterable[str]) -> set[str]:
        """Those that these entries of a file scope cover."""
        found = covered(self.job, entries, (qualified(self.repo, path) for path in paths))
        return set(unqualified(self.repo, found))

    def listed(self, paths: list[str]) -> str:
        return listed([qualified(self.repo, path) for path in paths], most=5)
