"""Rendering PROMPT.md, and writing a task folder."""

import re
from pathlib import Path

from taskplane.tasks.authoring.templates import PLAIN, TaskTemplate
from taskplane.tasks.parse.markdown import fenced, one_line
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import PROMPT_FILE, Step, Task
from taskplane.util.errors import UserError
from taskplane.util.files import replace_text
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import normalize_unicode, printable, word_slug

_MAX_SLUG = 40


def render_prompt(task: Task, mission: str, template: TaskTemplate = PLAIN) -> str:
    """Return a PROMPT.md that parses back to `task`."""
    mission = mission.strip()
    text = _render(task, mission, template)
    # A mission with its own steps or header lines is fenced, so that they are not parsed as the task's.
    if _parsed_meaning(text, task.folder) != _parsed_meaning(_render(task, "", template), task.folder):
        return _render(task, fenced(mission, "markdown"), template)
    return text


def write_task(root: Path, task: Task, mission: str, template: TaskTemplate = PLAIN) -> None:
    """Create the task's folder and write its PROMPT.md, replacing any existing one."""
    text = render_prompt(task, mission, template)
    try:
        (root / task.folder).mkdir(parents=True, exist_ok=True)
        replace_text(root / task.folder / PROMPT_FILE, text)
    except OSError as error:
        raise UserError(f"cannot write {task.folder}/{PROMPT_FILE}: {error.strerror}") from None


def clean_title(title: str) -> str:
    return one_line(normalize_unicode(printable(one_line(title))))


def folder_name(task_id: str, title: str) -> str:
    name = word_slug(title, _MAX_SLUG)
    return f"{task_id}-{name}" if name else task_id


def _parsed_meaning(text: str, folder: str) -> object:
    """Return what a prompt says about its task, in a form that can be compared with another prompt."""
    prompt = read_prompt(text, folder)
    targets = prompt.repo_targets
    stated = prompt.task.model_copy(update={"detected": None})
    return stated, targets.target.id if targets.target else None, targets.dag, bool(targets.parts)


def _render(task: Task, mission: str, template: TaskTemplate) -> str:
    header = {"Size": task.size, "Agent": task.agent, "Role": task.role, "Category": task.category}
    header |= {"Tier": task.tier, "Issue": ", ".join(task.issues)}
    blocks = [
        _escape_heading(f"# Task: {task.id} - {clean_title(task.title)}"),
        "\n".join(f"**{name}:** {one_line(value)}" for name, value in header.items() if value),
        f"## Review Level: {task.review}",
        "" if task.repo == SOLE_REPOSITORY else f"## Execution Target\n\nRepo: {task.repo}",
        f"## {template.mission_heading}",
        mission,
        *(f"## {heading}\n\n{text}" for heading, text in template.sections.items()),
        "## Dependencies",
        "\n".join(f"- **Task:** {other}" for other in task.dependencies) or "- **None**",
        "## File Scope",
        "\n".join(f"- `{one_line(path)}`" for path in task.file_scope),
        "## Steps",
        *(block for step in task.steps[:-1] for block in _render_step(step)),
        f"## {template.closing_heading}" if template.closing_heading else "",
        *(block for step in task.steps[-1:] for block in _render_step(step)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_step(step: Step) -> list[str]:
    return [
        _escape_heading(f"### Step {step.label or step.number}: {one_line(step.name)}"),
        "\n".join(f"- [ ] {one_line(item)}" for item in step.items),
        *(fenced(script, "sh") for script in step.scripts),
    ]


def _escape_heading(text: str) -> str:
    """Protect a title that ends in `#` by adding another, because Markdown drops closing hashes."""
    return f"{text} #" if re.search(r" #+$", text) else text
