"""The files that `init` puts in a new task area: its context file, and two tasks that need no model."""

import re
from functools import partial
from pathlib import Path

from taskplane.settings.models.task_runner import AreaSettings
from taskplane.tasks.context_file import STARTER_CONTEXT
from taskplane.tasks.task import Step, Task
from taskplane.util.roots import qualified

EXAMPLE_FILE = "taskplane-example.txt"

_FIRST_MISSION = (
    f"Create `{EXAMPLE_FILE}`, to show a task going from its folder to a merged commit.\n\n"
    "No model is involved: the `shell` agent runs the `sh` block of each step and ticks its checklist items. "
    "A task for a coding agent has no Agent line, and says in words what each step must achieve."
)
_SECOND_MISSION = (
    f"Add a line to `{EXAMPLE_FILE}`. This task starts only when EXAMPLE-001 has landed, so it "
    "finds that work in place.\n\nDelete both examples and the file when you have seen enough."
)


def context_text(root: Path, area: AreaSettings) -> str:
    folders = [*(root / area.path).glob("*"), *(root / area.path).glob("archive/*")]
    found = (re.match(rf"{area.prefix}-([0-9]+)", folder.name, re.IGNORECASE) for folder in folders)
    last = max((int(number[1]) for number in found if number), default=0)
    return STARTER_CONTEXT.format(path=area.path, next_id=f"{area.prefix}-{last + 1:03}")


def example_tasks(area: AreaSettings, repo: str) -> list[tuple[Task, str]]:
    """Return each example with its mission text. The second needs the first, to show a dependency."""
    example = partial(Task, size="S", agent="shell", repo=repo, file_scope=(qualified(repo, EXAMPLE_FILE),))
    greet = f"echo 'Hello from the first task.' > {EXAMPLE_FILE}"
    answer = f"echo 'And hello from the second.' >> {EXAMPLE_FILE}"
    first = example(
        id="EXAMPLE-001",
        title="Write a greeting",
        folder=Path(area.path, "EXAMPLE-001-write-a-greeting").as_posix(),
        steps=(_step(1, "Create the file", f"`{EXAMPLE_FILE}` holds a greeting", greet),),
    )
    second = example(
        id="EXAMPLE-002",
        title="Answer the greeting",
        folder=Path(area.path, "EXAMPLE-002-answer-the-greeting").as_posix(),
        dependencies=(first.id,),
        steps=(
            _step(1, "Find the greeting", "The first task's work is here", f"grep Hello {EXAMPLE_FILE}"),
            _step(2, "Answer it", f"`{EXAMPLE_FILE}` holds an answer", answer),
        ),
    )
    return [(first, _FIRST_MISSION), (second, _SECOND_MISSION)]


def _step(number: int, name: str, item: str, script: str) -> Step:
    return Step(number=number, name=name, items=(item,), scripts=(script,))
