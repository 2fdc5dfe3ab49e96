"""Reading the file that makes a folder a workspace of several repositories."""

import os
import re
from pathlib import Path

from pydantic.alias_generators import to_snake

from taskplane.git.transfer import is_url
from taskplane.settings.files.layer import Layer, Origin
from taskplane.settings.files.names import shown_path
from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.models.known_keys import REPOS, ROUTING, TASKS_ROOT, WORKSPACE, Key, dotted
from taskplane.settings.workspace.definition import Definition, Member, repo_id, unknown_repo
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.roots import RepoRoot, WorkspaceRoot

_ID = re.compile(r"[a-z0-9][a-z0-9-]*")
MAX_REPOS, MAX_ID_LENGTH = 500, 100


def read_definition(root: WorkspaceRoot, file: Path, text: str | None = None) -> Definition:
    """`text` stands in for that of the file."""
    name = shown_path(root, file)
    try:
        layer = Layer(parse_yaml(read_text(file) if text is None else text, name), WORKSPACE)
        return _Reader(Path(os.path.realpath(root)), name, layer).definition()
    except UserError as error:  # In full, since the command may have been run far from it.
        raise UserError(str(error), hint=f"correct {file}") from None


class _Reader:
    """Gathers the faults of one stage before it stops, so that they can be mended together."""

    def __init__(self, root: Path, name: str, layer: Layer) -> None:
        self._root = root
        self._name = name
        self._layer = layer
        self._entries = layer.entries
        self._errors = list(layer.errors)

    def definition(self) -> Definition:
        members = self._members()
        self._is_section(ROUTING)
        tasks_root = self._text(TASKS_ROOT, required=True)
        default = self._repo((*ROUTING, "defaultRepo"), required=True)
        packet = self._repo((*ROUTING, "taskPacketRepo"))
        strict = self._strict()
        self._stop_at_errors()
        warnings = []
        if not packet:
            packet = default
            message = f"routing.task_packet_repo is not set, so task folders are taken to be in {default}"
            warnings.append(Problem(message, self._name))
        tasks_root = self._tasks_root(tasks_root, members, packet)
        self._stop_at_errors()
        place = str(self._origin(TASKS_ROOT))
        return Definition(members, tasks_root, default, packet, strict, place, tuple(warnings))

    @property
    def _ids(self) -> list[str]:
        return [key[-1] for key in self._entries if key[:-1] == REPOS]

    def _members(self) -> dict[str, Member]:
        if self._is_section(REPOS) and not self._ids:
            self._fault(REPOS, "must list at least one repository")
        if len(self._ids) > MAX_REPOS:
            self._fault(REPOS, f"lists {len(self._ids)} repositories, and the limit is {MAX_REPOS}")
            self._stop_at_errors()
        members: dict[str, Member] = {}
        for id in self._ids:
            key = (*REPOS, id)
            if len(id) > MAX_ID_LENGTH:  # It goes into the names of folders.
                self._fault(key, f"is no valid ID: use at most {MAX_ID_LENGTH} characters")
            elif not _ID.fullmatch(id):
                self._fault(key, f"is no valid ID: use letters, digits and hyphens, as in {repo_id(id)}")
            elif self._is_section(key) and (member := self._member(key)):
                if twin := next((other for other in members if members[other].root == member.root), None):
                    self._fault(key, f"has the same folder as {twin}: {member.root}")
                members[id] = member
        return members

    def _member(self, key: Key) -> Member | None:
        url = self._text((*key, "url"))
        path = self._text((*key, "path"), required=not url)
        if is_url(path):
            if url:
                self._fault((*key, "path"), "must be a folder, since `url` is set too")
            url, path = path, ""
        if not (path or url):
            return None
        branch = self._text((*key, "defaultBranch"))
        if branch.startswith("-"):
            self._fault((*key, "defaultBranch"), "cannot start with `-`")
        root = RepoRoot(self._resolved(path or key[-1]))
        return Member(root, branch or None, url or None, str(self._origin(key)))

    def _repo(self, key: Key, *, required: bool = False) -> str:
        id = self._text(key, required=required).lower()
        if id and self._ids and id not in self._ids:
            self._fault(key, f"is {unknown_repo(id, self._ids)}")
        return id

    def _strict(self) -> bool:
        entry = self._entries.get(key := (*ROUTING, "strict"))
        if entry and not isinstance(entry.value, bool):
            self._fault(key, "must be true or false")
        return bool(entry and entry.value)

    def _tasks_root(self, written: str, members: dict[str, Member], packet: str) -> str:
        folder = self._resolved(written)
        holders = [id for id, member in members.items() if folder.is_relative_to(member.root)]
        holder = max(holders, key=lambda id: len(members[id].root.parts), default=None)
        if not members[packet].root.is_relative_to(self._root):
            # A task's folder is stored as a path from the workspace's root.
            where = f"inside the workspace's folder, {self._root}; it is at {members[packet].root}"
            self._fault((*REPOS, packet), f"holds the task folders, so it must be {where}")
        elif holder != packet:
            found = f"is in {holder}" if holder else "is in no repository"
            self._fault(TASKS_ROOT, f"must lie in {packet}, the task_packet_repo; {written} {found}")
        return shown_path(self._root, folder)

    def _resolved(self, path: str) -> Path:
        home_expanded = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 (it never raises)
        return Path(os.path.realpath(self._root / home_expanded))

    def _is_section(self, key: Key) -> bool:
        if key in self._entries and self._entries[key].value != {}:
            self._fault(key, "must be a section of `key: value` lines")
            return False
        return True

    def _text(self, key: Key, *, required: bool = False) -> str:
        value = self._entries[key].value if key in self._entries else None
        if not isinstance(value, str | None):
            self._fault(key, "must be a string; put it in quotes")
            return ""
        if required and not (value or "").strip():
            self._fault(key, "is missing")
        return (value or "").strip()

    def _origin(self, key: Key) -> Origin:
        """That of the key, or of the nearest section that is there."""
        while key not in self._entries:
            key = key[:-1]
        return self._entries[key].origin

    def _fault(self, key: Key, rule: str) -> None:
        spelt = (*key[1:-1], key[-1] if key[:-1] == REPOS else to_snake(key[-1]))
        self._errors.append(self._origin(key).problem(f"{dotted(spelt)} {rule}"))

    def _stop_at_errors(self) -> None:
        if self._errors:  # A key that is missing may be among the unknown ones, misspelt.
            problems = [*self._errors, *self._layer.unknown_keys()]
            raise UserError.of(sorted(problems, key=lambda problem: problem.line or 0))
