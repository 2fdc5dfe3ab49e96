"""What one file sets: each value under its proper key, with the line that it came from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from taskplane.settings.files.documents import Document, Place
from taskplane.settings.models.ignored_keys import Inert
from taskplane.settings.models.known_keys import (
    ANY_NAME,
    AREAS,
    Key,
    Slot,
    dotted,
    known_keys,
    nearest_key,
    with_proper_id,
)
from taskplane.util.errors import Problem
from taskplane.util.text import fold, named

# Other places where a key may be written. The value in its own place wins.
ALIASES = {
    "orchestrator.orchestrator.tmuxPrefix": "orchestrator.orchestrator.sessionPrefix",
    # The YAML files have no top level of their own.
    **{f"taskRunner.{key}": key for key in ("agents", "defaultAgent", "roles", "roster", "categories")},
}
MAX_UNKNOWN_KEYS = 50
MAX_NUMBER = 10**9  # As minutes, it still makes a date.


@dataclass(frozen=True)
class Origin:
    """A file, a variable, or the defaults."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def problem(self, message: str) -> Problem:
        return Problem(message, self.source, self.line)


@dataclass(frozen=True)
class Entry:
    value: object
    origin: Origin
    place: Place = ()
    inert: Inert | None = None
    aliased: bool = False


def area_name(area: Mapping[str, object]) -> str:
    """The name of an area in a list of areas."""
    folder = str(area.get("path") or "").replace("\\", "/").rstrip("/").rpartition("/")[2]
    return str(area.get("name") or area.get("id") or folder)


class Layer:
    def __init__(self, document: Document, section: Key = (), aliases: Mapping[str, str] = ALIASES) -> None:
        """`section` is the key of the whole document."""
        self.entries: dict[Key, Entry] = {}
        self.errors: list[Problem] = []
        self._unknown: list[tuple[Key, Origin]] = []
        self._document = document
        self._aliases = {fold(old): tuple(new.split(".")) for old, new in aliases.items()}
        self._read(document.data, section, _slot_at(section), (), aliased=False)

    def unknown_keys(self) -> list[Problem]:
        unknown = [
            origin.problem(f"unknown key {dotted(key)}; the nearest known key is {nearest_key(key)}")
            for key, origin in self._unknown[:MAX_UNKNOWN_KEYS]
        ]
        if more := self._unknown[MAX_UNKNOWN_KEYS:]:
            unknown.append(Problem(f"and {len(more)} more unknown keys", self._document.file))
        return unknown

    def inert_keys(self) -> list[Problem]:
        """One line for each reason, since a config from the TypeScript Taskplane has dozens of such keys."""
        by_reason: dict[str, dict[Key, list[str]]] = defaultdict(lambda: defaultdict(list))
        for key, entry in self.entries.items():
            if inert := entry.inert:
                see = f" (see {inert.nearest})" if inert.nearest else ""
                by_reason[inert.reason][key[:-1]].append(key[-1] + see)
        return [
            Problem(f"{reason}: {', '.join(map(_braced, sections.items()))}", self._document.file)
            for reason, sections in by_reason.items()
        ]

    def _read(self, value: object, key: Key, slot: Slot, place: Place, aliased: bool) -> None:
        origin = self._origin(place)
        if not slot.children:
            if isinstance(value, str):
                value = named(value, slot.choices) or value
            elif isinstance(value, int | float) and MAX_NUMBER < value < inf and not slot.inert:
                self.errors.append(origin.problem(f"{dotted(key)} is beyond the limit of {MAX_NUMBER:,}"))
            self._add(key, Entry(value, origin, place, slot.inert, aliased))
        elif key == AREAS and isinstance(value, list) and all(isinstance(area, dict) for area in value):
            self._add(key, Entry({}, origin, place))
            for index, area in enumerate(value):
                settings = {name: item for name, item in area.items() if name not in ("name", "id")}
                self._read(settings, (*key, area_name(area)), slot.children[ANY_NAME], (*place, index), False)
        elif isinstance(value, dict | None):
            # Noted, so that a key which is missing from it has a line to point to.
            self._add(key, Entry({}, origin, place, None, aliased))
            for name, item in (value or {}).items():
                self._read_child(name, item, key, slot, (*place, name), aliased)
        else:
            self._add(key, Entry(value, origin, place, slot.inert, aliased))

    def _read_child(
        self, name: str, value: object, key: Key, slot: Slot, place: Place, aliased: bool
    ) -> None:
        if child := slot.child(name):
            self._read(value, with_proper_id((*key, child[0])), child[1], place, aliased)
        elif target := self._aliases.get(fold(dotted((*key, name)))):
            if value not in ("", None):
                self._read(value, target, _slot_at(target), place, aliased=True)
        elif name != "$schema":
            self._unknown.append(((*key, name), self._origin(place)))

    def _add(self, key: Key, entry: Entry) -> None:
        earlier = self.entries.get(key)
        if earlier is None or (earlier.aliased and not entry.aliased):
            self.entries[key] = entry
        elif not entry.aliased:
            self.errors.append(
                entry.origin.problem(f"{dotted(key)} is already on line {earlier.origin.line}")
            )

    def _origin(self, place: Place) -> Origin:
        return Origin(self._document.file, self._document.lines.get(place))


def _braced(group: tuple[Key, list[str]]) -> str:
    section, names = group
    return dotted((*section, names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"))


def _slot_at(key: Key) -> Slot:
    slot = known_keys()
    for name in key:
        slot = slot.children[name]
    return slot
