"""The tree of known config keys, built from the models and the table of ignored keys."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args, get_origin

from taskplane.settings.models.config import Config
from taskplane.settings.models.ignored_keys import IGNORED_KEYS, IgnoredKeys
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import match_name, name_similarity, normalize_name

Key = tuple[str, ...]
ANY_NAME = "*"
AREAS = ("taskRunner", "taskAreas")
SANDBOX = ("sandbox",)
WORKSPACE = ("workspace",)
REPOS = (*WORKSPACE, "repos")
ROUTING = (*WORKSPACE, "routing")
TASKS_ROOT = (*ROUTING, "tasksRoot")


@dataclass
class KeyNode:
    """A node in the tree of known keys: a section if it has children, and otherwise a single setting."""

    children: dict[str, "KeyNode"] = field(default_factory=dict)
    ignored_as: IgnoredKeys | None = None
    choices: tuple[str, ...] = ()  # The allowed values, if the setting is an enumeration.

    def child(self, written: str) -> tuple[str, "KeyNode"] | None:
        """Look up a child in any spelling, and return its proper name too. A user's own name is unchanged."""
        if ANY_NAME in self.children:
            return written, self.children[ANY_NAME]
        name = match_name(written, self.children)
        return (name, self.children[name]) if name else None

    def descendants(self, key: Key = ()) -> Iterator[tuple[Key, "KeyNode"]]:
        for name, node in self.children.items():
            yield (*key, name), node
            yield from node.descendants((*key, name))


def dotted(key: Key) -> str:
    return ".".join(key)


@cache
def known_keys() -> KeyNode:
    root = _node_of(Config)
    for ignored in IGNORED_KEYS:
        section = root
        for name in ignored.section.split("."):
            section = section.children.setdefault(name, KeyNode(ignored_as=ignored))
        section.children |= {name: KeyNode(ignored_as=ignored) for name in ignored.names.split()}
    return root


def node_at(key: Key) -> KeyNode:
    node = known_keys()
    for name in key:
        node = node.children.get(ANY_NAME) or node.children[name]
    return node


def _node_of(annotation: object) -> KeyNode:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        fields = annotation.model_fields.items()
        return KeyNode({info.alias or name: _node_of(info.annotation) for name, info in fields})
    if get_origin(annotation) is dict:
        names, value = get_args(annotation)
        return KeyNode({name: _node_of(value) for name in get_args(names) or (ANY_NAME,)})
    return KeyNode(choices=tuple(_choices(annotation)))


def _choices(annotation: object) -> Iterator[str]:
    for argument in get_args(annotation):
        if get_origin(annotation) is Literal and isinstance(argument, str):
            yield argument
        else:
            yield from _choices(argument)


def nearest_key(key: Key) -> str:
    """Return the known key most like `key`, which may be misspelt or be in the wrong section."""

    def score(known: Key) -> float:
        section_bonus = 0 if _match_key(known[:-1], key[:-1]) is None else 0.2
        return name_similarity(key[-1], known[-1]) + section_bonus + 0.05 * len(set(key) & set(known))

    best = max((known for known, _ in known_keys().descendants() if known[-1] != ANY_NAME), key=score)
    return dotted((*(_match_key(best[:-1], key[:-1]) or best[:-1]), best[-1])).replace(ANY_NAME, "NAME")


def find_key(text: str) -> Key:
    """Return the key that `text` names, either in full or by a suffix that only one key has."""
    typed = tuple(text.split("."))
    found: dict[Key, KeyNode] = {}
    for known, node in known_keys().descendants():
        prefix, suffix = known[: -len(typed)], known[-len(typed) :]
        # A `*` matches any name, so the name of its section must have been typed too.
        if ANY_NAME not in (*prefix, suffix[0]) and (filled := _match_key(suffix, typed)):
            found[*prefix, *filled] = node
    in_full = [key for key in found if len(key) == len(typed)]
    matches = in_full or [key for key, node in found.items() if not node.ignored_as] or list(found)
    if not matches or "" in typed:
        raise UserError(
            f"unknown key {text}; the nearest known key is {nearest_key(typed)}",
            hint="`taskplane config` lists the keys",
        )
    if len(matches) > 1:
        raise UserError(f"{text} could be {' or '.join(map(dotted, matches))}", hint="give more of the key")
    key = matches[0]
    if ignored := found[key].ignored_as:
        raise UserError(f"{dotted(key)}: {ignored.reason}", hint="`taskplane config` lists the keys in use")
    return normalize_repo_id(key)


def normalize_repo_id(key: Key) -> Key:
    """Lower-case the repository ID in `key`. Other names that the user chose keep their spelling."""
    return (*REPOS, key[2].lower(), *key[3:]) if key[:2] == REPOS and key[2:] else key


def _match_key(known: Key, written: Key) -> Key | None:
    """If `written` is a spelling of `known`, return `known` with the user's names in place of each `*`."""
    if len(known) != len(written):
        return None
    filled = tuple(typed if name == ANY_NAME else name for name, typed in zip(known, written, strict=True))
    return filled if list(map(normalize_name, filled)) == list(map(normalize_name, written)) else None
