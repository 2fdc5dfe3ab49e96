"""The output of cargo test, cargo nextest, go test and Maven."""

import re
from collections.abc import Sequence

from taskplane.checks.report import TestReport

_CARGO_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_CARGO_TARGET = re.compile(r"error: (?:doc)?test failed, to rerun pass [`'](.+)[`']")
_NEXTEST_TOTALS = re.compile(r" +Summary \[.*?\] (\d+)(/\d+)? tests? run")
_NEXTEST_FAILURE = re.compile(
    r" *(?:TRY \d+ )?(?:FAIL|LEAK-FAIL|TIMEOUT|TMT|ABORT|SIG\w+|SEGV|ABRT) \[.*?\] (?:\(.*?\) )?(\S+) (.+)"
)
_GO_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)")
_MAVEN_GOAL = re.compile(r"\[ERROR\] Failed to execute goal [^: ]+:([^: ]+):.*? on project ([^: ]+):")


def read_cargo(lines: Sequence[str]) -> TestReport:
    failed, names, count, stopped = list[str](), list[str](), 0, False
    is_listing = False
    for line in lines:
        if line == "failures:":  # The last such list of a target has just the names.
            names, is_listing = [], True
        elif found := _CARGO_TOTALS.match(line):
            count, is_listing = count + sum(map(int, found.groups())), False
        elif is_listing and line.startswith("    "):
            names.append(re.sub(r" \(line \d+\)", "", line.strip()))  # An edit above a doctest moves it.
        elif found := _CARGO_TARGET.match(line):
            target = " ".join(word.lstrip("-") for word in found[1].split() if word != "-p")
            failed += [f"{target}::{name}" for name in names] or [target]  # A crash names no test.
            names, stopped = [], True
        elif re.match(r"error: \d+ targets? failed", line):  # Only `--no-fail-fast` ends with this.
            stopped = False
    return TestReport(tuple(failed), count, stopped)


def read_nextest(lines: Sequence[str]) -> TestReport:
    failed, count, stopped, is_summary = [], 0, False, False
    for line in lines:
        if found := _NEXTEST_TOTALS.match(line):
            count, stopped, is_summary = count + int(found[1]), stopped or bool(found[2]), True
        elif re.match(r" +Starting \d+ tests? ", line):
            is_summary = False
        elif is_summary and (found := _NEXTEST_FAILURE.match(line)):
            failed.append(f"{found[1]}::{found[2]}")
    return TestReport(tuple(failed), count, stopped)


def read_go(lines: Sequence[str]) -> TestReport:
    """Parse `go test`. The count is of packages, as passing tests are listed only with `-v`."""
    failed, names, count, panicked = list[str](), list[str](), 0, False
    for line in lines:
        if found := re.match(r" *--- FAIL: (\S+) \(", line):
            names.append(found[1])
        elif line.startswith("panic: "):  # A panic ends the package's run.
            panicked = True
        elif found := _GO_PACKAGE.match(line):
            if found[1] == "FAIL":
                failed += [f"{found[2]}::{name}" for name in names] or [found[2]]  # As after a build error.
            names, count = [], count + 1
    return TestReport(tuple(failed), count, panicked and bool(failed))


def read_maven(lines: Sequence[str]) -> TestReport:
    """Parse the failed Maven goals other than tests. Test names come from the XML that Maven writes."""
    goals = [found for line in lines if (found := _MAVEN_GOAL.match(line))]
    failed = tuple(f"{goal[2]}::{goal[1]}" for goal in goals if not re.search("surefire|failsafe", goal[1]))
    if any(line.startswith("[INFO] Reactor Summary") for line in lines):
        skipped = any(re.match(r"\[INFO\] .* SKIPPED$", line) for line in lines)
    else:  # With `-q`, only the hint on how to resume shows that there are several modules.
        skipped = any(re.match(r"\[ERROR\] +mvn .* -rf ", line) for line in lines)
    return TestReport(failed, 0, skipped or bool(failed))
