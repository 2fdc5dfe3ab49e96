"""The output of pytest and unittest."""

import re
from collections.abc import Iterator, Sequence

from taskplane.checks.report import TestReport, sum_reports

_SECTION = re.compile(r"=+ (.+?) =+$")
_TOTALS = re.compile(r"(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+ ?s")
_CAPTURED = re.compile(r"-+ Captured \w+ \w+ -+$")
_SUMMARY = "short test summary info"
# A message follows the first " - " that is outside the test's parameters.
_SUMMARY_LINE = re.compile(r"(FAILED|ERROR|SUBFAILED)([(\[].*?[)\]])? ([^\[]+?(?:\[.*?\].*?)?)(?: - .*)?$")
_HEADING = re.compile(r"_+ (?!_ )(?:ERROR (?:collecting|at \w+ of) )?(.+?) _+$")
_KIND_IN_SECTION = {"FAILURES": "FAILED", "ERRORS": "ERROR"}
_INTERRUPTED = re.compile(r"!+ .+ !+$|INTERNALERROR>")

_UNITTEST_FAILURE = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+)(?: \(([\w.]+)\))?(.*)")


def read_pytest(lines: Sequence[str]) -> TestReport:
    return sum_reports(map(_read_session, _sessions(lines)))


def _sessions(lines: Sequence[str]) -> Iterator[list[str]]:
    """Yield the lines of each pytest run, without the lines of runs that its own tests started."""
    session: list[str] = []
    depth, is_captured = 0, False
    for line in lines:
        section = _SECTION.match(line)
        if is_captured and section and section[1] == "test session starts":
            depth += 1
        elif depth:
            if _TOTALS.match(line):
                depth -= 1
        else:
            session.append(line)
            if _TOTALS.match(line):
                yield session
                session, is_captured = [], False
            elif _CAPTURED.match(line):
                is_captured = True
            elif section and section[1] == _SUMMARY:
                is_captured = False
    yield session  # `-qq` prints no totals.


def _read_session(lines: Sequence[str]) -> TestReport:
    summary: dict[str, list[str]] = {"FAILED": [], "ERROR": []}
    headings: dict[str, list[str]] = {"FAILED": [], "ERROR": []}
    section, totals, interrupted = "", dict[str, int](), False
    for line in lines:
        if found := _TOTALS.match(line):
            totals = {word: int(number) for number, word in re.findall(r"(\d+) (\w+?)s?\b", found[1])}
        elif found := _SECTION.match(line):
            if found[1] in (*_KIND_IN_SECTION, _SUMMARY, "PASSES", "XFAILURES", "XPASSES", "tests coverage"):
                section = found[1]
        elif section == _SUMMARY and (found := _SUMMARY_LINE.match(line)):
            summary[found[1].removeprefix("SUB")].append(f"{found[3]} {found[2] or ''}".rstrip())
        elif section in _KIND_IN_SECTION and (found := _HEADING.match(line)):
            headings[_KIND_IN_SECTION[section]].append(found[1])
        elif section and _INTERRUPTED.match(line):
            interrupted = True
    # Options such as `-rs` leave failures out of the summary. The headings name them, but not their files.
    failed = tuple(name for kind in summary for name in summary[kind] or headings[kind])
    failures = totals.get("failed", 0) + totals.get("error", 0)
    others = sum(totals.get(word, 0) for word in ("passed", "skipped", "xfailed", "xpassed"))
    is_pytest = bool(section)
    return TestReport(failed, failures + others, is_pytest and (interrupted or len(failed) < failures))


def read_unittest(lines: Sequence[str]) -> TestReport:
    failed, count, previous = [], 0, ""
    for line in lines:
        if previous == "=" * 70 and (found := _UNITTEST_FAILURE.match(line)):
            name, path, subtest = found.groups("")
            # Since Python 3.11 the dotted path ends with the test's name.
            failed.append("::".join(filter(None, (path.removesuffix(f".{name}"), name + subtest))))
        elif found := re.match(r"Ran (\d+) tests? in ", line):
            count += int(found[1])
        if not line.startswith("UNEXPECTED SUCCESS"):  # Several of these follow one row of `=`.
            previous = line
    return TestReport(tuple(failed), count)
