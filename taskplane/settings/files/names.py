"""The names of the files that mark a project, and where they are looked for."""

from pathlib import Path

CONFIG_FILE = "taskplane-config.json"
RUNNER_YAML = "task-runner.yaml"
ORCHESTRATOR_YAML = "task-orchestrator.yaml"
WORKSPACE_FILE = "taskplane-workspace.yaml"
POINTER_FILE = "taskplane-pointer.json"
MANIFEST_FILE = "workspace.json"
SHARED_FOLDER = ".taskplane"  # In a workspace's config repository, so that a team has one config.


def find_file(folder: Path, *names: str) -> Path | None:
    # `.pi/` holds the files of the project above it, and is no project itself.
    places = () if folder.name == ".pi" else (folder / ".pi", folder)
    return next((place / name for place in places for name in names if (place / name).is_file()), None)


def has_config(folder: Path) -> bool:
    return find_file(folder, CONFIG_FILE, RUNNER_YAML, ORCHESTRATOR_YAML) is not None


def shown_path(root: Path, path: Path) -> str:
    """From the project's root, if it is inside."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
