"""`taskplane-pointer.json`: the file at a workspace's root that says which repository holds the config."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from taskplane.settings.files.documents import json_text, parse_json
from taskplane.settings.files.names import POINTER_FILE, WORKSPACE_FILE, find_file, shown_path
from taskplane.settings.workspace.definition import WorkspaceDefinition, describe_unknown_repo
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.roots import WorkspaceRoot
from taskplane.util.text import match_name


@dataclass(frozen=True)
class ConfigPointer:
    name: str  # The pointer file's path, as messages show it.
    repo: str
    path: str  # The config's folder, relative to the root of `repo`.

    @property
    def text(self) -> str:
        return json_text({"config_repo": self.repo, "config_path": self.path})

    def target(self, definition: WorkspaceDefinition) -> Path:
        if not (member := definition.members.get(self.repo)):
            raise UserError(
                f"{self.name}: config_repo is {describe_unknown_repo(self.repo, definition.members)}"
            )
        target = Path(os.path.realpath(member.root / self.path))
        if not target.is_relative_to(member.root):
            raise UserError(f"{self.name}: config_path must stay inside {self.repo}, but leads to {target}")
        return _config_root(target)


def read_pointer(root: WorkspaceRoot) -> ConfigPointer | None:
    if not (file := find_file(root, POINTER_FILE)):
        return None
    name = shown_path(root, file)
    data = parse_json(read_text(file), name).data

    def required_text(key: str) -> str:
        value = data.get(match_name(key, data) or key)
        if not isinstance(value, str) or not value.strip():
            raise UserError(f"{name}: {key} must be set to a string")
        return value.strip()

    repo, path = required_text("config_repo"), required_text("config_path").replace("\\", "/")
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise UserError(f"{name}: config_path must be relative and stay inside {repo}; found {path}")
    return ConfigPointer(name, repo.lower(), path)


def find_workspace_file(root: WorkspaceRoot) -> Path | None:
    """Return the workspace file in `.pi/`, or else the one beside the config that the pointer names."""
    file = root / ".pi" / WORKSPACE_FILE
    if os.path.lexists(file):  # A broken link counts, so that it is reported.
        return file
    try:
        pointer = read_pointer(root)
    except UserError:
        return None  # Without a workspace, the pointer means nothing.
    if not pointer:
        return None
    # A repository's folder may differ from its ID, and only the workspace file knows it, so try them all.
    folders = (root / pointer.repo, *sorted(root.glob("*/")))
    files = (find_file(_config_root(folder / pointer.path), WORKSPACE_FILE) for folder in folders)
    return next(filter(None, files), None)


def _config_root(folder: Path) -> Path:
    return folder.parent if folder.name == ".pi" else folder  # Every config root's `.pi/` is searched.
