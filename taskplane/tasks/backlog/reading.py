"""Reading an area: its task folders, and its dependencies.json, which Taskplane never writes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from taskplane.settings.files.documents import parse_json
from taskplane.tasks.backlog.discovery import ARCHIVE, ScannedArea, TaskFolder, relative_folder, subfolders
from taskplane.tasks.ids import leading_id
from taskplane.tasks.parse.id_references import Reference
from taskplane.tasks.parse.prompt import Prompt, read_prompt, stated_review_level
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, REVIEWS_FOLDER, STATUS_FILE
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.text import printable

MAX_FOLDERS = 20_000
_MAX_JSON_VALUES = 200_000
_WRITTEN_IN_LANES = (PROMPT_FILE, STATUS_FILE, REVIEWS_FOLDER)


class _DependenciesFile(Model):
    tasks: dict[str, list[str]]


def read_area(root: Path, name: str, path: str, *, archived_prompts: bool = False) -> ScannedArea:
    """Read every task folder of an area. Problems are recorded in the result instead of raised."""
    folder = relative_folder(root, root / path)
    area = ScannedArea(name, folder or path)
    if folder is None:
        area.error = Problem(f"area {name} is outside the project", path)
        return area
    try:
        if len(children := subfolders(root / folder)) > MAX_FOLDERS:
            count = f"area {name} has {len(children):,} folders, and the limit is {MAX_FOLDERS:,}"
            area.error = Problem(f"{count}; move finished tasks to {ARCHIVE}/", folder)
            return area
        for child in children:
            child_path = child.name if folder == "." else f"{folder}/{child.name}"
            if child.name.lower() == ARCHIVE:
                area.task_folders += _read_archive(root, child_path, name, prompts=archived_prompts)
            else:
                _add_task_folder(area, root, child_path, linked=child.is_symlink())
    except FileNotFoundError:
        message = f"area {name} has no folder yet; `taskplane new TITLE` makes it"
        area.warnings.append(Problem(message, folder))
    except OSError as error:
        area.error = Problem(f"cannot list area {name}: {error.strerror}", folder)
    return area


def apply_dependencies_json(root: Path, area: ScannedArea, *, override: bool) -> None:
    """Replace the listed tasks' dependencies if `override`; otherwise warn of those only the file has."""
    file = f"{area.folder}/dependencies.json"
    if not (root / file).is_file():
        return
    pending = [folder for folder in area.task_folders if not folder.done]
    try:
        parsed = parse_json(read_text(f"{root}/{file}"), file, _MAX_JSON_VALUES).to_model(_DependenciesFile)
    except UserError as error:
        problem = _problem_from_error(root, file, error)
        problem = replace(problem, message=f"{problem.message}; dependencies come from the prompts")
        for folder in pending:
            folder.warnings.append(problem)
        return
    entries = {task_id.strip().upper(): names for task_id, names in parsed.tasks.items()}
    for folder in pending:
        if not folder.prompt or (listed := entries.get(folder.prompt.task.id.upper())) is None:
            continue
        references = tuple(_parse_reference(name, file) for name in listed)
        if override:
            folder.prompt = replace(folder.prompt, references=references, mentions=())
            continue
        stated = {reference.id for reference in folder.prompt.references}
        if extra := [reference.id for reference in references if reference.id not in stated]:
            message = (
                f"only this file says that {folder.id} depends on {', '.join(extra)}, so it is ignored; "
                'add it to PROMPT.md, or set dependencies.source to "agent"'
            )
            folder.warnings.append(Problem(message, file))


def _parse_reference(name: str, file: str) -> Reference:
    area, _, task_id = name.strip().rpartition("/")
    return Reference(task_id.upper(), 0, area.lower() or None, file=file)


def _problem_from_error(root: Path, file: str, error: UserError) -> Problem:
    """Convert an error from reading `file` to a Problem whose path is relative to the project root."""
    rest = str(error).removeprefix(f"{root}/{file}").removeprefix(file)
    line, _, message = rest.removeprefix(":").partition(" ")
    hint = f"; {error.hint}" if error.hint else ""
    return Problem(message + hint, file, int(line[:-1]) if line[:-1].isdigit() else None)


def _read_archive(root: Path, path: str, area: str, *, prompts: bool) -> Iterator[TaskFolder]:
    for child in subfolders(root / path):
        done = os.access(f"{child.path}/{DONE_FILE}", os.F_OK)
        task_id = leading_id(child.name)
        folder = TaskFolder(f"{path}/{child.name}", area, task_id, done, archived=True)
        if prompts or not task_id:
            _load_prompt(root, folder)
            folder.id, folder.error = task_id or folder.id, None
        yield folder


def _add_task_folder(area: ScannedArea, root: Path, path: str, *, linked: bool) -> None:
    folder = TaskFolder(path, area.name, leading_id(path.rpartition("/")[2]), done=False)
    try:
        with os.scandir(f"{root}/{path}") as entries:
            files = {entry.name: entry for entry in entries}
    except OSError as error:
        folder.error = Problem(f"cannot list the folder: {error.strerror}", path)
        area.task_folders.append(folder)
        return
    folder.done = DONE_FILE in files
    if PROMPT_FILE not in files:
        if misspelt := next((name for name in files if name.upper() == PROMPT_FILE.upper()), None):
            area.warnings.append(Problem(f"not a task until it is named {PROMPT_FILE}", f"{path}/{misspelt}"))
        elif folder.id and not folder.done:
            area.warnings.append(Problem(f"not a task, as it has no {PROMPT_FILE}", path))
        if not (folder.id and folder.done):
            return
        folder.archived = True
    elif linked:
        # A lane's worktree would hold the link, and not the files behind it.
        folder.error = Problem("a task folder cannot be a symbolic link", path)
    elif printable(path) != path or "\n" in path:
        escaped = repr(os.fsencode(path))[2:-1]
        folder.error = Problem("the folder's name is not one line of UTF-8 text; rename it", escaped)
    elif unsafe := [name for name in _WRITTEN_IN_LANES if name in files and _is_unsafe(files[name], folder)]:
        message = f"{unsafe[0]} is a link or a special file; put what it stands for in its place"
        folder.error = Problem(message, path)
    else:
        _load_prompt(root, folder)
        if folder.prompt and not folder.prompt.states_review_level and STATUS_FILE in files:
            _load_review_level(root, folder, folder.prompt)
    area.task_folders.append(folder)


def _is_unsafe(entry: os.DirEntry[str], folder: TaskFolder) -> bool:
    """Tell whether a file is a link, which lets a lane write outside its worktree, or an endless pipe."""
    return (entry.is_symlink() and not folder.done) or not (entry.is_file() or entry.is_dir())


def _load_prompt(root: Path, folder: TaskFolder) -> None:
    try:
        folder.prompt = read_prompt(read_text(f"{root}/{folder.prompt_file}"), folder.path)
    except UserError as error:
        folder.error = _problem_from_error(root, folder.prompt_file, error)
    else:
        folder.id = folder.prompt.task.id
        folder.warnings += folder.prompt.warnings


def _load_review_level(root: Path, folder: TaskFolder, prompt: Prompt) -> None:
    """Take the task's review level from STATUS.md."""
    file = f"{folder.path}/{STATUS_FILE}"
    try:
        level = stated_review_level(read_text(f"{root}/{file}"))
    except UserError as error:
        folder.warnings.append(_problem_from_error(root, file, error))
    else:
        folder.prompt = replace(prompt, task=prompt.task.with_review(level or 0))
