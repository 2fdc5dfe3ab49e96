"""A task, as its folder describes it."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from taskplane.tasks.categories import CategoryName
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY

PROMPT_FILE = "PROMPT.md"
STATUS_FILE = "STATUS.md"
DONE_FILE = ".DONE"
REVIEWS_FOLDER = ".reviews"
WRAP_UP_FILE = ".task-wrap-up"
CONTEXT_FILE = "CONTEXT.md"

_TEXT_AND_NUMBER = re.compile(r"(\D*)(\d*)")

Size = Literal["S", "M", "L"]
StepKey = tuple[int, str]  # Its number and its repository.


class Step(Model):
    """In a workspace, a step of PROMPT.md becomes one of these for each repository that it works in."""

    number: int
    name: str
    items: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()  # The step's fenced `sh` blocks.
    label: str | None = None  # What PROMPT.md calls it (2B), where that is not its number.
    repo: str = SOLE_REPOSITORY
    added: bool = False  # A worker asked for it, and PROMPT.md does not have it.

    @property
    def key(self) -> StepKey:
        return self.number, self.repo

    @property
    def heading(self) -> str:
        return f"Step {self.label or self.number}: {self.name}"


class Segment(NamedTuple):
    """One visit to a repository."""

    id: str
    repo: str
    steps: tuple[Step, ...]


class Detection(Model):
    category: CategoryName
    keywords: tuple[str, ...]


class Task(Model):
    id: str  # Only letters, digits and hyphens, so it is safe in refs and file names.
    title: str
    folder: str  # Relative to the project root, with forward slashes.
    size: Size = "M"
    review_level: int = 0
    dependencies: tuple[str, ...] = ()
    file_scope: tuple[str, ...] = ()
    steps: tuple[Step, ...]  # In the order of the work.
    agent: str | None = None
    role: str | None = None  # As it is written. Its worker acts as that.
    category: CategoryName | None = None  # As it is stated.
    detected: Detection | None = None  # Where none is stated.
    issues: tuple[str, ...] = ()  # Those that it closes: `#12`, `owner/repo#12` or a URL.
    done: bool = False
    repo: str = SOLE_REPOSITORY  # Where its work goes unless a step says otherwise.
    reads: tuple[str, ...] = ()  # The repositories of the tasks that it depends on, directly or not.

    @property
    def repos(self) -> tuple[str, ...]:
        """Those that its steps work in, by their first visit."""
        return tuple({step.repo: None for step in self.steps})

    @property
    def segments(self) -> list[Segment]:
        visits, segments = dict.fromkeys(self.repos, 0), []
        for repo, steps in groupby(self.steps, lambda step: step.repo):
            visits[repo] += 1
            repeat = f"::{visits[repo]}" if visits[repo] > 1 else ""
            segments.append(Segment(f"{self.id}::{repo}{repeat}", repo, tuple(steps)))
        return segments

    @property
    def next_step_number(self) -> int:
        return max(step.number for step in self.steps) + 1

    def with_step(self, step: Step, position: int) -> "Task":
        return self.model_copy(update={"steps": (*self.steps[:position], step, *self.steps[position:])})


def natural_key(task_id: str) -> tuple[tuple[str, int], ...]:
    """Sorts TP-9 before TP-10."""
    parts = _TEXT_AND_NUMBER.findall(task_id.upper())
    return (*[(text, int(digits or -1)) for text, digits in parts], (task_id, 0))
