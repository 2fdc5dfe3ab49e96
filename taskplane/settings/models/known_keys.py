"""The tree of known keys, taken from the models and the table of inert keys."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args, get_origin

from taskplane.settings.models.config import Config
from taskplane.settings.models.ignored_keys import INERT, Inert
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import fold, likeness

Key = tuple[str, ...]
ANY_NAME = "*"
AREAS = ("taskRunner", "taskAreas")
WORKSPACE = ("workspace",)
REPOS = (*WORKSPACE, "repos")
ROUTING = (*WORKSPACE, "routing")
TASKS_ROOT = (*ROUTING, "tasksRoot")


@dataclass
class Slot:
    """A section if it has children, else the place of one value."""

    children: dict[str, "Slot"] = field(default_factory=dict)
    inert: Inert | None = None
    choices: tuple[str, ...] = ()  # The words that its value may be.

    def child(self, written: str) -> tuple[str, "Slot"] | None:
        """The proper name and the slot of a key, however it was spelt. Chosen names stay as they are."""
        if ANY_NAME in self.children:
            return written, self.children[ANY_NAME]
        return next((item for item in self.children.items() if fold(item[0]) == fold(written)), None)

    def descendants(self, key: Key = ()) -> Iterator[tuple[Key, "Slot"]]:
        for name, slot in self.children.items():
            yield (*key, name), slot
            yield from slot.descendants((*key, name))


def dotted(key: Key) -> str:
    return ".".join(key)


@cache
def known_keys() -> Slot:
    root = _slot_of(Config)
    for inert in INERT:
        section = root
        for name in filter(None, inert.section.split(".")):
            section = section.children.setdefault(name, Slot(inert=inert))
        section.children |= {name: Slot(inert=inert) for name in inert.names.split()}
    return root


def _slot_of(annotation: object) -> Slot:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        fields = annotation.model_fields.items()
        return Slot({info.alias or name: _slot_of(info.annotation) for name, info in fields})
    if get_origin(annotation) is dict:
        names, value = get_args(annotation)
        return Slot({name: _slot_of(value) for name in get_args(names) or (ANY_NAME,)})
    return Slot(choices=tuple(_choices(annotation)))


def _choices(annotation: object) -> Iterator[str]:
    for each in get_args(annotation):
        yield from [each] if get_origin(annotation) is Literal and isinstance(each, str) else _choices(each)


def nearest_key(key: Key) -> str:
    """The known key that `key` is most like: a misspelling of a neighbour, or one from another section."""

    def score(known: Key) -> float:
        name = likeness(key[-1], known[-1])
        return name + 0.2 * (_fill(known[:-1], key[:-1]) is not None) + 0.05 * len(set(key) & set(known))

    best = max((known for known, _ in known_keys().descendants() if known[-1] != ANY_NAME), key=score)
    return dotted((*(_fill(best[:-1], key[:-1]) or best[:-1]), best[-1])).replace(ANY_NAME, "NAME")


def find_key(text: str) -> Key:
    """The key that `text` names, in full or by an ending that only one key has."""
    typed = tuple(text.split("."))
    found = {
        (*known[: -len(typed)], *ending): slot
        for known, slot in known_keys().descendants()
        if (ending := _fill(known[-len(typed) :], typed)) and ANY_NAME not in known[: 1 - len(typed) or None]
    }
    whole = [key for key in found if len(key) == len(typed)]
    matches = whole or [key for key, slot in found.items() if not slot.inert] or list(found)
    if not matches or "" in typed:
        raise UserError(
            f"unknown key {text}; the nearest known key is {nearest_key(typed)}",
            hint="`taskplane config` lists the keys",
        )
    if len(matches) > 1:
        raise UserError(f"{text} could be {' or '.join(map(dotted, matches))}", hint="give more of the key")
    key = matches[0]
    if inert := found[key].inert:
        raise UserError(f"{dotted(key)}: {inert.reason}", hint="`taskplane config` lists the keys in use")
    return with_proper_id(key)


def with_proper_id(key: Key) -> Key:
    """Of the names that a user chooses, only a repository's ID does not keep its spelling."""
    return (*REPOS, key[2].lower(), *key[3:]) if key[:2] == REPOS and key[2:] else key


def _fill(known: Key, written: Key) -> Key | None:
    """`known` with the names that `written` chose, if that is the key that it spells."""
    pairs = list(zip(known, written, strict=False))
    if len(known) != len(written) or any(a != ANY_NAME and fold(a) != fold(b) for a, b in pairs):
        return None
    return tuple(b if a == ANY_NAME else a for a, b in pairs)
