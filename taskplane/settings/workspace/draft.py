"""The workspace that `init` makes, joins or completes, before anything is written."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from taskplane.git.transfer import is_url, is_vacant
from taskplane.settings.detection.starter_config import starter_area
from taskplane.settings.files.names import (
    MANIFEST_FILE,
    POINTER_FILE,
    SHARED_FOLDER,
    WORKSPACE_FILE,
    has_config,
)
from taskplane.settings.files.sources import project_sources
from taskplane.settings.files.yaml_documents import edit_yaml
from taskplane.settings.models.config import DEFAULT_TASKS_FOLDER
from taskplane.settings.models.known_keys import AREAS
from taskplane.settings.workspace.definition import Definition, repo_id, unknown_repo
from taskplane.settings.workspace.manifest import Manifest, read_manifest
from taskplane.settings.workspace.pointer import Pointer, find_workspace_file, read_pointer
from taskplane.settings.workspace.survey import default_branch, repositories_in, task_area
from taskplane.settings.workspace.workspace import Workspace
from taskplane.settings.workspace.workspace_file import read_definition
from taskplane.util.errors import UserError
from taskplane.util.roots import RepoRoot, WorkspaceRoot

_HEADER = "# The repositories of this workspace, with paths from the folder that holds `.pi/`.\n"

Folders = dict[str, str]  # Of each repository, by its ID, from the workspace's root.


@dataclass(frozen=True)
class Draft(Workspace):
    """It answers as the workspace will, so that a dry run checks the settings too."""

    layout: Definition
    pointer: Pointer | None  # None where the workspace has a config of its own.
    tasks_folder: str  # For the area of a new config.
    text: str | None = None  # That of the workspace's file, if it is new.

    @cached_property
    def file(self) -> Path:
        return find_workspace_file(self.root) or self.root / ".pi" / WORKSPACE_FILE

    @cached_property
    def definition(self) -> Definition:
        return self.layout

    @property
    def config_root(self) -> Path:
        return self.pointer.target(self.layout) if self.pointer else self.root

    def pointer_warning(self) -> None:
        return None


@dataclass(frozen=True)
class Wishes:
    config_repo: str | None
    tasks_root: str | None
    force: bool


def draft_workspace(found: Workspace, here: Path, wishes: Wishes) -> Draft | None:
    """None in a project of one repository. `found` is the project that the folder `here` belongs to."""
    if not _is_part_of(found, here) and (checkouts := repositories_in(here)):
        return _new(WorkspaceRoot(here), checkouts, wishes)
    if layout := found.definition:
        folders = {id: posixpath.relpath(member.root, found.root) for id, member in layout.members.items()}
        home = _config_repo(found.root, folders, wishes) or layout.packet_repo
        return _draft(found.root, layout, home, wishes)
    if wishes.config_repo:
        raise UserError("--config-repo is for a workspace", hint="run it in the folder of the repositories")
    return None


def _is_part_of(found: Workspace, here: Path) -> bool:
    roots = found.repositories().values() if found.definition else ()
    return any(here == found.root or here.is_relative_to(root) or root.is_relative_to(here) for root in roots)


def _new(root: WorkspaceRoot, checkouts: list[RepoRoot], wishes: Wishes) -> Draft:
    present = _with_ids({}, checkouts)
    checkout = RepoRoot(
        root / present[_config_repo(root, present, wishes) or _likeliest(root, present, wishes)]
    )
    team = read_manifest(root, checkout / SHARED_FOLDER / MANIFEST_FILE)
    folders = _with_ids(_listed(root, team), checkouts)
    home = next(id for id in folders if folders[id] == checkout.name)
    repos = {id: _entry(root, path) for id, path in folders.items()}

    def with_tasks_in(folder: str) -> Draft:
        folder = _from_root(folder, folders, home)
        routing = {
            "tasks_root": folder,
            "default_repo": team.routing.default_repo or home,
            "task_packet_repo": _holder(folder, folders),
            "strict": team.routing.strict,
        }
        text = edit_yaml(_HEADER, lambda data: data.update(repos=repos, routing=routing))
        try:
            layout = read_definition(root, root / ".pi" / WORKSPACE_FILE, text)
        except UserError as error:
            hint = (
                f"choose another --config-repo or --tasks-root, or correct {MANIFEST_FILE} if {home} has one"
            )
            raise UserError(f"the workspace would not be valid:\n{error}", hint=hint) from None
        return replace(_draft(root, layout, home, wishes), text=text)

    chosen = (wishes.force and wishes.tasks_root) or team.routing.tasks_root
    draft = with_tasks_in(chosen or wishes.tasks_root or _likeliest_area(root, checkout, checkouts))
    areas = [] if chosen or wishes.force else _areas(draft)  # Only a draft knows where its config is.
    return with_tasks_in(posixpath.commonpath(areas) or ".") if areas else draft


def _draft(root: WorkspaceRoot, layout: Definition, home: str, wishes: Wishes) -> Draft:
    pointer = _pointer(root, layout, home, wishes)
    for id in (layout.packet_repo, *([pointer.repo] if pointer else [])):
        member = layout.members[id]
        if is_vacant(member.root):  # Files written there would be in the way of its clone.
            raise UserError(f"repository {id} is not at {member.root}", hint="clone it there first")
    folders = {id: posixpath.relpath(member.root, root) for id, member in layout.members.items()}
    folder = wishes.tasks_root and _from_root(wishes.tasks_root, folders, layout.packet_repo)
    return Draft(root, layout, pointer, folder or layout.tasks_root)


def _pointer(root: WorkspaceRoot, layout: Definition, home: str, wishes: Wishes) -> Pointer | None:
    if has_config(root):
        if wishes.config_repo:
            raise UserError(
                f"--config-repo has no effect while {root} has a config of its own",
                hint=f"move that config to {SHARED_FOLDER}/ in {home}, and run this again",
            )
        return None
    fresh, hint = Pointer(f".pi/{POINTER_FILE}", home, SHARED_FOLDER), "delete it, and run this again"
    try:
        kept = read_pointer(root) or fresh
        kept.target(layout)
    except UserError as error:
        if wishes.force:
            return fresh
        raise UserError(str(error), hint=f"correct the file; or {hint}") from None
    if not wishes.config_repo or kept.repo == home:
        return kept
    if wishes.force:
        return fresh
    raise UserError(f"{kept.name} already names {kept.repo} as the config's repository", hint=hint)


def _config_repo(root: WorkspaceRoot, folders: Folders, wishes: Wishes) -> str | None:
    """The one that was asked for, by its ID or its folder, or else the one that has a workspace's config."""
    if not (name := (wishes.config_repo or "").rstrip("/")):
        return next((id for id, folder in folders.items() if has_config(root / folder / SHARED_FOLDER)), None)
    id = next((id for id, folder in folders.items() if folder == name), name.lower())
    if id not in folders:
        raise UserError(f"--config-repo is {unknown_repo(id, folders)}")
    return id


