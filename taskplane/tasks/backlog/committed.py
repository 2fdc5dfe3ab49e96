"""Task folders in git commits. Paths are relative to the repository root."""

import posixpath
import re
from collections.abc import Collection, Iterable

from taskplane.git.command import git
from taskplane.git.edits import FileEdit, edits_between, edits_in
from taskplane.git.repository import Repository
from taskplane.tasks.backlog.discovery import ARCHIVE
from taskplane.tasks.task import CONTEXT_FILE, DONE_FILE, PROMPT_FILE

# Matches the subject of a staging commit, which only carries the operator's task folders to the lanes.
_STAGING_SUBJECT = "^Add (the batch's )?task folders"
_ARCHIVE = re.compile(rf"(?<![^/]){ARCHIVE}/", re.IGNORECASE)


def without_archive(path: str) -> str:
    return _ARCHIVE.sub("", path)


def done_folders(repository: Repository, commit: str) -> set[str]:
    """Return the folders of the tasks finished in `commit`. An archived task also counts at its old path."""
    return folders_marked_done(repository.blobs(commit))


def newly_done_folders(repository: Repository, old: str, new: str) -> set[str]:
    edits = edits_between(repository, old, new).values()
    after = folders_marked_done(edit.path for edit in edits if edit.after.exists)
    return after - folders_marked_done(edit.path for edit in edits if edit.before.exists)


def folders_marked_done(paths: Iterable[str]) -> set[str]:
    folders = {folder for folder, name in map(posixpath.split, paths) if name == DONE_FILE}
    return folders | {*map(without_archive, folders)}


def ignored_records(repository: Repository, paths: Collection[str]) -> set[str]:
    """Return the `paths` that are in the folders of git-ignored tasks, or are ignored in their areas."""
    folders = {folder for folder, name in map(posixpath.split, paths) if name in (PROMPT_FILE, DONE_FILE)}
    prompts = repository.ignored([f"{folder}/{PROMPT_FILE}" for folder in folders]) if folders else set()
    if not (ignored := tuple(prompt.removesuffix(PROMPT_FILE) for prompt in prompts)):
        return set()
    areas = tuple(
        {posixpath.join(posixpath.dirname(folder.rstrip("/")), "") or CONTEXT_FILE for folder in ignored}
    )
    own = {path for path in paths if path.startswith(ignored)}
    others = [path for path in paths if path.startswith(areas) and path not in own]
    return own | (repository.ignored(others) if others else set())


def added_ignored_records(repository: Repository, base: str, tip: str) -> set[str]:
    """Return the ignored tasks' files that `tip` has and `base` lacks. They are never delivered."""
    edits = edits_between(repository, base, tip).values()
    return ignored_records(repository, [edit.path for edit in edits if not edit.before.exists])


def is_staging_message(message: str) -> bool:
    return bool(re.match(_STAGING_SUBJECT, message))


def is_staging_edit(edit: FileEdit) -> bool:
    return is_staging_message(edit.message)


def staging_commits(repository: Repository, commits: str) -> list[str]:
    """List the commits in a range that only add a batch's task folders, oldest first."""
    search = ("rev-list", "--topo-order", "--reverse", "--no-merges", "-E", f"--grep={_STAGING_SUBJECT}")
    return git(repository.root, *search, commits, "--").stdout.split()


def staged_edits(repository: Repository, commits: str) -> dict[str, list[FileEdit]]:
    """Return the edits that the staging commits in a range made, by path."""
    found = edits_in(repository, commits, "-E", f"--grep={_STAGING_SUBJECT}")
    return {path: staged for path, edits in found.items() if (staged := list(filter(is_staging_edit, edits)))}
