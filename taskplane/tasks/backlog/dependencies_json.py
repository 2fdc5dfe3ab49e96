"""An area's dependencies.json, which Taskplane reads but never writes."""

from dataclasses import replace
from pathlib import Path

from taskplane.settings.files.documents import parse_json
from taskplane.tasks.backlog.discovery import ScannedArea
from taskplane.tasks.backlog.reading import problem_from_error
from taskplane.tasks.parse.id_references import Reference
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model

_FILE_NAME = "dependencies.json"
_MAX_VALUES = 200_000


class _DependenciesFile(Model):
    tasks: dict[str, list[str]]


def apply_dependencies_json(root: Path, area: ScannedArea, *, override: bool) -> None:
    """Replace the listed tasks' dependencies if `override`; otherwise warn of those only the file has."""
    file = f"{area.folder}/{_FILE_NAME}"
    pending = [folder for folder in area.task_folders if not folder.done]
    try:
        entries = _read_entries(f"{root}/{file}")
    except UserError as error:
        problem = problem_from_error(root, file, error)
        problem = replace(problem, message=f"{problem.message}; dependencies come from the prompts")
        for folder in pending:
            folder.warnings.append(problem)
        return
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


def _read_entries(path: str) -> dict[str, list[str]]:
    if not Path(path).is_file():
        return {}
    parsed = parse_json(read_text(path), path, most_values=_MAX_VALUES).to_model(_DependenciesFile)
    return {task_id.strip().upper(): names for task_id, names in parsed.tasks.items()}


def _parse_reference(name: str, file: str) -> Reference:
    area, _, task_id = name.strip().rpartition("/")
    return Reference(task_id.upper(), 0, area.lower() or None, file=file)