def _likeliest(root: WorkspaceRoot, folders: Folders, wishes: Wishes) -> str:
    def rank(id: str) -> tuple[bool, ...]:
        checkout = RepoRoot(root / folders[id])
        is_wanted = _holder(posixpath.normpath(wishes.tasks_root or "."), folders) == id
        return is_wanted, not checkout.is_symlink(), bool(task_area(checkout)), has_config(checkout)

    return max(folders, key=rank)


def _likeliest_area(root: WorkspaceRoot, home: RepoRoot, checkouts: list[RepoRoot]) -> str:
    inside = (each for each in (home, *checkouts) if each.resolve().is_relative_to(root))
    found = (f"{each.name}/{area}" for each in inside if (area := task_area(each)))
    return next(found, f"{home.name}/{DEFAULT_TASKS_FOLDER}")


def _with_ids(known: Folders, checkouts: list[RepoRoot]) -> Folders:
    folders = dict(known)
    # A name that is an ID already keeps it.
    for name in sorted((each.name for each in checkouts), key=lambda name: repo_id(name) != name):
        if name not in folders.values():
            folders[repo_id(name, folders)] = name
    return dict(sorted(folders.items()))


def _listed(root: WorkspaceRoot, team: Manifest) -> Folders:
    folders: Folders = {}
    for repo in team.repos:
        path = posixpath.normpath(repo.path)
        # A path may also start at the config's repository, as `../web` does.
        beside = path.removeprefix("../")
        folders[repo_id(repo.name, folders)] = beside if (root / beside).is_dir() else path
    return folders


def _entry(root: WorkspaceRoot, path: str) -> dict[str, str]:
    branch = (root / path / ".git").exists() and default_branch(RepoRoot(root / path))
    is_ambiguous = is_url(path) or path.startswith("~")
    return {"path": f"./{path}" if is_ambiguous else path} | ({"default_branch": branch} if branch else {})


def _holder(path: str, folders: Folders) -> str | None:
    holders = [id for id, folder in folders.items() if PurePosixPath(path).is_relative_to(folder)]
    return max(holders, key=lambda id: len(folders[id]), default=None)


def _from_root(path: str, folders: Folders, repo: str) -> str:
    """A path that starts in no repository is taken to start in `repo`."""
    path = starter_area(path).path
    return path if _holder(path, folders) else posixpath.normpath(f"{folders[repo]}/{path}")


def _areas(draft: Draft) -> list[str]:
    layers = (source.layer(source.text()) for source in project_sources(draft))
    return [
        entry.value.lstrip("/")
        for layer in layers
        for key, entry in layer.entries.items()
        if key[:2] == AREAS and key[3:] == ("path",) and isinstance(entry.value, str)
    ]
