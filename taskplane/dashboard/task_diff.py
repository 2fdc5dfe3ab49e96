"""A task's diff for the page: a list of its files, and the lines of one file on demand."""

import os
import re
import stat
from urllib.parse import quote, unquote_to_bytes

from taskplane.core.scheduling.file_scopes import is_lock_file
from taskplane.dashboard.diff_lines import LEXED_CONTEXT, MAX_PATCH_BYTES, FileDiff, file_diff
from taskplane.dashboard.task_sources import TaskSources
from taskplane.git.comparison import ChangedFile
from taskplane.util.errors import UserError, describe
from taskplane.util.model import Model
from taskplane.util.redaction import redacted
from taskplane.util.roots import shown_id

_GENERATED = re.compile(
    r"[._](min|bundle|pb|pb2|pb2_grpc|gen|generated)\.\w+$|\.(map|snap)$|(^|/)(node_modules|__generated__)/"
)
_FILE_TYPES = {
    stat.S_IFREG: "a file",
    stat.S_IFLNK: "a symbolic link",
    stat.S_IFLNK | stat.S_IFDIR: "a submodule",
}


class FileId(Model):
    """The paths are URL-encoded, as a file's name need not be valid text."""

    repo: str
    part: int  # Which of the task's comparisons in that repository has the file.
    path: str
    old_path: str


class FileEntry(Model):
    id: FileId
    name: str  # In a workspace, it starts with the repository's ID.
    labels: list[str]
    lines: tuple[int, int] | None
    is_generated: bool
    version: str


class DiffListing(Model):
    files: list[FileEntry]
    problems: list[str]
    checkpoint_from: str | None


def list_diff(sources: TaskSources) -> DiffListing:
    files, problems = list[FileEntry](), list[str]()
    for repo in sources.commits.repos:
        try:
            with sources.comparisons(repo) as comparisons:
                for part, comparison in enumerate(comparisons):
                    changed = comparison.files(sources.commits.records(repo))
                    marked = comparison.generated([file.path for file in changed])
                    files += (_entry(repo, part, file, marked.get(file.path)) for file in changed)
        except UserError as error:
            problems.append(describe(error))
    return DiffListing(files=files, problems=list(dict.fromkeys(problems)), checkpoint_from=sources.node)


def read_file_diff(sources: TaskSources, id: FileId, context: int, limit: int) -> FileDiff:
    if id.repo not in sources.commits.repos:
        raise UserError("the task does not change that repository")
    old_path, path = (os.fsdecode(unquote_to_bytes(each)) for each in (id.old_path, id.path))
    with sources.comparisons(id.repo) as comparisons:
        if not 0 <= id.part < len(comparisons):
            raise UserError("the task's diff has changed")
        patch = comparisons[id.part].patch([old_path, path], LEXED_CONTEXT, MAX_PATCH_BYTES)
    return file_diff(patch, path, min(context, LEXED_CONTEXT), limit)


def _entry(repo: str, part: int, file: ChangedFile, is_marked_generated: bool | None) -> FileEntry:
    looks_generated = is_lock_file(file.path) or bool(_GENERATED.search(file.path))
    is_generated = looks_generated if is_marked_generated is None else is_marked_generated
    labels = _labels(file)
    if part:
        labels.append("in a revision")
    path, old_path = (quote(os.fsencode(each)) for each in (file.path, file.old_path))
    return FileEntry(
        id=FileId(repo=repo, part=part, path=path, old_path=old_path),
        name="/".join(filter(None, [shown_id(repo), _shown(file.path)])),
        labels=[*labels, "generated"] if is_generated else labels,
        lines=file.lines,
        is_generated=is_generated,
        version=file.version,
    )


def _labels(file: ChangedFile) -> list[str]:
    old, new = int(file.old_mode, 8), int(file.new_mode, 8)
    kind = _FILE_TYPES[stat.S_IFMT(new or old)]
    if not (old and new):
        details = [] if stat.S_ISREG(new or old) else [kind]
        return ["new" if new else "deleted", *details, *(["executable"] if new & stat.S_IXUSR else [])]
    labels = [f"renamed from {_shown(file.old_path)}"] if file.old_path != file.path else []
    if stat.S_IFMT(old) != stat.S_IFMT(new):
        labels.append(f"was {_FILE_TYPES[stat.S_IFMT(old)]}, now {kind}")
    elif old != new:
        labels.append("now executable" if new & stat.S_IXUSR else "no longer executable")
    return labels


def _shown(path: str) -> str:
    return redacted(os.fsencode(path).decode(errors="replace"))
