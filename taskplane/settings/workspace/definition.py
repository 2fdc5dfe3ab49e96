"""The repositories and routing of a workspace, and how `taskplane-workspace.yaml` is read to get them."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from pydantic.alias_generators import to_snake

from taskplane.git.transfer import is_missing_or_empty, is_url
from taskplane.settings.files.layer import Origin, SettingsLayer
from taskplane.settings.files.names import shown_path
from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.models.known_keys import REPOS, ROUTING, TASKS_ROOT, WORKSPACE, Key, dotted
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.roots import REPO_ID, RepoRoot, WorkspaceRoot
from taskplane.util.text import listed, slug, suggestion

_MAX_GENERATED_ID_LENGTH = 64
MAX_REPOS = 500
MAX_ID_LENGTH = 100


@dataclass(frozen=True)
class WorkspaceRepo:
    root: RepoRoot
    default_branch: str | None = None
    url: str | None = field(default=None, repr=False)  # It may hold a password.
    listed_at: str = ""  # The file and line, for messages.

    @property
    def needs_clone(self) -> bool:
        return self.url is not None and is_missing_or_empty(self.root)


@dataclass(frozen=True)
class WorkspaceDefinition:
    members: dict[str, WorkspaceRepo]
    tasks_root: str  # Relative to the workspace's root.
    default_repo: str
    tasks_repo: str  # The repository that holds the task folders.
    strict: bool
    tasks_root_at: str = ""  # The file and line, for messages.
    warnings: tuple[Problem, ...] = ()


def describe_unknown_repo(id: str, known: Iterable[str]) -> str:
    """Return the end of an error message about a repository ID that the workspace does not have."""
    ids = list(known)
    return f"{id}, which is not a repository of the workspace ({listed(ids)}){suggestion(id, ids)}"


def repo_id(name: str, taken: Collection[str] = ()) -> str:
    """Make a valid repository ID from `name`, with a number appended if the ID is taken."""
    stem = slug(name, _MAX_GENERATED_ID_LENGTH) or "repo"
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(id for id in candidates if id not in taken)


def read_definition(root: WorkspaceRoot, file: Path, text: str | None = None) -> WorkspaceDefinition:
    """Read and validate a workspace file. If `text` is given, it is used instead of the file's content."""
    name = shown_path(root, file)
    try:
        layer = SettingsLayer(parse_yaml(read_text(file) if text is None else text, name), WORKSPACE)
        return _Reader(Path(os.path.realpath(root)), name, layer).definition()
    except UserError as error:  # The hint has the full path, since the command may run in another folder.
        raise UserError(str(error), hint=f"correct {file}") from None


