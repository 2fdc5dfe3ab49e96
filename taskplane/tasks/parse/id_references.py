"""Task IDs in running text: single ones, lists and ranges."""

import re
from collections.abc import Iterator
from functools import lru_cache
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
_SHORT = re.compile(r"(?:/|, ?| and | & )([0-9]{2,})(?![\w-])")
_JOINER = re.compile(r"(?:[ ,;/+&→]|->|\band\b|\bthen\b)*", re.I)


class Reference(NamedTuple):
    id: str  # In upper case.
    line: int
    area: str | None = None
    certain: bool = True  # False for what counts only if such a task exists, as UTF-8 or a range's inside.
    file: str | None = None  # Where it stands, if not in the prompt.


class Run(NamedTuple):
    """IDs that stand together, with their place in the text."""

    references: list[Reference]
    start: int
    end: int


def hyphenated(text: str, prefix: str) -> str:
    """`text` with `tp_001`, `TP 001`, `TP001` or `TP–001` written as an ID. `prefix` is the reader's own."""
    return _loose_id(prefix).sub(lambda match: f"{match[1]}-", text)


@lru_cache(maxsize=64)
def _loose_id(prefix: str) -> re.Pattern[str]:
    """Only a known prefix or a leading zero tells an ID from `x86_64`, `RFC 9110` or "test 3 times"."""
    own = re.escape(prefix)
    return re.compile(
        rf"(?<![\w-])((?i:{own})(?=[^ ]| [-–#0])|{own}"
        r"|[A-Z]{2,16}(?=[ _‐‑–]?0[0-9])|[a-z]{2,16}(?=_0[0-9]))"
        r"(?:[_.#‐‑‒–—−]|--| [-–] (?=0)|- | [-#]?)?(?=[0-9]++(?!\.[0-9]|[A-Za-z][A-Za-z0-9]))"
    )


class Scanner:
    """Finds the IDs in one file, and counts them: a few characters of a range stand for a thousand."""

    def __init__(self, file: str) -> None:
        self._file, self._count = file, 0

    def runs(self, text: str, line: int) -> list[Run]:
        found: list[Run] = []
        for run in _single_runs(text, line):
            self._count += len(run.references)
            if self._count > MAX_REFERENCES:
                message = f"more than {MAX_REFERENCES:,} task IDs, with ranges spelled out"
                raise UserError.of([Problem(message, self._file, line)], hint="name fewer tasks")
            if found and _JOINER.fullmatch(text, found[-1].end, run.start):
                found[-1].references.extend(run.references)
                found[-1] = found[-1]._replace(end=run.end)
            else:
                found.append(run)
        return found


def _single_runs(text: str, line: int) -> Iterator[Run]:
    end = 0
    while match := _REFERENCE.search(text, end):
        area = match["area"] and match["area"].lower()
        first = Reference(match["id"].upper().replace(".", "-"), line, area)
        rest, end = _continuation(first, text, match.end())
        yield Run([first, *rest], match.start(), end)


def _continuation(first: Reference, text: str, end: int) -> tuple[list[Reference], int]:
    """The rest of `TP-018…TP-028`, `TP-050–054` or `TP-001/002`, and where it ends."""
    if end == len(text):
        return [], end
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
    while (match := _SHORT.match(text, end)) and len(match[1]) == len(digits):
        rest.append(first._replace(id=f"{prefix}-{match[1]}"))
        end = match.end()
    return rest, end
