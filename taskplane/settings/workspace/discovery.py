"""Finds the project that a folder belongs to, and inspects a folder of repositories for `init`."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from taskplane.git.command import git, top_level
from taskplane.git.private_repo.repository import original_folder
from taskplane.git.repository import Repository
from taskplane.settings.files.names import has_config
from taskplane.settings.workspace.definition import read_definition
from taskplane.settings.workspace.pointer import find_workspace_file
from taskplane.util.errors import UserError
from taskplane.util.roots import RepoRoot, WorkspaceRoot

ROOT_VARIABLE = "TASKPLANE_WORKSPACE_ROOT"
BACK_LINK = "taskplane-workspace"  # The name of the file that `link_back` writes in a git folder.
# Task folders that lie deeper are more often test data than a backlog.
_PROMPTS = [f":(glob){'*/' * depth}[A-Za-z]*-[0-9]*/PROMPT.md" for depth in (1, 2, 3)]


def find_root(start: Path) -> WorkspaceRoot:
    """Return the workspace that lists this repository, or else the nearest folder in it with a config."""
    start = start.resolve()
    top = top_level(start)
    # A repository that no workspace lists is a project of its own, so the search ends at its top.
    folders = _self_and_parents(start)
    roots = (root for root in folders if top == Path(root) or has_config(root) or find_workspace_file(root))
    nearest = next(roots, None)
    if top:
        for file, root in _workspaces(start, top).items():
            if (root == nearest and not _is_lane(top)) or _is_member(root, file, top):
                return root
    elif not nearest:
        nearest = next(filter(find_workspace_file, _root_from_environment()), None)
    return nearest or WorkspaceRoot(start)


def link_back(member: RepoRoot, root: WorkspaceRoot) -> None:
    """Record the workspace's root in a repository that lies outside it, so that `find_root` finds it."""
    if not member.is_relative_to(root) and (folder := common_git_folder(member)):
        with suppress(OSError):  # It is a convenience, and the repository may be read-only.
            (folder / BACK_LINK).write_bytes(os.fsencode(root) + b"\n")


def _self_and_parents(folder: Path) -> list[WorkspaceRoot]:
    return [WorkspaceRoot(ancestor) for ancestor in (folder, *folder.parents)]


def _root_from_environment() -> list[WorkspaceRoot]:
    named = os.environ.get(ROOT_VARIABLE)
    return [WorkspaceRoot(Path(os.path.realpath(named)))] if named else []


def _workspaces(start: Path, top: RepoRoot) -> dict[Path, WorkspaceRoot]:
    """Map workspace files to their roots, the likeliest first. A pointer's folder counts as the root."""
    return {file: root for root in _candidates(start, top) if (file := find_workspace_file(root))}


def _candidates(start: Path, top: RepoRoot) -> Iterator[WorkspaceRoot]:
    folder = common_git_folder(top)
    if folder and _is_lane(top):  # A workspace file in a lane is only a copy.
        yield from _self_and_parents(top.parent)
        yield from _self_and_parents(folder.parent)
    else:
        yield from _self_and_parents(start)
    if folder:
        with suppress(OSError):
            yield WorkspaceRoot(Path(os.fsdecode((folder / BACK_LINK).read_bytes().removesuffix(b"\n"))))
    yield from _root_from_environment()


def _is_member(root: WorkspaceRoot, file: Path, top: RepoRoot) -> bool:
    original = common_git_folder(top) if _is_lane(top) else None  # The git folder of a lane's checkout.
    try:
        members = [member.root for member in read_definition(root, file).members.values()]
    except UserError:
        # A typo must not turn a member into a project of its own, nor stop the repositories beside it.
        checkout = original.parent if original else top
        return checkout == root or (file.is_file() and os.fsencode(checkout.name) in file.read_bytes())
    return top in members or (original is not None and original in map(common_git_folder, members))


def _is_lane(top: RepoRoot) -> bool:
    return ".worktrees" in top.parts and (top / ".git").is_file()


def common_git_folder(checkout: RepoRoot) -> Path | None:
    """Return the git folder that all worktrees of a checkout share. For a lane, return the original's."""
    if not (checkout / ".git").is_file():  # The usual case needs no process.
        return checkout / ".git" if (checkout / ".git").is_dir() else None
    found = git(checkout, "rev-parse", "--path-format=absolute", "--git-common-dir", accept=(0, 128))
    return None if found.code else original_folder(Path(found.line))


def repositories_in(folder: Path) -> list[RepoRoot]:
    """List the repositories directly inside `folder`, each once, or none if `folder` is tracked by git."""
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    checkouts = [RepoRoot(child) for child in children if os.path.exists(child / ".git")]  # noqa: PTH110 (it never raises)
    if not checkouts or _is_tracked(folder):
        return []
    found: dict[Path, RepoRoot] = {}
    # The main checkout is preferred to a symlink to it, and to its worktrees.
    for checkout in sorted(checkouts, key=lambda path: (path.is_symlink(), (path / ".git").is_file(), path)):
        if top_level(checkout) == checkout.resolve() and (shared := common_git_folder(checkout)):
            found.setdefault(shared.resolve(), checkout)
    return sorted(found.values())


def guess_default_branch(root: RepoRoot) -> str | None:
    repository = Repository(root)
    remote = git(root, "symbolic-ref", "-q", "refs/remotes/origin/HEAD", accept=(0, 1, 128)).line
    likely = (remote.removeprefix("refs/remotes/origin/"), "main", "master")
    return next(filter(repository.branch_tip, filter(None, likely)), None) or repository.current_branch()


def find_task_area(root: RepoRoot) -> str | None:
    """Return the folder with the most task folders, relative to the repository's root."""
    prompts = git(root, "ls-files", "-zco", "--exclude-standard", "--", *_PROMPTS, accept=(0, 128)).fields
    areas = Counter(str(PurePosixPath(prompt).parents[1]).removesuffix("/archive") for prompt in prompts)
    return max(areas, key=areas.__getitem__, default=None)


def _is_tracked(folder: Path) -> bool:
    """Whether `folder` is part of a repository. One above it that tracks nothing here does not count."""
    top = top_level(folder)
    return top is not None and (top == folder or bool(git(folder, "ls-files", "-z").fields))
