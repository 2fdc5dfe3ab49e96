"""The names of the settings files, and the folders in which they are looked for."""

from pathlib import Path

CONFIG_FILE = "taskplane-config.json"
RUNNER_YAML = "task-runner.yaml"
ORCHESTRATOR_YAML = "task-orchestrator.yaml"
WORKSPACE_FILE = "taskplane-workspace.yaml"
POINTER_FILE = "taskplane-pointer.json"
MANIFEST_FILE = "workspace.json"
SHARED_FOLDER = ".taskplane"  # The folder in a workspace's config repository that holds the team's config.


def find_file(folder: Path, *names: str) -> Path | None:
    # `.pi/` holds the files of the project above it, and is not a project itself.
    folders = () if folder.name == ".pi" else (folder / ".pi", folder)
    return next((parent / name for parent in folders for name in names if (parent / name).is_file()), None)


def has_config(folder: Path) -> bool:
    return find_file(folder, CONFIG_FILE, RUNNER_YAML, ORCHESTRATOR_YAML) is not None


def shown_path(root: Path, path: Path) -> str:
    """Return `path` as messages show it: relative to `root` if it is inside, and otherwise in full."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
