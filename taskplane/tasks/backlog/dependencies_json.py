"""An area's dependencies.json, which is read and never written."""

from dataclasses import replace
from pathlib import Path

from taskplane.settings.files.documents import parse_json
from taskplane.tasks.backlog.discovery import Area
from taskplane.tasks.backlog.reading import problem_reading
from taskplane.tasks.parse.id_references import Reference
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model

CACHE_FILE = "dependencies.json"
_MAX_VALUES = 200_000


class _Cache(Model):
    tasks: dict[str, list[str]]


def apply_cache(root: Path, area: Area, *, wins: bool) -> None:
    """Replace each listed task's dependencies if the file wins; else warn of edges that only it has."""
    file = f"{area.folder}/{CACHE_FILE}"
    pending = [packet for packet in area.packets if not packet.done]
    try:
        entries = _read(f"{root}/{file}")
    except UserError as error:
        problem = problem_reading(root, file, error)
        problem = replace(problem, message=f"{problem.message}; dependencies come from the prompts")
        for packet in pending:
            packet.warnings.append(problem)
        return
    for packet in pending:
        if not packet.prompt or (listed := entries.get(packet.prompt.task.id.upper())) is None:
            continue
        references = tuple(_reference(name, file) for name in listed)
        if wins:
            packet.prompt = replace(packet.prompt, references=references, mentions=())
            continue
        stated = {reference.id for reference in packet.prompt.references}
        if extra := [reference.id for reference in references if reference.id not in stated]:
            message = (
                f"only this file says that {packet.id} depends on {', '.join(extra)}, so it is ignored; "
                'add it to PROMPT.md, or set dependencies.source to "agent"'
            )
            packet.warnings.append(Problem(message, file))


def _read(path: str) -> dict[str, list[str]]:
    if not Path(path).is_file():
        return {}
    cache = parse_json(read_text(path), path, most_values=_MAX_VALUES).validated(_Cache)
    return {task_id.strip().upper(): names for task_id, names in cache.tasks.items()}


def _reference(name: str, file: str) -> Reference:
    area, _, task_id = name.strip().rpartition("/")
    return Reference(task_id.upper(), 0, area.lower() or None, file=file)
