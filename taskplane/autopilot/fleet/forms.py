"""The parts of a spec, a plan and a contract's note that code reads: sections of labelled lines."""

import re
from collections.abc import Iterator, Sequence

from taskplane.batch.outline import NONE, child_name
from taskplane.packets.markdown import Document, Section, items
from taskplane.text import listed, named

CHILDREN = "Children"

_LABEL = re.compile(r"([*_]*)([A-Za-z][A-Za-z -]{0,30}?)[*_]*\s*:[*_]*(?:\s+|$)(.*)")
_CODE = re.compile(r"(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_NOTHING = (NONE, "nothing", "n/a", "-", "\u2013", "\u2014", "")
_ALSO = {"acceptancecriteria": "Criteria", "consumer": "Consumers"}


class Form:
    """Lines such as `- **Test:** value`, each with the entries that are listed below it."""

    def __init__(self, sections: Sequence[Section], labels: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = {}
        self.faults: list[str] = []
        current, indent = list[str](), None
        for item in (item for each in sections for item in items(each.body, each.line)):
            found = _LABEL.fullmatch(item.text) if indent is None or item.indent <= indent else None
            label = found and named(_ALSO.get(named(found[2], _ALSO) or "", found[2]), labels)
            if found and label:
                self.faults += [f"line {item.line} repeats {label}"] * (label in self._values)
                current, indent = self._values.setdefault(label, []), item.indent
                current += filter(None, [found[3]])
            elif found and found[1]:
                self.faults.append(f'line {item.line} has "{found[2]}", which is none of {listed(labels)}')
                current = []
            elif item.listed:
                current.append(item.text)

    def entries(self, label: str) -> tuple[str, ...]:
        return tuple(each for each in self._values.get(label, ()) if not _is_nothing(each))

    def text(self, label: str) -> str:
        return " ".join(self.entries(label))

    def value(self, label: str) -> str:
        return unquoted(self.text(label))

    def names(self, label: str) -> tuple[str, ...]:
        names = (name for entry in self.entries(label) for name in _names_in(entry))
        return tuple(dict.fromkeys(map(child_name, names)))


def part(document: Document, heading: str) -> list[Section]:
    """The last section of that name, as people's and agents' own words come first; and those under it."""
    found = [
        n for n, each in enumerate(document.sections) if each.level == 2 and named(each.topic, [heading])
    ]
    return document.family(found[-1]) if found else []


def entries(document: Document, heading: str) -> tuple[str, ...]:
    found = (item for each in part(document, heading) for item in items(each.body, each.line))
    return tuple(item.text for item in found if item.listed and not _is_nothing(item.text))


def child_forms(document: Document, labels: Sequence[str]) -> Iterator[tuple[str, Form]]:
    for section in part(document, CHILDREN)[1:]:
        yield child_name(unquoted(section.title)), Form([section], labels)


def unquoted(text: str) -> str:
    """Without the backticks around the whole of it."""
    found = _CODE.fullmatch(text := text.strip())
    return found[2].strip() if found else text


def first_name(text: str) -> str:
    return found[2].strip() if (found := _CODE.search(text)) else re.split(r"[\s,:;]", text)[0]


def _names_in(text: str) -> list[str]:
    quoted = [found[2] for found in _CODE.finditer(text)]
    bare = re.split(r"[,;]|\band\s", _CODE.sub("", text))
    return [name for each in (*quoted, *bare) if (name := each.strip().removesuffix("."))]


def _is_nothing(text: str) -> bool:
    return unquoted(text.removesuffix(".")).lower() in _NOTHING
