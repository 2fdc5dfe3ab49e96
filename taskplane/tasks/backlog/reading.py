"""Reading the task folders of an area."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from taskplane.tasks.backlog.discovery import ARCHIVE, Area, Packet, relative_folder, subfolders
from taskplane.tasks.ids import leading_id
from taskplane.tasks.parse.prompt import Prompt, read_prompt, stated_review_level
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, REVIEWS_FOLDER, STATUS_FILE
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.text import printable

MAX_FOLDERS = 20_000
_WRITTEN_IN_LANES = (PROMPT_FILE, STATUS_FILE, REVIEWS_FOLDER)


def read_area(root: Path, name: str, path: str, *, archived_prompts: bool = False) -> Area:
    folder = relative_folder(root, root / path)
    area = Area(name, folder or path)
    if folder is None:
        area.error = Problem(f"area {name} is outside the project", path)
        return area
    try:
        if len(children := subfolders(root / folder)) > MAX_FOLDERS:
            count = f"area {name} has {len(children):,} folders, and the limit is {MAX_FOLDERS:,}"
            area.error = Problem(f"{count}; move finished tasks to {ARCHIVE}/", folder)
            return area
        for child in children:
            inner = child.name if folder == "." else f"{folder}/{child.name}"
            if child.name.lower() == ARCHIVE:
                area.packets += _archived(root, inner, name, prompts=archived_prompts)
            else:
                _add_packet(area, root, inner, linked=child.is_symlink())
    except FileNotFoundError:
        area.warnings.append(
            Problem(f"area {name} has no folder yet; `taskplane new TITLE` makes it", folder)
        )
    except OSError as error:
        area.error = Problem(f"cannot list area {name}: {error.strerror}", folder)
    return area


def problem_reading(root: Path, file: str, error: UserError) -> Problem:
    """An error about `file`, with the path given from the project's root."""
    rest = str(error).removeprefix(f"{root}/{file}").removeprefix(file)
    line, _, message = rest.removeprefix(":").partition(" ")
    hint = f"; {error.hint}" if error.hint else ""
    return Problem(message + hint, file, int(line[:-1]) if line[:-1].isdigit() else None)


def _archived(root: Path, folder: str, area: str, *, prompts: bool) -> Iterator[Packet]:
    for child in subfolders(root / folder):
        done = os.access(f"{child.path}/{DONE_FILE}", os.F_OK)
        task_id = leading_id(child.name)
        packet = Packet(f"{folder}/{child.name}", area, task_id, done, archived=True)
        if prompts or not task_id:
            _read(root, packet)
            packet.id, packet.error = task_id or packet.id, None
        yield packet


def _add_packet(area: Area, root: Path, folder: str, *, linked: bool) -> None:
    packet = Packet(folder, area.name, leading_id(folder.rpartition("/")[2]), done=False)
    try:
        with os.scandir(f"{root}/{folder}") as entries:
            names = {entry.name: entry for entry in entries}
    except OSError as error:
        packet.error = Problem(f"cannot list the folder: {error.strerror}", folder)
        area.packets.append(packet)
        return
    packet.done = DONE_FILE in names
    if PROMPT_FILE not in names:
        if misspelt := next((name for name in names if name.upper() == PROMPT_FILE.upper()), None):
            area.warnings.append(
                Problem(f"not a task until it is named {PROMPT_FILE}", f"{folder}/{misspelt}")
            )
        elif packet.id and not packet.done:
            area.warnings.append(Problem(f"not a task, as it has no {PROMPT_FILE}", folder))
        if not (packet.id and packet.done):
            return
        packet.archived = True
    elif linked:
        # A lane's worktree would hold the link, and not the files behind it.
        packet.error = Problem("a task folder cannot be a symbolic link", folder)
    elif printable(folder) != folder or "\n" in folder:
        escaped = repr(os.fsencode(folder))[2:-1]
        packet.error = Problem("the folder's name is not one line of UTF-8 text; rename it", escaped)
    elif fault := next(filter(None, (_fault(names.get(name), packet) for name in _WRITTEN_IN_LANES)), None):
        packet.error = Problem(fault, folder)
    else:
        _read(root, packet)
        if packet.prompt and not packet.prompt.states_review_level and STATUS_FILE in names:
            _take_review_level(root, packet, packet.prompt)
    area.packets.append(packet)


def _fault(entry: os.DirEntry[str] | None, packet: Packet) -> str | None:
    """Through a link, a lane would write outside its worktree. A pipe would never be read to its end."""
    if entry and ((entry.is_symlink() and not packet.done) or not (entry.is_file() or entry.is_dir())):
        return f"{entry.name} is a link or a special file; put what it stands for in its place"
    return None


def _read(root: Path, packet: Packet) -> None:
    try:
        packet.prompt = read_prompt(read_text(f"{root}/{packet.file}"), packet.folder)
    except UserError as error:
        packet.error = problem_reading(root, packet.file, error)
    else:
        packet.id = packet.prompt.task.id
        packet.warnings += packet.prompt.warnings


def _take_review_level(root: Path, packet: Packet, prompt: Prompt) -> None:
    file = f"{packet.folder}/{STATUS_FILE}"
    try:
        level = stated_review_level(read_text(f"{root}/{file}"))
    except UserError as error:
        packet.warnings.append(problem_reading(root, file, error))
    else:
        packet.prompt = replace(prompt, task=prompt.task.model_copy(update={"review_level": level or 0}))
