"""Matching paths against patterns in the style of `.gitignore`."""

from collections.abc import Callable, Iterable

from pathspec import GitIgnoreSpec

from taskplane.util.errors import UserError

_GROUP_SIZE = 200  # re2 limits the memory of one set of patterns.


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    lines = list(map(_valid_utf8, patterns))
    if unsupported := next((line for line in lines if "[[:" in line), None):
        raise UserError(f"{unsupported} has a named character class", hint="write a range, such as [a-z]")
    # With Python's own `re`, a pattern with many stars takes exponential time.
    starts = reversed(range(0, len(lines), _GROUP_SIZE))
    specs = [GitIgnoreSpec.from_lines(lines[start : start + _GROUP_SIZE], backend="re2") for start in starts]

    def matches(path: str) -> bool:
        verdicts = (spec.check_file(_valid_utf8(path)).include for spec in specs)  # The last pattern wins.
        return next((verdict for verdict in verdicts if verdict is not None), False)

    return matches


def _valid_utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
