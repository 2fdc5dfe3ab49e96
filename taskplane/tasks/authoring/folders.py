"""Writing task folders."""

import re
from pathlib import Path

from taskplane.tasks.authoring.templates import PLAIN, Template
from taskplane.tasks.parse.markdown import fenced, one_line
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import PROMPT_FILE, Step, Task
from taskplane.util.errors import UserError
from taskplane.util.files import replace_text
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import as_seen, printable, slug

_MAX_SLUG = 40


def render_prompt(task: Task, mission: str, template: Template = PLAIN) -> str:
    """A PROMPT.md that reads back as `task`."""
    mission = mission.strip()
    text = _render(task, mission, template)
    # A mission with steps or header lines of its own is fenced off, so that they are not the task's.
    if _reading(text, task.folder) != _reading(_render(task, "", template), task.folder):
        return _render(task, fenced(mission, "markdown"), template)
    return text


def write_task(root: Path, task: Task, mission: str, template: Template = PLAIN) -> None:
    """Create the task's folder and its PROMPT.md, replacing one that is there."""
    text = render_prompt(task, mission, template)
    try:
        (root / task.folder).mkdir(parents=True, exist_ok=True)
        replace_text(root / task.folder / PROMPT_FILE, text)
    except OSError as error:
        raise UserError(f"cannot write {task.folder}/{PROMPT_FILE}: {error.strerror}") from None


def clean_title(title: str) -> str:
    return one_line(as_seen(printable(one_line(title))))


def folder_name(task_id: str, title: str) -> str:
    name = slug(title, _MAX_SLUG)
    return f"{task_id}-{name}" if name else task_id


def _reading(text: str, folder: str) -> object:
    """All that a prompt says of its task, without the lines that it says it on."""
    prompt = read_prompt(text, folder)
    placement = prompt.routing
    stated = prompt.task.model_copy(update={"detected": None})
    return stated, placement.target and placement.target.id, placement.dag, bool(placement.parts)


def _render(task: Task, mission: str, template: Template) -> str:
    header = {"Size": task.size, "Agent": task.agent, "Role": task.role, "Category": task.category}
    header["Issue"] = ", ".join(task.issues)
    blocks = [
        _heading(f"# Task: {task.id} - {clean_title(task.title)}"),
        "\n".join(f"**{name}:** {one_line(value)}" for name, value in header.items() if value),
        f"## Review Level: {task.review_level}",
        "" if task.repo == SOLE_REPOSITORY else f"## Execution Target\n\nRepo: {task.repo}",
        f"## {template.mission_heading}",
        mission,
        *(f"## {heading}\n\n{text}" for heading, text in template.sections.items()),
        "## Dependencies",
        "\n".join(f"- **Task:** {other}" for other in task.dependencies) or "- **None**",
        "## File Scope",
        "\n".join(f"- `{one_line(path)}`" for path in task.file_scope),
        "## Steps",
        *(block for step in task.steps[:-1] for block in _step(step)),
        template.closing_heading and f"## {template.closing_heading}",
        *(block for step in task.steps[-1:] for block in _step(step)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _step(step: Step) -> list[str]:
    return [
        _heading(f"### Step {step.label or step.number}: {one_line(step.name)}"),
        "\n".join(f"- [ ] {one_line(item)}" for item in step.items),
        *(fenced(script, "sh") for script in step.scripts),
    ]


def _heading(text: str) -> str:
    """Markdown drops the hashes that close a heading, so a title that ends in one gets a spare."""
    return f"{text} #" if re.search(r" #+$", text) else text
