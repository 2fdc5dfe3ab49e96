"""The parts of a spec, a plan and a contract's note that code reads: sections of labelled lines."""

import re
from collections.abc import Iterator, Sequence

from taskplane.core.crossrepo.spec import NONE, child_name
from taskplane.tasks.parse.markdown import MarkdownDocument, Section, parse_items
from taskplane.util.text import listed, match_name, shortened

CHILDREN = "Children"

_LABEL = re.compile(r"([*_]*)([A-Za-z][A-Za-z -]{0,30}?)[*_]*\s*:[*_]*(?:\s+|$)(.*)")
_CODE = re.compile(r"(?<!`)(`{1,20}+)(?!`)((?:(?!(?<!`)\1(?!`)).)+)\1")
_LITERAL = re.compile(rf"{_CODE.pattern}\s*(?:\([^`]*\))?\.?")  # A remark and a full stop may follow it.
_NOTHING = (NONE, "nothing", "n/a", "-", "\u2013", "\u2014", "")
_ALSO = {"acceptance criteria": "Criteria", "consumer": "Consumers", "dependencies": "Depends on"}


class Form:
    """Lines such as `- **Test:** value`, each with the entries that are listed below it.

    What it cannot be sure of is among its `faults`, once the values have been read.
    """

    def __init__(self, sections: Sequence[Section], labels: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = {}
        self.faults: list[str] = []
        current, indent, is_list = list[str](), None, False
        for item in (item for each in sections for item in parse_items(each.body, each.line)):
            found = _LABEL.fullmatch(item.text)
            label = found and match_name(_ALSO.get(match_name(found[2], _ALSO) or "", found[2]), labels)
            if indent is not None and item.indent > indent:
                current.append(item.text)
            elif found and label:
                self.faults += [f"line {item.line} repeats {label}"] * (label in self._values)
                current, indent, is_list = self._values.setdefault(label, []), item.indent, not found[3]
                current += filter(None, [found[3]])
            elif is_list and item.listed and not found:
                current.append(item.text)
            elif item.listed or (found and found[1]):
                written = found[2] if found else shortened(item.text, 30)
                self.faults.append(f'line {item.line} has "{written}", which is none of {listed(labels)}')
                current, is_list = [], False

    def entries(self, label: str) -> tuple[str, ...]:
        return tuple(each for each in self._values.get(label, ()) if not _is_nothing(each))

    def text(self, label: str) -> str:
        return " ".join(self.entries(label))

    def value(self, label: str) -> str:
        return " ".join(self.literals(label))

    def literals(self, label: str) -> list[str]:
        """A shell would run whatever stands between backticks that are left in a command."""
        written = self.entries(label)
        if any(("`" in each or len(written) > 1) and not _LITERAL.fullmatch(each) for each in written):
            self.faults.append(f"{label} must stand whole between one pair of backticks")
        return list(map(unquoted, written))

    def names(self, label: str) -> tuple[str, ...]:
        names = (name for entry in self.entries(label) for name in _names_in(entry))
        return tuple(dict.fromkeys(map(child_name, names)))


def part(document: MarkdownDocument, heading: str) -> list[Section]:
    """The last section of that name, as people's and agents' own words come first; and those under it."""
    found = [
        n for n, each in enumerate(document.sections) if each.level == 2 and match_name(each.topic, [heading])
    ]
    return document.with_subsections(found[-1]) if found else []


def entries(document: MarkdownDocument, heading: str, *, or_prose: bool = False) -> tuple[str, ...]:
    found = (item for each in part(document, heading) for item in parse_items(each.body, each.line))
    return tuple(item.text for item in found if (item.listed or or_prose) and not _is_nothing(item.text))


def child_forms(document: MarkdownDocument, labels: Sequence[str]) -> Iterator[tuple[str, Form]]:
    for section in part(document, CHILDREN)[1:]:
        yield child_name(unquoted(section.title)), Form([section], labels)


def unquoted(text: str) -> str:
    """Without its backticks, or the full stop of a sentence."""
    found = _LITERAL.fullmatch(text := text.strip())
    return found[2].strip() if found else re.sub(r"(?<=\w)\.$", "", text)


def first_name(text: str) -> str:
    return found[2].strip() if (found := _CODE.search(text)) else re.split(r"[\s,:;]", text)[0]


def _names_in(text: str) -> list[str]:
    quoted = [found[2] for found in _CODE.finditer(text)]
    bare = re.split(r"[,;]|\band\s", _CODE.sub("", text))
    return [name for each in (*quoted, *bare) if (name := each.strip().removesuffix("."))]


def _is_nothing(text: str) -> bool:
    return unquoted(text).lower() in _NOTHING
