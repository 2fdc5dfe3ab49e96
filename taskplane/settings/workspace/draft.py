"""Plans the workspace that `init` creates, joins or completes, before anything is written."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from taskplane.git.transfer import is_missing_or_empty, is_url
from taskplane.settings.detection.starter_config import starter_area
from taskplane.settings.files import names
from taskplane.settings.files.names import MANIFEST_FILE, SHARED_FOLDER, has_config
from taskplane.settings.files.sources import project_sources
from taskplane.settings.files.yaml_documents import edit_yaml
from taskplane.settings.models.known_keys import AREAS
from taskplane.settings.models.task_runner import DEFAULT_TASKS_FOLDER
from taskplane.settings.workspace.definition import (
    WorkspaceDefinition,
    describe_unknown_repo,
    read_definition,
    repo_id,
)
from taskplane.settings.workspace.discovery import find_task_area, guess_default_branch, repositories_in
from taskplane.settings.workspace.layout import Workspace
from taskplane.settings.workspace.manifest import WorkspaceManifest, read_manifest
from taskplane.settings.workspace.pointer import ConfigPointer, find_workspace_file, read_pointer
from taskplane.util.errors import UserError
from taskplane.util.roots import RepoRoot, WorkspaceRoot

_HEADER = "# The repositories of this workspace, with paths from the folder that holds `.pi/`.\n"

RepoFolders = dict[str, str]  # Maps each repository's ID to its folder, relative to the workspace's root.


@dataclass(frozen=True)
class DraftWorkspace(Workspace):
    """A workspace whose files may not exist yet, so that a dry run can check the settings too."""

    planned: WorkspaceDefinition
    pointer: ConfigPointer | None  # None where the workspace has a config of its own.
    tasks_folder: str  # The folder of the task area in a new config.
    text: str | None = None  # The text of the workspace file, if the file is new.

    @cached_property
    def file(self) -> Path:
        return find_workspace_file(self.root) or self.root / ".pi" / names.WORKSPACE_FILE

    @cached_property
    def definition(self) -> WorkspaceDefinition:
        return self.planned

    @property
    def config_root(self) -> Path:
        return self.pointer.target(self.planned) if self.pointer else self.root

    def pointer_warning(self) -> None:
        return None


@dataclass(frozen=True)
class InitFlags:
    """The flags of `init` that affect a workspace."""

    config_repo: str | None
    tasks_root: str | None
    force: bool


def draft_workspace(found: Workspace, here: Path, flags: InitFlags) -> DraftWorkspace | None:
    """Plan the workspace at `here`, which is in the project `found`. A single repository gives None."""
    if not _is_part_of(found, here) and (checkouts := repositories_in(here)):
        return _draft_new(WorkspaceRoot(here), checkouts, flags)
    if definition := found.definition:
        config_repo = _find_config_repo(found.root, _member_folders(found.root, definition), flags)
        return _draft_from(found.root, definition, config_repo or definition.tasks_repo, flags)
    if flags.config_repo:
        raise UserError("--config-repo is for a workspace", hint="run it in the folder of the repositories")
    return None


def _member_folders(root: WorkspaceRoot, definition: WorkspaceDefinition) -> RepoFolders:
    return {id: posixpath.relpath(member.root, root) for id, member in definition.members.items()}


def _is_part_of(found: Workspace, here: Path) -> bool:
    roots = found.repositories().values() if found.definition else ()
    return any(here == found.root or here.is_relative_to(root) or root.is_relative_to(here) for root in roots)


def _draft_new(root: WorkspaceRoot, checkouts: list[RepoRoot], flags: InitFlags) -> DraftWorkspace:
    present = _assign_ids({}, checkouts)
    present_id = _find_config_repo(root, present, flags) or _guess_config_repo(root, present, flags)
    checkout = RepoRoot(root / present[present_id])
    manifest = read_manifest(root, checkout / SHARED_FOLDER / MANIFEST_FILE)
    folders = _assign_ids(_manifest_folders(root, manifest), checkouts)
    config_repo = next(id for id in folders if folders[id] == checkout.name)
    repos = {id: _repo_entry(root, path) for id, path in folders.items()}

    def with_tasks_in(folder: str) -> DraftWorkspace:
        folder = _from_root(folder, folders, config_repo)
        routing = {
            "tasks_root": folder,
            "default_repo": manifest.routing.default_repo or config_repo,
            "task_packet_repo": _containing_repo(folder, folders),
            "strict": manifest.routing.strict,
        }
        text = edit_yaml(_HEADER, lambda data: data.update(repos=repos, routing=routing))
        try:
            definition = read_definition(root, root / ".pi" / names.WORKSPACE_FILE, text)
        except UserError as error:
            hint = "choose another --config-repo or --tasks-root, "
            hint += f"or correct {MANIFEST_FILE} if {config_repo} has one"
            raise UserError(f"the workspace would not be valid:\n{error}", hint=hint) from None
        return replace(_draft_from(root, definition, config_repo, flags), text=text)

    chosen = (flags.force and flags.tasks_root) or manifest.routing.tasks_root
    draft = with_tasks_in(chosen or flags.tasks_root or _guess_area(root, checkout, checkouts))
    # Only a draft knows where its config is, and an existing config may name other areas.
    areas = [] if chosen or flags.force else _configured_areas(draft)
    return with_tasks_in(posixpath.commonpath(areas) or ".") if areas else draft


def _draft_from(
    root: WorkspaceRoot, definition: WorkspaceDefinition, config_repo: str, flags: InitFlags
) -> DraftWorkspace:
    pointer = _choose_pointer(root, definition, config_repo, flags)
    needed = [definition.tasks_repo, pointer.repo] if pointer else [definition.tasks_repo]
    for id in needed:
        member = definition.members[id]
        if is_missing_or_empty(member.root):  # Files written there would be in the way of its clone.
            raise UserError(f"repository {id} is not at {member.root}", hint="clone it there first")
    folders = _member_folders(root, definition)
    folder = flags.tasks_root and _from_root(flags.tasks_root, folders, definition.tasks_repo)
    return DraftWorkspace(root, definition, pointer, folder or definition.tasks_root)


def _choose_pointer(
    root: WorkspaceRoot, definition: WorkspaceDefinition, config_repo: str, flags: InitFlags
) -> ConfigPointer | None:
    if has_config(root):
        if flags.config_repo:
            raise UserError(
                f"--config-repo has no effect while {root} has a config of its own",
                hint=f"move that config to {SHARED_FOLDER}/ in {config_repo}, and run this again",
            )
        return None
    default = ConfigPointer(f".pi/{names.POINTER_FILE}", config_repo, SHARED_FOLDER)
    hint = "delete it, and run this again"
    try:
        existing = read_pointer(root) or default
        existing.target(definition)
    except UserError as error:
        if flags.force:
            return default
        raise UserError(str(error), hint=f"correct the file; or {hint}") from None
    if not flags.config_repo or existing.repo == config_repo:
        return existing
    if flags.force:
        return default
    raise UserError(f"{existing.name} already names {existing.repo} as the config's repository", hint=hint)


def _find_config_repo(root: WorkspaceRoot, folders: RepoFolders, flags: InitFlags) -> str | None:
    """Return the repository that `--config-repo` names by ID or folder, or else the one with a config."""
    if not (name := (flags.config_repo or "").rstrip("/")):
        return next((id for id, folder in folders.items() if has_config(root / folder / SHARED_FOLDER)), None)
    id = next((id for id, folder in folders.items() if folder == name), name.lower())
    if id not in folders:
        raise UserError(f"--config-repo is {describe_unknown_repo(id, folders)}")
    return id


def _guess_config_repo(root: WorkspaceRoot, folders: RepoFolders, flags: InitFlags) -> str:
    def rank(id: str) -> tuple[bool, ...]:
        checkout = RepoRoot(root / folders[id])
        is_wanted = _containing_repo(posixpath.normpath(flags.tasks_root or "."), folders) == id
        return is_wanted, not checkout.is_symlink(), bool(find_task_area(checkout)), has_config(checkout)

    return max(folders, key=rank)


def _guess_area(root: WorkspaceRoot, preferred: RepoRoot, checkouts: list[RepoRoot]) -> str:
    inside = (repo for repo in (preferred, *checkouts) if repo.resolve().is_relative_to(root))
    found = (f"{repo.name}/{area}" for repo in inside if (area := find_task_area(repo)))
    return next(found, f"{preferred.name}/{DEFAULT_TASKS_FOLDER}")


def _assign_ids(known: RepoFolders, checkouts: list[RepoRoot]) -> RepoFolders:
    folders = dict(known)
    # Names that are valid IDs go first, so that no other folder takes their ID.
    for name in sorted((checkout.name for checkout in checkouts), key=lambda name: repo_id(name) != name):
        if name not in folders.values():
            folders[repo_id(name, folders)] = name
    return dict(sorted(folders.items()))


def _manifest_folders(root: WorkspaceRoot, manifest: WorkspaceManifest) -> RepoFolders:
    folders: RepoFolders = {}
    for repo in manifest.repos:
        path = posixpath.normpath(repo.path)
        # A path may also start at the config's repository, as `../web` does.
        sibling = path.removeprefix("../")
        folders[repo_id(repo.name, folders)] = sibling if (root / sibling).is_dir() else path
    return folders


def _repo_entry(root: WorkspaceRoot, path: str) -> dict[str, str]:
    entry = {"path": f"./{path}" if is_url(path) or path.startswith("~") else path}
    if (root / path / ".git").exists() and (branch := guess_default_branch(RepoRoot(root / path))):
        entry["default_branch"] = branch
    return entry


def _containing_repo(path: str, folders: RepoFolders) -> str | None:
    holders = [id for id, folder in folders.items() if PurePosixPath(path).is_relative_to(folder)]
    return max(holders, key=lambda id: len(folders[id]), default=None)


def _from_root(path: str, folders: RepoFolders, repo: str) -> str:
    """Make `path` relative to the workspace's root. If it starts in no repository, it starts in `repo`."""
    path = starter_area(path).path
    return path if _containing_repo(path, folders) else posixpath.normpath(f"{folders[repo]}/{path}")


def _configured_areas(draft: DraftWorkspace) -> list[str]:
    layers = (source.layer(source.text()) for source in project_sources(draft))
    return [
        entry.value.lstrip("/")
        for layer in layers
        for key, entry in layer.entries.items()
        if key[:2] == AREAS and key[3:] == ("path",) and isinstance(entry.value, str)
    ]
