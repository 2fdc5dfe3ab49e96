"""The output of jest, vitest, mocha and `node --test`."""

import re
from collections.abc import Sequence
from itertools import takewhile

from taskplane.checks.report import TestReport

_JEST_FILE = re.compile(r" ?(PASS|FAIL) +(.+?)(?: \([\d.]+ m?s.*\))?$")
_VITEST_HEADING = re.compile(r"⎯+ (.+?) ⎯+$")
_VITEST_UNHANDLED = ("Unhandled Rejection", "Uncaught Exception", "Unhandled Error")
_TAP_FAILURE = re.compile(r"( *)not ok \d+ (?:- )?(.+?)(?: # (.*))?$")
_SPEC_FAILURE = re.compile(r"✖ (.+?)(?: \([\d.]+ms\))?$")
_MAX_DETAIL_LINES = 10  # A failure's location and type come first among its details.


def read_jest(lines: Sequence[str]) -> TestReport:
    failed, count, file, is_repeat, bailed = [], 0, "", False, False
    for line in lines:
        if found := _JEST_FILE.match(line):
            file = found[2] if found[1] == "FAIL" else ""
        elif line == "Summary of all failing tests":
            is_repeat = True
        elif line.startswith("Test Suites: "):
            file, is_repeat, bailed = "", False, bailed or (" of " in line and "skipped" not in line)
        elif found := re.match(r"Tests: .*\b(\d+) total$", line):
            count += int(found[1])
        elif file and not is_repeat and (found := re.match(r"  ● (?!Console$)(\S.*)", line)):
            title = found[1].replace(" › ", "::")
            failed.append(file if title == "Test suite failed to run" else f"{file}::{title}")
    return TestReport(tuple(failed), count, bailed)


def read_vitest(lines: Sequence[str]) -> TestReport:
    failed, count, heading = list[str](), 0, ""
    for line in lines:
        if found := _VITEST_HEADING.match(line):
            heading = found[1]
            if heading in _VITEST_UNHANDLED:
                failed.append(heading)
        elif found := re.match(r" +Tests  .*\((\d+)\)$", line):
            count, heading = count + int(found[1]), ""
        elif heading.startswith("Failed ") and (found := re.match(r" FAIL +(.+?)(?: \[ .+ \])?$", line)):
            failed.append(found[1].replace(" > ", "::"))
        elif heading in _VITEST_UNHANDLED and (found := re.match(r'This error originated in "(.+?)"', line)):
            failed[-1] = f"{found[1]}::{heading}"
    return TestReport(tuple(failed), count)


def read_mocha(lines: Sequence[str]) -> TestReport:
    failed, count = [], 0
    number, last = 1, 0  # The failures are numbered from 1 to `last`.
    title: list[str] = []  # A title has a line for each suite, and ends with a colon.
    for line in lines:
        if found := re.match(r"  (\d+) (passing \(\w+\)|pending|failing)$", line):
            count += int(found[1])
            number, last = 1, int(found[1]) if found[2] == "failing" else 0
        elif title or (number <= last and line.startswith(f"  {number}) ")):
            title.append(line.removeprefix(f"  {number}) ").strip())
            if line.endswith(":") or not line:
                failed.append("::".join(filter(None, title)).removesuffix(":"))
                title, number = [], number + 1
    return TestReport(tuple(failed), count)


def read_tap(lines: Sequence[str]) -> TestReport:
    failed, count, suites = [], 0, dict[int, str]()
    for index, line in enumerate(lines):
        if found := re.match(r"( *)# Subtest: (.*)", line):
            suites[len(found[1])] = found[2]
        elif found := re.match(r"# tests (\d+)$", line):
            count += int(found[1])
        elif (found := _TAP_FAILURE.match(line)) and not re.match("TODO|SKIP", found[3] or "", re.I):
            following = lines[index + 1 : index + 1 + _MAX_DETAIL_LINES]
            details = "\n".join(takewhile(lambda text: not re.match(r" *(\.\.\.$|not ok )", text), following))
            if "failureType: 'subtestsFailed'" not in details:  # Failed subtests are already named.
                files = re.findall(r"location: '(?:file://)?(.+):\d+:\d+'", details)
                parents = [name for indent, name in sorted(suites.items()) if indent < len(found[1])]
                failed.append(_node_name(files[0] if files else "", *parents, found[2]))
    return TestReport(tuple(failed), count, any(line.startswith("Bail out!") for line in lines))


def read_node_spec(lines: Sequence[str]) -> TestReport:
    failed, count, file = [], 0, ""
    for line in lines:
        if found := re.match(r"ℹ tests (\d+)$", line):
            count += int(found[1])
        elif found := re.match(r"test at (.+):\d+:\d+$", line):  # Only the closing list has this line.
            file = found[1]
        elif file:
            if (found := _SPEC_FAILURE.match(line)) and not re.search(r"ms\) # ", line):  # Not a todo.
                failed.append(_node_name(file, found[1]))
            file = ""
    return TestReport(tuple(failed), count)


def _node_name(file: str, *titles: str) -> str:
    """Join a test's file and titles. Node reports a file that does not load as a test with its name."""
    return "::".join(titles if not file or titles[0].endswith(file) else (file, *titles))
