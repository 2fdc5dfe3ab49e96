"""The part of a failed command's output that people and workers are shown."""

import re
from collections.abc import Sequence

from taskplane.checks.runners.output import PACKAGE_PREFIX
from taskplane.util.text import shortened

_MAX_CHARACTERS = 8000
# Views show the last 20 to 25 lines. This limit leaves room for the output's end, in case the patterns miss.
_MAX_FAILING_LINES = 16
_SHOWN_LINES = 20
_MAX_LINE_WIDTH = 240
_MAX_DIGEST_LINES, _DIGEST_END_LINES = 50, 3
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
_TEST_LOCATION = re.compile(r"_+ \S.* _+$|> {3}|\S+\.py:\d+: ")  # pytest's heading, statement and line.
_STACK_FRAME = re.compile(r" +(at |\d+: )| *stack backtrace:")


def excerpt(lines: Sequence[str]) -> str:
    """Return the end of the output. Failing lines that it would not show are repeated after it."""
    failing = _failing_lines(lines)[-_MAX_FAILING_LINES:]
    if not set(failing) <= set(lines[-_SHOWN_LINES:]):
        lines = [*lines, _HEADING, *(shortened(line, _MAX_LINE_WIDTH) for line in failing)]
    text = "".join(f"{line}\n" for line in lines[-_MAX_CHARACTERS:])
    if len(text) <= _MAX_CHARACTERS:
        return text
    return text[-_MAX_CHARACTERS - 1 :].partition("\n")[2] or text[-_MAX_CHARACTERS:]


def failure_digest(output: str) -> str:
    """Reduce an excerpt to the failing tests and their messages, or to its end if it names no failure."""
    lines = output.strip("\n").splitlines()
    if not (failing := {*_failing_lines(lines)}):
        return "\n".join(lines[-_SHOWN_LINES:])
    # The last lines have the test runner's count, and any explanation that Taskplane has added.
    kept = [line for line in lines if line in failing or _TEST_LOCATION.match(line)][-_MAX_DIGEST_LINES:]
    ending = (line for line in lines[-_DIGEST_END_LINES:] if line.strip() and line != _HEADING)
    return "\n".join(
        dict.fromkeys(
            [
                *(shortened(line, _MAX_LINE_WIDTH) for line in kept),
                *(line for line in ending if line not in kept),
            ]
        )
    )


def reports_failure(line: str) -> bool:
    return bool(_FAILURE.match(_without_prefix(line)))


def _without_prefix(line: str) -> str:
    return line[prefix.end() :] if (prefix := PACKAGE_PREFIX.match(line)) else line


def _failing_lines(lines: Sequence[str]) -> list[str]:
    failing, context_left = [], 0
    for line in filter(None, lines):
        text = _without_prefix(line)
        if (found := _FAILURE.match(text)) and found.lastgroup:
            failing.append(line)
            context_left = _FAILURES[int(found.lastgroup.removeprefix("n"))][1]
        elif context_left and not _STACK_FRAME.match(text):
            failing.append(line)
            context_left -= 1
        else:
            context_left = 0
    return failing
