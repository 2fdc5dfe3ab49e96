"""The settings of one file: each value under its proper key, with the line that it came from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from taskplane.settings.files.documents import DataDocument, DataLocation
from taskplane.settings.models.ignored_keys import IgnoredKeys
from taskplane.settings.models.known_keys import (
    ANY_NAME,
    AREAS,
    Key,
    KeyNode,
    dotted,
    nearest_key,
    node_at,
    normalize_repo_id,
)
from taskplane.util.errors import Problem
from taskplane.util.text import match_name, normalize_name

# Maps each alternative key to the proper one. If a file sets both, the proper key wins.
ALIASES = {
    "orchestrator.orchestrator.tmuxPrefix": "orchestrator.orchestrator.sessionPrefix",
    # The YAML files have no top level of their own.
    **{f"taskRunner.{key}": key for key in ("agents", "defaultAgent", "roles", "roster", "categories")},
}
MAX_UNKNOWN_KEYS = 50
MAX_NUMBER = 10**9  # This many minutes from now is still a valid date.


@dataclass(frozen=True)
class Origin:
    """Where a value came from: a line of a file, an environment variable, or the defaults."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def problem(self, message: str) -> Problem:
        return Problem(message, self.source, self.line)


@dataclass(frozen=True)
class SettingEntry:
    """The raw value of one key. A section has the value `{}`."""

    value: object
    origin: Origin
    location: DataLocation = ()
    ignored_as: IgnoredKeys | None = None
    aliased: bool = False


def area_name(area: Mapping[str, object]) -> str:
    """Return the name of an area that is written as a list item. It defaults to the folder's name."""
    folder = str(area.get("path") or "").replace("\\", "/").rstrip("/").rpartition("/")[2]
    return str(area.get("name") or area.get("id") or folder)


class SettingsLayer:
    def __init__(
        self, document: DataDocument, section: Key = (), aliases: Mapping[str, str] = ALIASES
    ) -> None:
        """Read `document`, whose top level is the config section `section`."""
        self.entries: dict[Key, SettingEntry] = {}
        self.errors: list[Problem] = []
        self._unknown: list[tuple[Key, Origin]] = []
        self._document = document
        self._aliases = {normalize_name(old): tuple(new.split(".")) for old, new in aliases.items()}
        self._read(document.data, section, node_at(section), (), aliased=False)

    def unknown_keys(self) -> list[Problem]:
        unknown = [
            origin.problem(f"unknown key {dotted(key)}; the nearest known key is {nearest_key(key)}")
            for key, origin in self._unknown[:MAX_UNKNOWN_KEYS]
        ]
        if more := self._unknown[MAX_UNKNOWN_KEYS:]:
            unknown.append(Problem(f"and {len(more)} more unknown keys", self._document.file))
        return unknown

    def ignored_keys(self) -> list[Problem]:
        """Return one warning per reason, since a TypeScript Taskplane's config has dozens of such keys."""
        by_reason: dict[str, dict[Key, list[str]]] = defaultdict(lambda: defaultdict(list))
        for key, entry in self.entries.items():
            if ignored := entry.ignored_as:
                see = f" (see {ignored.nearest})" if ignored.nearest else ""
                by_reason[ignored.reason][key[:-1]].append(key[-1] + see)
        return [
            Problem(f"{reason}: {', '.join(map(_format_group, sections.items()))}", self._document.file)
            for reason, sections in by_reason.items()
        ]

    def _read(self, value: object, key: Key, node: KeyNode, location: DataLocation, aliased: bool) -> None:
        origin = self._origin(location)
        if not node.children:
            if isinstance(value, str):
                value = match_name(value, node.choices) or value
            elif isinstance(value, int | float) and MAX_NUMBER < value < inf and not node.ignored_as:
                self.errors.append(origin.problem(f"{dotted(key)} is beyond the limit of {MAX_NUMBER:,}"))
            self._add(key, SettingEntry(value, origin, location, node.ignored_as, aliased))
        elif key == AREAS and isinstance(value, list) and all(isinstance(area, dict) for area in value):
            self._add(key, SettingEntry({}, origin, location))
            for index, area in enumerate(value):
                settings = {name: item for name, item in area.items() if name not in ("name", "id")}
                area_key = (*key, area_name(area))
                self._read(settings, area_key, node.children[ANY_NAME], (*location, index), aliased=False)
        elif isinstance(value, dict | None):
            # The section gets an entry too, so that an error about a missing key has a line.
            self._add(key, SettingEntry({}, origin, location, None, aliased))
            for name, item in (value or {}).items():
                self._read_child(name, item, key, node, (*location, name), aliased)
        else:
            self._add(key, SettingEntry(value, origin, location, node.ignored_as, aliased))

    def _read_child(
        self, name: str, value: object, key: Key, node: KeyNode, location: DataLocation, aliased: bool
    ) -> None:
        if child := node.child(name):
            self._read(value, normalize_repo_id((*key, child[0])), child[1], location, aliased)
        elif target := self._aliases.get(normalize_name(dotted((*key, name)))):
            if value not in ("", None):
                self._read(value, target, node_at(target), location, aliased=True)
        elif name != "$schema":
            self._unknown.append(((*key, name), self._origin(location)))

    def _add(self, key: Key, entry: SettingEntry) -> None:
        earlier = self.entries.get(key)
        if earlier is None or (earlier.aliased and not entry.aliased):
            self.entries[key] = entry
        elif not entry.aliased:
            message = f"{dotted(key)} is already on line {earlier.origin.line}"
            self.errors.append(entry.origin.problem(message))

    def _origin(self, location: DataLocation) -> Origin:
        return Origin(self._document.file, self._document.lines.get(location))


def _format_group(group: tuple[Key, list[str]]) -> str:
    """Format the keys of one section as `section.{first, second}`."""
    section, names = group
    return dotted((*section, names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"))
