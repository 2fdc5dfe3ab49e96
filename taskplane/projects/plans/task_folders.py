"""Checking the planner's tasks, and writing them as task folders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import networkx as nx

from taskplane.core.events import IdsReserved
from taskplane.core.projects.plan_answers import DraftStep, DraftTask
from taskplane.core.projects.request import PROJECTS
from taskplane.projects.folder import TASKS
from taskplane.projects.steps import ProjectRun
from taskplane.settings.roles import role_file_names
from taskplane.tasks.authoring.folders import clean_title, folder_name, write_task
from taskplane.tasks.authoring.new_task import advance_counter, next_id
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.ids import leading_id
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.parse.markdown import one_line
from taskplane.tasks.task import CONTEXT_FILE, Step, Task
from taskplane.util.files import locked, replace_text, text_if_any
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import listed, match_name, shortened

_OWN_PREFIX = "AP"  # It keeps `taskplane new` from taking an ID that is only on the orch branch.
_IDEA_LENGTH = 2000
_USUAL_STEPS = (DraftStep(name="Implement", items=("The mission is done, and the project's checks pass",)),)


def graph_errors(run: ProjectRun, drafts: Sequence[DraftTask]) -> Iterator[str]:
    """Yield the reasons why the tasks could not run as a batch."""
    keys = Counter(draft.key for draft in drafts)
    roles, repos = role_file_names(run.workspace), run.batch.start.origins
    if not drafts:
        yield "It has no task."
    yield from (f'Several tasks have the key "{key}".' for key, count in keys.items() if count > 1)
    for draft in drafts:
        about = f'The task "{draft.key}"'
        for key in draft.depends_on:
            if key not in keys:
                yield f'{about} depends on "{key}", which does not exist.'
        if not clean_title(draft.title):
            yield f"{about} has no title."
        if draft.role and not match_name(draft.role, roles):
            yield f'{about} names the role "{draft.role}", which the project does not have.'
        if draft.category and not match_name(draft.category, CATEGORIES):
            yield f'{about} names the category "{draft.category}"; there are {listed(list(CATEGORIES))}.'
        if draft.repo and run.paths.repo_layout.is_workspace and draft.repo.lower() not in repos:
            yield f'{about} names the repository "{draft.repo}"; there are {listed(list(repos), most=50)}.'
    graph: nx.DiGraph[str] = nx.DiGraph([(key, task.key) for task in drafts for key in task.depends_on])
    if cycle := next(nx.simple_cycles(graph), None):
        yield f"These tasks depend on each other in a cycle: {', '.join(cycle)}."


def write_folders(
    run: ProjectRun, step: str, drafts: Sequence[DraftTask], *, publish: bool = False
) -> list[Task]:
    """Write the tasks into the project's folder or, with `publish`, into the task area."""
    area = run.batch.area
    home = PurePosixPath(area.path if publish else run.folder.display_path(TASKS))
    prefix = area.prefix if publish else _OWN_PREFIX
    context = run.workspace.root / (area.context or f"{area.path}/{CONTEXT_FILE}")

    def reserve(key: str) -> IdsReserved:
        """Create the folders, so that neither another planning run nor `taskplane new` takes their IDs."""
        # A resume or a kill repeats this step before its event is recorded, and it must not skip IDs then.
        record = run.paths.folder / "ids" / str(len(run.project.visits)) / key
        record.parent.mkdir(parents=True, exist_ok=True)
        with locked(run.workspace.runtime / "ids.lock"):
            ids, taken = text_if_any(record).split(), _taken_ids(run)
            while len(ids) < len(drafts):
                ids.append(next_id(prefix, [*taken, *ids], context))
            replace_text(record, "\n".join(ids))
            for id, draft in zip(ids, drafts, strict=False):
                folder = run.workspace.root / home / folder_name(id, clean_title(draft.title))
                folder.mkdir(parents=True, exist_ok=True)
        return IdsReserved(key=key, task_ids=tuple(ids[: len(drafts)]))

    reserved = run.once(f"{step}/ids", IdsReserved, reserve).task_ids
    ids = dict(zip((draft.key for draft in drafts), reserved, strict=True))
    tasks = [_task(run, draft, ids, home) for draft in drafts]
    for task, draft in zip(tasks, drafts, strict=True):
        write_task(run.workspace.root, task, _mission(run, draft))
    if publish:
        advance_counter(context, reserved[-1])
    return tasks


def _taken_ids(run: ProjectRun) -> list[str]:
    root, area = run.workspace.root, run.batch.area
    folders = [*(root / area.path).glob("*"), *(root / PROJECTS).glob(f"**/{TASKS}/*")]
    known = (task_folder.id for task_folder in load_backlog(run.workspace, run.config).task_folders)
    return [*filter(None, (*known, *(leading_id(path.name) for path in folders))), *run.batch.tasks]


def _task(run: ProjectRun, draft: DraftTask, ids: dict[str, str], home: PurePosixPath) -> Task:
    id, title, definition = ids[draft.key], clean_title(draft.title), run.workspace.definition
    repo = (draft.repo or run.batch.area.repo_id or definition.default_repo).lower() if definition else None
    return Task(
        id=id,
        title=title,
        folder=str(home / folder_name(id, title)),
        size=draft.size,
        dependencies=tuple(ids[key] for key in dict.fromkeys(draft.depends_on)),
        file_scope=tuple(dict.fromkeys(filter(None, map(normalize_scope_path, draft.file_scope)))),
        steps=tuple(
            Step(number=number, name=step.name, items=tuple(filter(None, step.items)) or (step.name,))
            for number, step in enumerate(draft.steps or _USUAL_STEPS, 1)
        ),
        role=draft.role or None,
        category=match_name(draft.category or "", CATEGORIES),
        repo=SOLE_REPOSITORY if repo is None else repo,
    ).with_review(draft.review_level)


def _mission(run: ProjectRun, draft: DraftTask) -> str:
    criteria = "".join(f"\n- {one_line(text)}" for text in draft.acceptance)
    idea = shortened(one_line(run.request.idea), _IDEA_LENGTH)
    done = f"It is done when:\n{criteria}\n\n" if criteria else ""
    return f"{draft.mission or draft.title}\n\n{done}It is part of a larger piece of work: {idea}"
