"""New files that an agent left behind, and that are no part of its work."""

import re
from pathlib import PurePosixPath

from taskplane.git.commits import commit_files
from taskplane.git.repository import literal_pathspecs
from taskplane.git.status import WorktreeStatus
from taskplane.runner.guards.findings import InspectedWork
from taskplane.runner.guards.ignored_files import looks_like_source

_MERGE_BACKUP = re.compile(r".+(\.orig|\.rej|_(BACKUP|BASE|LOCAL|REMOTE)_\d+(\.\w+)?)")


def set_scratch_aside(work: InspectedWork, status: WorktreeStatus, finished_from: str | None) -> None:
    """Pin and delete them.

    `finished_from` is the commit at which a call began in which the worker finished its steps.
    """
    worktree, brought = work.worktree, work.worktree.supplied.copied_files()
    new = {path for path in work.without_records(status.untracked) if path[-1] != "/"} - {*brought}
    scratch, needed = {path for path in new if _MERGE_BACKUP.fullmatch(path)}, list[str]()
    outside = new - work.covered(work.job.file_scope, new) if work.job.file_scope else set()
    # Only a worker that committed all else has left these out on purpose.
    is_clean = not work.without_records(status.changed)
    if outside and finished_from and is_clean and (changed := _committed_since(work, finished_from)):
        scratch |= outside
        needed = [path for path in sorted(outside) if _may_be_needed(work, path, changed)]
    if not scratch:
        return
    commit = commit_files(worktree, sorted(scratch), "Scratch files")
    text = f"Uncommitted new files were left out as scratch: {work.listed(sorted(scratch))}. "
    text += f"They are kept in {work.keep(commit)}."
    for path in scratch:
        (worktree.path / path).unlink()
    if needed:
        advice = (
            f"Your commits seem to need {work.listed(needed)}. If so, run `git checkout {commit} -- PATH`."
        )
        work.findings.doubt(text, advice)
    else:
        work.findings.note_repair(text)


def _committed_since(work: InspectedWork, commit: str) -> list[str]:
    head = work.worktree.git("rev-parse", "-q", "--verify", "HEAD", accept=(0, 1)).line
    return work.without_records(work.worktree.repository.changed_paths(commit, head)) if head else []


def _may_be_needed(work: InspectedWork, path: str, changed: list[str]) -> bool:
    """`git commit -a` misses a new file, also one that was renamed with `mv` or that the change imports."""
    worktree, file = work.worktree, PurePosixPath(path)
    gone = (each for each in changed if not (worktree.path / each).exists())
    if any(PurePosixPath(each).suffix == file.suffix for each in gone):
        return True
    name = file.stem if looks_like_source(work, path) else file.name
    search = ("grep", "-qFw", "-e", name, "--", *literal_pathspecs(changed[:1000]))
    return worktree.git(*search, accept=(0, 1)).code == 0
