"""A task, as its folder describes it."""

import re
from typing import Literal

from taskplane.model import Model

PROMPT_FILE = "PROMPT.md"
STATUS_FILE = "STATUS.md"
DONE_FILE = ".DONE"
REVIEWS_FOLDER = ".reviews"
WRAP_UP_FILE = ".task-wrap-up"
CONTEXT_FILE = "CONTEXT.md"

Size = Literal["S", "M", "L"]


class Step(Model):
    number: int
    name: str
    items: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()  # The step's fenced `sh` blocks.
    label: str | None = None  # What PROMPT.md calls it (2B), where that is not its number.

    @property
    def heading(self) -> str:
        return f"Step {self.label or self.number}: {self.name}"


class Task(Model):
    id: str  # Only letters, digits and hyphens, so it is safe in refs and file names.
    title: str
    folder: str  # Relative to the project root, with forward slashes.
    size: Size = "M"
    review_level: int = 0
    dependencies: tuple[str, ...] = ()
    file_scope: tuple[str, ...] = ()
    steps: tuple[Step, ...]
    agent: str | None = None
    done: bool = False


def natural_key(task_id: str) -> tuple[tuple[str, int], ...]:
    """Sorts TP-9 before TP-10."""
    parts = re.findall(r"(\D*)(\d*)", task_id.upper())
    return (*((text, int(digits or -1)) for text, digits in parts), (task_id, 0))
