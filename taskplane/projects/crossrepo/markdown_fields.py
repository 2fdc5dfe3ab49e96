"""Parsing the sections of labelled lines in a spec, a plan or a contract's note."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from taskplane.core.crossrepo.spec import NONE, child_name, package_name
from taskplane.tasks.parse.markdown import MarkdownDocument, Section, parse_items
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import listed, match_name, shortened

CHILDREN = "Children"
ChildNamer = Callable[[str], str]

_LABEL = re.compile(r"([*_]*)([A-Za-z][A-Za-z -]{0,30}?)[*_]*\s*:[*_]*(?:\s+|$)(.*)")
_CODE = re.compile(r"(?<!`)(`{1,20}+)(?!`)((?:(?!(?<!`)\1(?!`)).)+)\1")
_LITERAL = re.compile(rf"{_CODE.pattern}\s*(?:\([^`]*\))?\.?")  # A remark and a full stop may follow it.
_NOTHING = (NONE, "nothing", "n/a", "-", "\u2013", "\u2014", "")
_ALIASES = {"acceptance criteria": "Criteria", "consumer": "Consumers", "dependencies": "Depends on"}


class LabelledLines:
    """Lines such as `- **Test:** value`, each with the entries that are listed below it.

    Ambiguous lines are reported in `errors`, which is complete only after the values have been read.
    """

    def __init__(self, sections: Sequence[Section], labels: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = {}
        self.errors: list[str] = []
        current, indent, is_list = list[str](), None, False
        for item in (item for section in sections for item in parse_items(section.body, section.line)):
            found = _LABEL.fullmatch(item.text)
            name = found[2] if found else shortened(item.text, 30)
            label = (
                match_name(_ALIASES.get(match_name(name, _ALIASES) or "", name), labels) if found else None
            )
            if indent is not None and item.indent > indent:
                current.append(item.text)
            elif found and label:
                if label in self._values:
                    self.errors.append(f"line {item.line} repeats {label}")
                current, indent, is_list = self._values.setdefault(label, []), item.indent, not found[3]
                current += filter(None, [found[3]])
            elif is_list and item.listed and not found:
                current.append(item.text)
            elif item.listed or (found and found[1]):
                self.errors.append(f'line {item.line} has "{name}", which is not one of {listed(labels)}')
                current, is_list = [], False

    def entries(self, label: str) -> tuple[str, ...]:
        return tuple(text for text in self._values.get(label, ()) if not _is_nothing(text))

    def value(self, label: str) -> str:
        return " ".join(self.literals(label))

    def literals(self, label: str) -> list[str]:
        """Return the entries unquoted. Stray backticks are an error, as a shell would run their text."""
        written = self.entries(label)
        if any(("`" in text or len(written) > 1) and not _LITERAL.fullmatch(text) for text in written):
            self.errors.append(f"{label} must stand whole between one pair of backticks")
        return list(map(unquoted, written))

    def names(self, label: str, as_child: ChildNamer) -> tuple[str, ...]:
        names = (name for entry in self.entries(label) for name in _names_in(entry))
        return tuple(dict.fromkeys(map(as_child, names)))


def part(document: MarkdownDocument, heading: str) -> list[Section]:
    """Return the last section of that name with its subsections. Free text may use the name earlier."""
    sections = enumerate(document.sections)
    found = [n for n, section in sections if section.level == 2 and match_name(section.topic, [heading])]
    return document.with_subsections(found[-1]) if found else []


def entries(document: MarkdownDocument, heading: str, *, or_prose: bool = False) -> tuple[str, ...]:
    found = (item for section in part(document, heading) for item in parse_items(section.body, section.line))
    return tuple(item.text for item in found if (item.listed or or_prose) and not _is_nothing(item.text))


def child_namer(repos: Collection[str]) -> ChildNamer:
    """Return the function that turns a written name into a child's, in a project of these repositories."""
    return package_name if SOLE_REPOSITORY in repos else child_name


def child_forms(
    document: MarkdownDocument, labels: Sequence[str], as_child: ChildNamer = child_name
) -> Iterator[tuple[str, LabelledLines]]:
    for section in part(document, CHILDREN)[1:]:
        yield as_child(unquoted(section.title)), LabelledLines([section], labels)


def unquoted(text: str) -> str:
    """Strip the enclosing backticks, or the full stop of a sentence."""
    found = _LITERAL.fullmatch(text := text.strip())
    return found[2].strip() if found else re.sub(r"(?<=\w)\.$", "", text)


def first_name(text: str) -> str:
    return found[2].strip() if (found := _CODE.search(text)) else re.split(r"[\s,:;]", text)[0]


def _names_in(text: str) -> list[str]:
    quoted = [found[2] for found in _CODE.finditer(text)]
    bare = re.split(r"[,;]|\band\s", _CODE.sub("", text))
    return [name for text in (*quoted, *bare) if (name := text.strip().removesuffix("."))]


def _is_nothing(text: str) -> bool:
    return unquoted(text).lower() in _NOTHING