class _Reader:
    """Collects all errors of one stage before it raises, so that the user can fix them together."""

    def __init__(self, root: Path, name: str, layer: SettingsLayer) -> None:
        self._root = root
        self._name = name
        self._layer = layer
        self._entries = layer.entries
        self._errors = list(layer.errors)

    def definition(self) -> WorkspaceDefinition:
        members = self._members()
        self._check_section(ROUTING)
        tasks_root = self._text(TASKS_ROOT, required=True)
        default = self._repo((*ROUTING, "defaultRepo"), required=True)
        tasks_repo = self._repo((*ROUTING, "taskPacketRepo"))
        strict = self._strict()
        self._raise_errors()
        warnings = []
        if not tasks_repo:
            tasks_repo = default
            message = f"routing.task_packet_repo is not set, so task folders are taken to be in {default}"
            warnings.append(Problem(message, self._name))
        tasks_root = self._tasks_root(tasks_root, members, tasks_repo)
        self._raise_errors()
        origin = str(self._origin(TASKS_ROOT))
        return WorkspaceDefinition(members, tasks_root, default, tasks_repo, strict, origin, tuple(warnings))

    @property
    def _ids(self) -> list[str]:
        return [key[-1] for key in self._entries if key[:-1] == REPOS]

    def _members(self) -> dict[str, WorkspaceRepo]:
        if self._check_section(REPOS) and not self._ids:
            self._add_error(REPOS, "must list at least one repository")
        if len(self._ids) > MAX_REPOS:
            self._add_error(REPOS, f"lists {len(self._ids)} repositories, and the limit is {MAX_REPOS}")
            self._raise_errors()
        members: dict[str, WorkspaceRepo] = {}
        for id in self._ids:
            key = (*REPOS, id)
            if len(id) > MAX_ID_LENGTH:  # The ID is used in folder names.
                self._add_error(key, f"is not a valid ID: use at most {MAX_ID_LENGTH} characters")
            elif not REPO_ID.fullmatch(id):
                self._add_error(
                    key, f"is not a valid ID: use letters, digits and hyphens, as in {repo_id(id)}"
                )
            elif self._check_section(key) and (member := self._member(key)):
                if same := next((other for other in members if members[other].root == member.root), None):
                    self._add_error(key, f"has the same folder as {same}: {member.root}")
                members[id] = member
        return members

    def _member(self, key: Key) -> WorkspaceRepo | None:
        url = self._text((*key, "url"))
        path = self._text((*key, "path"), required=not url)
        if is_url(path):
            if url:
                self._add_error((*key, "path"), "must be a folder, since `url` is set too")
            url, path = path, ""
        if not (path or url):
            return None
        branch = self._text((*key, "defaultBranch"))
        if branch.startswith("-"):
            self._add_error((*key, "defaultBranch"), "cannot start with `-`")
        root = RepoRoot(self._resolve(path or key[-1]))
        return WorkspaceRepo(root, branch or None, url or None, str(self._origin(key)))

    def _repo(self, key: Key, *, required: bool = False) -> str:
        id = self._text(key, required=required).lower()
        if id and self._ids and id not in self._ids:
            self._add_error(key, f"is {describe_unknown_repo(id, self._ids)}")
        return id

    def _strict(self) -> bool:
        entry = self._entries.get(key := (*ROUTING, "strict"))
        if entry and not isinstance(entry.value, bool):
            self._add_error(key, "must be true or false")
        return bool(entry and entry.value)

    def _tasks_root(self, written: str, members: dict[str, WorkspaceRepo], tasks_repo: str) -> str:
        folder = self._resolve(written)
        holders = [id for id, member in members.items() if folder.is_relative_to(member.root)]
        holder = max(holders, key=lambda id: len(members[id].root.parts), default=None)
        if not members[tasks_repo].root.is_relative_to(self._root):
            # A task's folder is stored as a path from the workspace's root.
            where = f"inside the workspace's folder, {self._root}; it is at {members[tasks_repo].root}"
            self._add_error((*REPOS, tasks_repo), f"holds the task folders, so it must be {where}")
        elif holder != tasks_repo:
            found = f"is in {holder}" if holder else "is in no repository"
            self._add_error(TASKS_ROOT, f"must lie in {tasks_repo}, the task_packet_repo; {written} {found}")
        return shown_path(self._root, folder)

    def _resolve(self, path: str) -> Path:
        home_expanded = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 (it never raises)
        return Path(os.path.realpath(self._root / home_expanded))

    def _check_section(self, key: Key) -> bool:
        if key in self._entries and self._entries[key].value != {}:
            self._add_error(key, "must be a section of `key: value` lines")
            return False
        return True

    def _text(self, key: Key, *, required: bool = False) -> str:
        value = self._entries[key].value if key in self._entries else None
        if not isinstance(value, str | None):
            self._add_error(key, "must be a string; put it in quotes")
            return ""
        if required and not (value or "").strip():
            self._add_error(key, "is missing")
        return (value or "").strip()

    def _origin(self, key: Key) -> Origin:
        """Return the origin of `key`, or of its nearest section if the key is missing."""
        while key not in self._entries:
            key = key[:-1]
        return self._entries[key].origin

    def _add_error(self, key: Key, rule: str) -> None:
        spelt = (*key[1:-1], key[-1] if key[:-1] == REPOS else to_snake(key[-1]))
        self._errors.append(self._origin(key).problem(f"{dotted(spelt)} {rule}"))

    def _raise_errors(self) -> None:
        if self._errors:  # A key that is missing may be among the unknown ones, misspelt.
            problems = [*self._errors, *self._layer.unknown_keys()]
            raise UserError.of(sorted(problems, key=lambda problem: problem.line or 0))
