"""The files that `init` writes, listed first so that a dry run can show them, and its workspace warnings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from taskplane.git.repository import Repository
from taskplane.settings.files.names import MANIFEST_FILE, has_config, shown_path
from taskplane.settings.files.sources import SettingsFile
from taskplane.settings.workspace.draft import DraftWorkspace
from taskplane.settings.workspace.manifest import manifest_text
from taskplane.util.errors import Problem, UserError


@dataclass(frozen=True)
class FileAction:
    path: str  # Relative to the project root.
    action: str  # create, overwrite or keep
    write: Callable[[], object] = lambda: None
    forcible: bool = True  # Whether `--force` would overwrite the file.

    def apply(self) -> None:
        try:
            self.write()
        except OSError as error:
            raise UserError(f"cannot write {self.path}: {error.strerror}") from None


def plan_change(root: Path, path: str, write: Callable[[], object], force: bool) -> FileAction:
    if not (root / path).exists():
        return FileAction(path, "create", write)
    return FileAction(path, "overwrite", write) if force else FileAction(path, "keep")


def workspace_changes(draft: DraftWorkspace, is_new: bool, force: bool) -> list[FileAction]:
    def save(path: Path, text: str) -> FileAction:
        source = SettingsFile(path, shown_path(draft.root, path))
        return plan_change(draft.root, source.name, partial(source.save, text), force)

    changes = []
    if draft.pointer:
        if is_new or not draft.text:  # A user who joins an existing workspace adds no file to its repository.
            manifest = manifest_text(draft.root, draft.definition)
            changes.append(save(draft.config_root / MANIFEST_FILE, manifest))
        changes.append(save(draft.root / draft.pointer.name, draft.pointer.text))
    # Even `--force` keeps the workspace file, since its URLs and paths could not be detected again.
    kept = FileAction(shown_path(draft.root, draft.file), "keep", forcible=False)
    return [*changes, save(draft.file, draft.text) if draft.text else kept]


def member_warnings(draft: DraftWorkspace) -> list[Problem]:
    warnings = []
    for id, member in draft.definition.members.items():
        if not (member.root / ".git").exists():
            if not member.url:
                warnings.append(f"{id} is missing; clone it to {member.root}")
        elif not Repository(member.root).resolve("HEAD"):
            warnings.append(f"{id} has no commit yet, and a batch needs one in each repository")
        if draft.text and has_config(member.root):
            warnings.append(f"{id} has a config of its own, which is not read while it is in the workspace")
    return list(map(Problem, warnings))
