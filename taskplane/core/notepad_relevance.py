"""Choosing the notepad entries that go into a worker's prompt."""

import posixpath
import re
from collections.abc import Mapping, Sequence

import networkx as nx

from taskplane.core.models.notepad import NotepadEntry, NotepadExcerpt
from taskplane.core.scheduling.file_scopes import source_files
from taskplane.core.scheduling.graph import dependency_graph
from taskplane.tasks.task import Task

_PATH = re.compile(r"[\w./@\[\]-]*\w")
_GLOB = re.compile(r"[^/]*[*?{].*")
_WORD = re.compile(r"[^\W_]{4,}")
_FILLERS = {"with", "from", "that", "this", "when", "into", "each", "make", "have", "task"}


def relevant_entries(
    entries: Sequence[NotepadEntry], task: Task, tasks: Mapping[str, Task], most: int
) -> NotepadExcerpt:
    """Return the most relevant entries that fit in `most` characters. `tasks` are their possible authors.

    An entry with no link to the task ranks last but is not dropped, as general advice names no file.
    """
    ancestors = nx.ancestors(dependency_graph([*tasks.values(), task]), task.id)
    files, words = source_files(task), _words(task.title)
    authors = {entry.author for entry in entries} & tasks.keys()
    neighbours = {id for id in authors if files & source_files(tasks[id])}
    places = {_GLOB.sub("", entry).strip("/") for entry in task.file_scope} - {""}

    def relevance(entry: NotepadEntry) -> tuple[int, ...]:
        return (
            entry.task_id in (None, task.id),
            entry.task_id in ancestors or _names_any(entry.text, places),
            entry.task_id in neighbours,
            len(words & _words(entry.text)),
            entry.kind == "decision",
            entry.time,
        )

    ranked: dict[str, NotepadEntry] = {}  # Duplicates are shown once.
    for entry in sorted(entries, key=relevance, reverse=True):
        ranked.setdefault(entry.one_line.casefold(), entry)
    chosen = []
    for entry in ranked.values():
        if (size := len(entry.line) + 1) <= most:
            chosen.append(entry)
            most -= size
    chosen.sort(key=lambda entry: entry.time)
    return NotepadExcerpt(entries=tuple(chosen), left_out=len(ranked) - len(chosen))


def _names_any(text: str, places: set[str]) -> bool:
    """Whether the text mentions one of these files, even by name alone, or a path in one of the folders."""
    paths = [f"/{path}/" for path in _PATH.findall(text) if "/" in path or "." in path]
    names = {posixpath.basename(place) if posixpath.splitext(place)[1] else place for place in places}
    return any(f"/{name}/" in path for name in names for path in paths)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in _WORD.findall(text.casefold()) if word not in _FILLERS}
