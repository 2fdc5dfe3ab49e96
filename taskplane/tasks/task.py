"""The model of a task and its steps, and the names of the files in a task folder."""

import posixpath
import re
from itertools import groupby
from typing import Final, Literal, NamedTuple

from taskplane.settings.models.agents import ModelTier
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

FINAL_REVIEW: Final = "final"

ReviewLevel = int | Literal["final"]
Size = Literal["S", "M", "L"]
StepKey = tuple[int, str]  # The step's number and repository.


class Step(Model):
    """A step of PROMPT.md. In a workspace, a step has one `Step`, or "piece", per repository it works in."""

    number: int
    name: str
    items: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()  # The step's fenced `sh` blocks.
    label: str | None = None  # The label in PROMPT.md, such as 2B, if it differs from the number.
    repo: str = SOLE_REPOSITORY
    added: bool = False  # True if a worker asked for the step, so it is not in PROMPT.md.

    @property
    def key(self) -> StepKey:
        return self.number, self.repo

    @property
    def heading(self) -> str:
        return f"Step {self.label or self.number}: {self.name}"


class Segment(NamedTuple):
    """Consecutive steps of a task that work in the same repository."""

    id: str
    repo: str
    steps: tuple[Step, ...]


class Detection(Model):
    """A category guessed from a task's text, with the keywords that suggested it."""

    category: CategoryName
    keywords: tuple[str, ...]


class Task(Model):
    """A task as its folder describes it."""

    id: str  # Only letters, digits and hyphens, so it is safe in refs and file names.
    title: str
    folder: str  # Relative to the project root, with forward slashes.
    size: Size = "M"
    review_level: int = 0
    final_review: bool = False  # One review of the finished work, in place of a level.
    dependencies: tuple[str, ...] = ()
    file_scope: tuple[str, ...] = ()
    steps: tuple[Step, ...]  # In execution order.
    agent: str | None = None
    role: str | None = None  # The role that the worker acts as, spelled as in PROMPT.md.
    category: CategoryName | None = None  # The category that PROMPT.md states.
    tier: ModelTier | None = None  # The model tier that PROMPT.md states, which overrides the category's.
    detected: Detection | None = None  # Set only if PROMPT.md states no category.
    issues: tuple[str, ...] = ()  # The GitHub issues that it closes: `#12`, `owner/repo#12` or a URL.
    done: bool = False
    repo: str = SOLE_REPOSITORY  # The repository of every step that does not name another.
    reads: tuple[str, ...] = ()  # The repositories of the tasks that it depends on, directly or not.

    @property
    def review(self) -> ReviewLevel:
        return FINAL_REVIEW if self.final_review else self.review_level

    def with_review(self, level: ReviewLevel) -> "Task":
        is_final = level == FINAL_REVIEW
        return self.model_copy(update={"review_level": 0 if is_final else level, "final_review": is_final})

    @property
    def repos(self) -> tuple[str, ...]:
        """The repositories that the steps work in, in order of first use."""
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
    """Return a sort key that puts TP-9 before TP-10."""
    parts = _TEXT_AND_NUMBER.findall(task_id.upper())
    return (*[(text, int(digits or -1)) for text, digits in parts], (task_id, 0))


def context_file_of(task_folder: str) -> str:
    """Return the path of the CONTEXT.md in a task's area."""
    return posixpath.join(posixpath.dirname(task_folder), CONTEXT_FILE)
