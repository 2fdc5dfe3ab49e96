"""A task, as its folder describes it."""

from typing import Literal

from taskplane.model import Model

PROMPT_FILE = "PROMPT.md"
STATUS_FILE = "STATUS.md"
DONE_FILE = ".DONE"
CONTEXT_FILE = "CONTEXT.md"

Size = Literal["S", "M", "L"]


class Step(Model):
    number: int
    name: str
    items: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()  # The step's fenced `sh` blocks.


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
