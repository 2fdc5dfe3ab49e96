"""Adding a task to an area, under the next free ID."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.settings.models.agents import ModelTier
from taskplane.tasks.authoring.folders import clean_title, folder_name, render_prompt, write_task
from taskplane.tasks.authoring.templates import PLAIN, TEMPLATES, TaskTemplate
from taskplane.tasks.backlog.discovery import relative_folder
from taskplane.tasks.backlog.repo_routing import RoutingRules, read_routed_task
from taskplane.tasks.backlog.selection import Backlog
from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.ids import ID, leading_id, split_id
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import CONTEXT_FILE, PROMPT_FILE, ReviewLevel, Size, Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text, replace_users_text, text_if_any
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import NameT, match_name, suggestion

_COUNTER = re.compile(rf"(next task id[*_`: \t]*)({ID}|[0-9]{{1,14}}\b)", re.I)


@dataclass(frozen=True)
class NewTaskOptions:
    """The options for a new task, as the user gave them."""

    title: str
    size: Size = "M"
    after: Sequence[str] = ()
    scope: Sequence[str] = ()
    agent: str | None = None
    repo: str | None = None
    role: str | None = None
    category: str | None = None
    template: str | None = None
    issues: Sequence[str] = ()
    tier: ModelTier | None = None
    mission: str = ""  # Without one, the task cannot run until its author has described it.
    review: ReviewLevel | None = None


def create_task(
    backlog: Backlog, request: NewTaskOptions, *, area_path: str, prefix: str, context: str = ""
) -> Task:
    """Validate the request, write the task's folder and return the task."""
    root = backlog.root
    if not (title := clean_title(request.title)):
        raise UserError("the title is empty", hint='run `taskplane new "What the task achieves"`')
    if (area := relative_folder(root, root / area_path)) is None:
        raise UserError(f"the area {area_path} is outside the project")
    template = TEMPLATES[_one_of(TEMPLATES, request.template, "template")] if request.template else PLAIN
    known = [folder.id for folder in backlog.task_folders if folder.id]
    # A folder that has no prompt yet still reserves its ID.
    reserved = filter(None, (leading_id(path.name) for path in (root / area).glob("*")))
    context_file = root / context if context else root / area / CONTEXT_FILE
    task_id = next_id(prefix, [*known, *reserved], context_file)
    task = Task(
        id=task_id,
        title=title,
        folder=Path(area, folder_name(task_id, title)).as_posix(),
        size=request.size,
        dependencies=tuple(dict.fromkeys(_match_id(name, known) for name in request.after)),
        file_scope=tuple(dict.fromkeys(map(normalize_scope_path, request.scope))),
        steps=template.steps,
        agent=request.agent or None,
        role=_one_of(backlog.roles, request.role, "role") if request.role else None,
        category=_one_of(CATEGORIES, request.category, "category") if request.category else None,
        tier=request.tier,
        issues=tuple(request.issues),
        repo=target_repo(request.repo, backlog.routing),
    ).with_review(request.review or 0)
    mission = request.mission.strip() or _placeholder(title, template)
    _check_round_trip(task, mission)
    routed = read_routed_task(render_prompt(task, mission), task.folder, backlog.routing)
    write_task(root, task, mission, template)
    advance_counter(context_file, task_id)
    return task.model_copy(update={"repo": routed.repo, "steps": routed.steps})


def refuse_empty_templates(root: Path, tasks: Iterable[Task]) -> None:
    """Raise for the tasks that are still as `new` wrote them without a mission."""
    problems = [
        Problem("the task is still the empty template", f"{task.folder}/{PROMPT_FILE}")
        for task in tasks
        if _is_empty_template(text_if_any(root / task.folder / PROMPT_FILE), task)
    ]
    if problems:
        raise UserError.of(problems, hint="describe the work there, in place of the comment under the title")


def _is_empty_template(text: str, task: Task) -> bool:
    for template in (PLAIN, *TEMPLATES.values()):
        if template.advice in text:
            blank, mission = (
                task.model_copy(update={"steps": template.steps}),
                _placeholder(task.title, template),
            )
            blanks = (blank, blank.model_copy(update={"repo": SOLE_REPOSITORY}))
            return any(render_prompt(each, mission, template).split() == text.split() for each in blanks)
    return False


def _placeholder(title: str, template: TaskTemplate) -> str:
    return f"{title}\n\n<!-- {template.advice} -->"


def next_id(prefix: str, taken: Iterable[str], context: Path) -> str:
    """Return the ID after the highest one taken, or the counter in CONTEXT.md if that is higher."""
    numbers = [digits for other, digits in map(split_id, taken) if other == prefix.upper()]
    highest = max(numbers, key=int, default="000")
    number = int(highest) + 1
    if counter := _find_counter(context, prefix):
        number = max(number, int(split_id(counter[2])[1] or counter[2]))
    task_id = f"{prefix}-{number:0{len(highest)}}"
    if leading_id(task_id) != task_id:
        raise UserError(f'"{prefix}" cannot start a task ID', hint="give the area a prefix such as TP")
    return task_id


def advance_counter(context: Path, used_id: str) -> None:
    """Move the Next Task ID in CONTEXT.md past `used_id`, if the file has one."""
    prefix, digits = split_id(used_id)
    if counter := _find_counter(context, prefix):
        stem = "" if counter[2].isdigit() else used_id.removesuffix(digits)
        next_value = f"{stem}{int(digits) + 1:0{len(digits)}}"
        text = counter.string
        try:
            replace_users_text(context, text[: counter.start(2)] + next_value + text[counter.end() :])
        except OSError as error:
            raise UserError(f"made {used_id}, but cannot update {context}: {error.strerror}") from None


def _find_counter(context: Path, prefix: str) -> re.Match[str] | None:
    for counter in _COUNTER.finditer(read_text(context) if context.is_file() else ""):
        if counter[2].isdigit() or split_id(counter[2])[0] == prefix.upper():
            return counter
    return None


def target_repo(repo: str | None, routing: RoutingRules | None) -> str:
    """Validate and return the repository for the prompt to name. `SOLE_REPOSITORY` means none."""
    if repo is None:
        if routing and routing.strict:
            hint = f"pass --repo with one of: {', '.join(routing.repos)}"
            raise UserError("routing is strict, so a task must name its repository", hint=hint)
        return SOLE_REPOSITORY
    if not routing:
        raise UserError("this project is not a workspace, so it has one repository", hint="leave out --repo")
    if repo.lower() not in routing.repos:
        raise UserError(routing.unknown_repo_message(repo))
    return repo.lower()


def _one_of(names: Collection[NameT], written: str, what: str) -> NameT:
    if not (name := match_name(written, names)):
        raise UserError(
            f"there is no {what} {written}", hint=f"pass --{what} with one of: {', '.join(names)}"
        )
    return name


def _match_id(name: str, known: Sequence[str]) -> str:
    for task_id in known:
        if task_id.upper() == name.upper():
            return task_id
    raise UserError(f"no task is called {name}{suggestion(name, known)}", hint="`taskplane tasks` lists them")


def _check_round_trip(task: Task, mission: str) -> None:
    parsed = read_prompt(render_prompt(task, mission), task.folder).task
    if parsed.agent != task.agent:
        raise UserError(f'"{task.agent}" is not the name of an agent', hint="pass one word, such as claude")
    if parsed.role != task.role:
        raise UserError(f'a task cannot name the role "{task.role}"', hint="give its file a name of one word")
    if lost := [path for path in task.file_scope if path not in parsed.file_scope]:
        raise UserError(f'"{lost[0]}" is not a path', hint="pass --scope once for each file, folder or glob")
