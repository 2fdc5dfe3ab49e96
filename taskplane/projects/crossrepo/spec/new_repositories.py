"""Adding a repository to the workspace when the operator gives its path in the interview."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from taskplane.core.events import RepositoryAdded
from taskplane.engine.preflight import check_repository
from taskplane.git.repository import Repository
from taskplane.merge_queue.staging import find_origins
from taskplane.projects.steps import ProjectRun
from taskplane.settings.files.yaml_documents import edit_yaml
from taskplane.settings.workspace.definition import read_definition, repo_id
from taskplane.settings.workspace.discovery import link_back
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import read_text, replace_users_text
from taskplane.util.roots import RepoRoot

_WORD = re.compile(r"""`([^`]+)`|"([^"]+)"|'([^']+)'|([^\s,;]+)""")
_ONLY_A_PATH = re.compile(r"(?:\.\.|~)?/\S+")
_OPTIONS = {"add": "it is written into the workspace file, and can get a child", "ignore": "nothing is added"}


def add_named_repositories(run: ProjectRun, step: str, reply: str, known: list[str]) -> list[str]:
    """Offer to add each repository whose path is in the reply. Return the IDs of those that were added."""
    added, members = [], {run.paths.repositories[repo].root for repo in known}
    roots = list(dict.fromkeys(_repositories_in(reply, run.workspace.root)))
    if not roots and _ONLY_A_PATH.fullmatch(reply):
        problem = f"{reply} is not a git repository with a commit, so it cannot be added."
        run.ask_operator(f"{step}/none", problem, {"continue": "you can give another path in the next round"})
    for root in roots:
        key, question = f"{step}/{root}", f"The workspace does not list the repository at {root}. Add it?"
        if root not in members and run.ask_operator(key, question, _OPTIONS).choice == "add":
            added.append(run.once(f"{key}/added", RepositoryAdded, partial(_add, run, root)).repo)
    return added


def _repositories_in(text: str, start: Path) -> Iterator[RepoRoot]:
    words = ("".join(groups) for groups in _WORD.findall(text))
    for word in (text.strip(), *words):
        # Unlike their counterparts in pathlib, these functions raise for no text.
        path = os.path.expanduser(word.lstrip("(").rstrip(".:?!)"))  # noqa: PTH111
        if path and os.path.exists(start / path / ".git"):  # noqa: PTH110
            root = RepoRoot((start / path).resolve())
            if Repository(root).resolve("HEAD"):
                yield root


def _add(run: ProjectRun, root: RepoRoot, key: str) -> RepositoryAdded:
    path, before = os.path.relpath(root, run.workspace.root), Workspace(run.workspace.root)
    assert before.file
    ids, text = {folder: id for id, folder in before.repositories().items()}, read_text(before.file)
    id = ids.get(root) or repo_id(root.name, ids.values())
    if root not in ids:  # After a kill, the file may have it already.
        entry = {"path": path if path.startswith("../") else f"./{path}"}
        edited = edit_yaml(text, lambda data: data["repos"].update({id: entry}))
        read_definition(before.root, before.file, edited)
        replace_users_text(before.file, edited)
    after = Workspace(before.root)
    try:
        check_repository(after, id)
        origin = find_origins(after, run.request.base)[id]
    except UserError:
        replace_users_text(before.file, text)
        raise
    link_back(root, after.root)
    run.paths.add_repository(id, path)  # An engine that starts later learns of it from the event.
    return RepositoryAdded(key=key, repo=id, path=path, origin=origin)
