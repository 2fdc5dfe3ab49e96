"""Finding task IDs in prose: single IDs, lists and ranges."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from taskplane.tasks.ids import ID, split_id
from taskplane.util.errors import Problem, UserError

MAX_RANGE = 1000
MAX_REFERENCES = 50_000

_AREA = r"(?:(?P<area>[^\W\d_][\w-]{0,63}+)(?<!-[0-9])(?<![0-9]{2})/)?"
_SLUG = r"(?:[-_](?![A-Z]+-[0-9])[A-Za-z][\w-]*+)?"
_REFERENCE = re.compile(rf"(?<![\w-]){_AREA}(?P<id>{ID}){_SLUG}")
_RANGE_END = re.compile(
    rf"(?: ?(?:…|\.{{2,3}}|–) ?|[-—]| (?:through|thru|to) )(?:({ID})|([0-9]+)(?![\w-]))", re.I
)
_BARE_NUMBER = re.compile(r"(?:/|, ?| and | & )([0-9]{2,})(?![\w-])")
_SEPARATOR = re.compile(r"(?:[ ,;/+&→]|->|\band\b|\bthen\b)*", re.I)


class Reference(NamedTuple):
    """A task ID at the place where a file mentions it."""

    id: str  # In upper case.
    line: int
    area: str | None = None
    certain: bool = True  # False if it counts only when such a task exists: "UTF-8", or inside a range.
    file: str | None = None  # The file that mentions it, if that is not PROMPT.md.


class IdGroup(NamedTuple):
    """Adjacent IDs, such as a list or a range, with their span in the text."""

    references: list[Reference]
    start: int
    end: int


def normalize_ids(text: str, prefix: str) -> str:
    """Rewrite `tp_001`, `TP 001`, `TP001` or `TP–001` as an ID. `prefix` is the current task's prefix.

    Only that prefix or a leading zero distinguishes an ID from `x86_64`, `RFC 9110` or "test 3 times".
    """
    own = re.escape(prefix)
    loose_id = (
        rf"(?<![\w-])((?i:{own})(?=[^ ]| [-–#0])|{own}"
        r"|[A-Z]{2,16}(?=[ _‐‑–]?0[0-9])|[a-z]{2,16}(?=_0[0-9]))"
        r"(?:[_.#‐‑‒–—−]|--| [-–] (?=0)|- | [-#]?)?(?=[0-9]++(?!\.[0-9]|[A-Za-z][A-Za-z0-9]))"
    )
    return re.sub(loose_id, r"\1-", text)


class IdScanner:
    """Finds the IDs in one file, up to a limit, because a short range can expand to a thousand IDs."""

    def __init__(self, file: str) -> None:
        self._file, self._count = file, 0

    def find_groups(self, text: str, line: int) -> list[IdGroup]:
        found: list[IdGroup] = []
        for group in _unjoined_groups(text, line):
            self._count += len(group.references)
            if self._count > MAX_REFERENCES:
                message = f"more than {MAX_REFERENCES:,} task IDs, with ranges spelled out"
                raise UserError.of([Problem(message, self._file, line)], hint="name fewer tasks")
            if found and _SEPARATOR.fullmatch(text, found[-1].end, group.start):
                found[-1].references.extend(group.references)
                found[-1] = found[-1]._replace(end=group.end)
            else:
                found.append(group)
        return found


def _unjoined_groups(text: str, line: int) -> Iterator[IdGroup]:
    end = 0
    while match := _REFERENCE.search(text, end):
        area = match["area"].lower() if match["area"] else None
        first = Reference(match["id"].upper().replace(".", "-"), line, area)
        rest, end = _continuation(first, text, match.end())
        yield IdGroup([first, *rest], match.start(), end)


def _continuation(first: Reference, text: str, end: int) -> tuple[list[Reference], int]:
    """Return the further IDs of `TP-018…TP-028`, `TP-050–054` or `TP-001/002`, and where they end."""
    prefix, digits = split_id(first.id)
    if match := _RANGE_END.match(text, end):
        last_prefix, last = split_id(match[1]) if match[1] else (prefix, match[2])
        if (
            last_prefix == prefix
            and len(digits) <= len(last) < 15
            and 0 < int(last) - int(digits) <= MAX_RANGE
        ):
            return [
                first._replace(id=f"{prefix}-{number:0{len(digits)}}", certain=number == int(last))
                for number in range(int(digits) + 1, int(last) + 1)
            ], match.end()
    rest = []
    while (match := _BARE_NUMBER.match(text, end)) and len(match[1]) == len(digits):
        rest.append(first._replace(id=f"{prefix}-{match[1]}"))
        end = match.end()
    return rest, end
