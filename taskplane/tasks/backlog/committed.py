"""Task folders as commits have them. Paths are from the repository's root."""

import posixpath
import re

from taskplane.git.command import git
from taskplane.git.edits import Edit, edits_in
from taskplane.git.repository import Repository
from taskplane.tasks.backlog.discovery import ARCHIVE
from taskplane.tasks.task import DONE_FILE

# How the subject begins of each commit that only carries the operator's task folders to the lanes.
_STAGING = "^Add (the batch's )?task folders"
_ARCHIVE = re.compile(rf"(?<![^/]){ARCHIVE}/", re.IGNORECASE)


def unarchived(path: str) -> str:
    return _ARCHIVE.sub("", path)


def done_folders(repository: Repository, commit: str) -> set[str]:
    """Those of the finished tasks. One in an archive also counts where it was before."""
    folders = {folder for folder, name in map(posixpath.split, repository.blobs(commit)) if name == DONE_FILE}
    return folders | {*map(unarchived, folders)}


def is_staging(edit: Edit) -> bool:
    return bool(re.match(_STAGING, edit.message))


def staging_commits(repository: Repository, commits: str) -> list[str]:
    """Oldest first."""
    search = ("rev-list", "--topo-order", "--reverse", "--no-merges", "-E", f"--grep={_STAGING}")
    return git(repository.root, *search, commits, "--").stdout.split()


def staged_edits(repository: Repository, commits: str) -> dict[str, list[Edit]]:
    """What the batches among these commits were given, by path."""
    found = edits_in(repository, commits, "-E", f"--grep={_STAGING}")
    return {path: staged for path, edits in found.items() if (staged := list(filter(is_staging, edits)))}
