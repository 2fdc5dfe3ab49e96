"""What each landed task changed: the journal names its merge commits, and git counts their lines."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.git.command import GitError
from taskplane.git.diffs import FileStat, numstats
from taskplane.util.roots import shown_id
from taskplane.views.report.model import ChangeSummary, FileChange
from taskplane.worktrees.run_paths import RunPaths


def task_changes(
    batch: BatchState, layout: RunPaths, merges: dict[str, e.Commits]
) -> dict[str, ChangeSummary]:
    """Without the tasks of which git lacks a commit."""
    stats: dict[str, dict[str, list[FileStat]]] = {repo: {} for repo in layout.repositories}
    for repo, repository in layout.repositories.items():
        if repository.exists() and (commits := [each[repo] for each in merges.values() if repo in each]):
            with suppress(GitError):  # It has a commit, but not all of its files.
                stats[repo] = numstats(repository, commits)
    placement = batch.start.placement
    folders = {PurePosixPath(placement.folder_of(state.task)) for state in batch.tasks.values()}

    def is_record(repo: str, stat: FileStat) -> bool:
        return repo == placement.repo and not folders.isdisjoint(PurePosixPath(stat.path).parents)

    return {
        id: total(
            _file_change(repo, stat)
            for repo, commit in commits.items()
            for stat in stats[repo][commit]
            if not is_record(repo, stat)
        )
        for id, commits in merges.items()
        if commits and all(commit in stats[repo] for repo, commit in commits.items())
    }


def total(changes: Iterable[FileChange]) -> ChangeSummary:
    """A file that comes up again counts once, with all of its lines."""
    files: dict[tuple[str | None, str], FileChange] = {}
    for each in changes:
        if earlier := files.get(key := (each.repo_id, each.path)):
            sums = {
                "binary": earlier.binary or each.binary,
                "lines_added": earlier.lines_added + each.lines_added,
                "lines_removed": earlier.lines_removed + each.lines_removed,
            }
            each = earlier.model_copy(update=sums)
        files[key] = each
    return ChangeSummary(
        files_changed=len(files),
        binary_files=sum(each.binary for each in files.values()),
        lines_added=sum(each.lines_added for each in files.values()),
        lines_removed=sum(each.lines_removed for each in files.values()),
        files=list(files.values()),
    )


def _file_change(repo: str, stat: FileStat) -> FileChange:
    added, removed = stat.lines or (0, 0)
    return FileChange(
        repo_id=shown_id(repo),
        path=_readable(stat.path),
        renamed_from=stat.old_path and _readable(stat.old_path),
        binary=stat.lines is None,
        lines_added=added,
        lines_removed=removed,
    )


def _readable(path: str) -> str:
    """A file's name need not be UTF-8."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
