"""Which project a folder belongs to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskplane.git.command import git, top_level
from taskplane.git.private_repo.repository import original_folder
from taskplane.settings.files.names import has_config
from taskplane.settings.workspace.pointer import find_workspace_file
from taskplane.settings.workspace.workspace_file import read_definition
from taskplane.util.errors import UserError
from taskplane.util.roots import RepoRoot, WorkspaceRoot

ROOT_VARIABLE = "TASKPLANE_WORKSPACE_ROOT"
BACK_LINK = "taskplane-workspace"  # In the git folder of a member from which no walk upward finds it.


def find_root(start: Path) -> WorkspaceRoot:
    """The workspace that lists this repository. Else the nearest config, up to the repository's root."""
    start = start.resolve()
    top = top_level(start)
    limit = top and WorkspaceRoot(top)  # A repository that no workspace lists is a workspace of one.
    nearest = next(
        (each for each in _upward(start) if each == limit or has_config(each) or find_workspace_file(each)),
        None,
    )
    if top:
        for file, root in _workspaces(start, top).items():
            if (root == nearest and not _is_lane(top)) or _lists(root, file, top):
                return root
    elif not nearest:
        nearest = next(filter(find_workspace_file, _named_by_variable()), None)
    return nearest or WorkspaceRoot(start)


def link_back(member: RepoRoot, root: WorkspaceRoot) -> None:
    if not member.is_relative_to(root) and (folder := git_folder(member)):
        with suppress(OSError):  # It is a convenience, and the repository may be read-only.
            (folder / BACK_LINK).write_bytes(os.fsencode(root) + b"\n")


def _upward(folder: Path) -> list[WorkspaceRoot]:
    return [WorkspaceRoot(each) for each in (folder, *folder.parents)]


def _named_by_variable() -> list[WorkspaceRoot]:
    named = os.environ.get(ROOT_VARIABLE)
    return [WorkspaceRoot(Path(os.path.realpath(named)))] if named else []


def _workspaces(start: Path, top: RepoRoot) -> dict[Path, WorkspaceRoot]:
    """By their files, the likeliest first. A file that a pointer leads to is that of the pointer's folder."""
    return {file: root for root in _candidates(start, top) if (file := find_workspace_file(root))}


def _candidates(start: Path, top: RepoRoot) -> Iterator[WorkspaceRoot]:
    folder = git_folder(top)
    if folder and _is_lane(top):  # A workspace file in a lane is only a copy.
        yield from _upward(top.parent)
        yield from _upward(folder.parent)
    else:
        yield from _upward(start)
    if folder:
        with suppress(OSError):
            yield WorkspaceRoot(Path(os.fsdecode((folder / BACK_LINK).read_bytes().removesuffix(b"\n"))))
    yield from _named_by_variable()


def _lists(root: WorkspaceRoot, file: Path, top: RepoRoot) -> bool:

    lane_of = git_folder(top) if _is_lane(top) else None
    try:
        members = [member.root for member in read_definition(root, file).members.values()]
    except UserError:
        # A typo must not turn a member into a project of its own, nor stop the repositories beside it.
        checkout = lane_of.parent if lane_of else top
        return checkout == root or (file.is_file() and os.fsencode(checkout.name) in file.read_bytes())
    return top in members or (lane_of is not None and lane_of in map(git_folder, members))


def _is_lane(top: RepoRoot) -> bool:
    return ".worktrees" in top.parts and (top / ".git").is_file()


def git_folder(checkout: RepoRoot) -> Path | None:
    """The one that all its worktrees share. For a lane, that of the repository that it borrows from."""
    if not (checkout / ".git").is_file():  # The usual case needs no process.
        return checkout / ".git" if (checkout / ".git").is_dir() else None
    found = git(checkout, "rev-parse", "--path-format=absolute", "--git-common-dir", accept=(0, 128))
    return None if found.code else original_folder(Path(found.line))
