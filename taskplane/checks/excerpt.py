"""The part of a failed command's output that people and workers are shown."""

import re
from collections.abc import Sequence

from taskplane.checks.runners.output import PACKAGE_PREFIX
from taskplane.util.text import shortened

_MOST_CHARACTERS = 8000
# Readers show the last 20 to 25 lines. That leaves some for the real end, in case the patterns miss.
_MOST_FAILING_LINES = 16
_SHOWN_LINES = 20
_WIDEST = 240
_HEADING = "-- the failing lines, from above:"

# A line that reports a failure, and how many of the lines after it explain the failure.
_FAILURES = (
    (r"E   |(SUB)?FAILED\b|ERROR \S+\.py\b", 0),  # pytest
    (r"(FAIL|ERROR): ", 0),  # unittest
    (r"  ● (?!Console$)", 3),  # jest
    (r" *FAIL\s+\S", 0),  # jest, vitest, nextest and go
    (r"⎯+ (Unhandled Rejection|Uncaught Exception) ", 2),  # vitest
    (r"  \d+\) ", 2),  # mocha
    (r" *not ok \d(?!.* # TODO)| +error: '|✖ (?!failing tests:|.* # TODO)", 0),  # node
    (r" +error: \|", 3),
    (r" *thread '.*panicked at ", 3),  # Rust
    (r"error\[E\d+\]", 1),
    (r" *--- FAIL: | *\S+\.go:\d+:|panic: ", 0),  # go
    (r"\[ERROR\] +(?!Re-run |To see |For more |After correcting |\[Help |mvn |Please refer |See )\S", 0),
    (r" *[\w.]*(Error|Exception)( \[\w+\])?: ", 0),
    (r"\S+[:(]\d+\S* (- )?(fatal )?error\b|\S+:\d+:\d+: [A-Z]+\d+ | +\d+:\d+ +error ", 0),  # Linters.
)
_FAILURE = re.compile("|".join(f"(?P<n{index}>{pattern})" for index, (pattern, _) in enumerate(_FAILURES)))
_STACK_FRAME = re.compile(r" +(at |\d+: )| *stack backtrace:")


def excerpt(lines: Sequence[str]) -> str:
    """The end of the output. If that does not show the failing lines, they are repeated after it."""
    failing = _failing_lines(lines)[-_MOST_FAILING_LINES:]
    if not set(failing) <= set(lines[-_SHOWN_LINES:]):
        lines = [*lines, _HEADING, *(shortened(line, _WIDEST) for line in failing)]
    return "".join(f"{line}\n" for line in lines[-_MOST_CHARACTERS:])[-_MOST_CHARACTERS:]


def _failing_lines(lines: Sequence[str]) -> list[str]:
    failing, wanted = [], 0
    for line in filter(None, lines):
        text = line[prefix.end() :] if (prefix := PACKAGE_PREFIX.match(line)) else line
        if (found := _FAILURE.match(text)) and found.lastgroup:
            failing.append(line)
            wanted = _FAILURES[int(found.lastgroup.removeprefix("n"))][1]
        elif wanted and not _STACK_FRAME.match(text):
            failing.append(line)
            wanted -= 1
        else:
            wanted = 0
    return failing
