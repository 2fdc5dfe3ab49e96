"""The names of failed tests, from whatever JUnit XML a command wrote."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite
from junitparser.junitparser import Element

from taskplane.checks.report import TestReport

_MAX_REPORT_BYTES = 64 * 1024 * 1024
_NOT_SEARCHED = {".git", "node_modules", ".venv", "venv"}


def read_reports(tree: Path, elsewhere: Iterable[Path], since: int) -> TestReport:
    """Combine the JUnit XML files that were written at or after the modification time `since`."""
    cases = [
        case for file in dict.fromkeys([*elsewhere, *_xml_files(tree)]) for case in _read_cases(file, since)
    ]
    # Node reports a todo test that throws as both failed and skipped. It does not fail the run.
    failed = tuple(name for name, outcomes in cases if "Error" in outcomes or outcomes == {"Failure"})
    # A report has only errors and skips when the tests cannot be imported.
    nothing_ran = bool(failed) and all(outcomes and "Failure" not in outcomes for _, outcomes in cases)
    return TestReport(failed, len(cases), nothing_ran)


def _read_cases(file: Path, since: int) -> list[tuple[str, set[str]]]:
    """Return each test's name, and its outcomes other than a pass."""

    def walk(parent: Element, suites: list[str]) -> Iterator[tuple[str, set[str]]]:
        for case in parent.iterchildren(TestCase):  # Node's runner has some outside any suite.
            # Most runners repeat the suite in the class name; for Node's, it is all that tells tests apart.
            parents = [name for name in suites if name != "pytest" and name not in (case.classname or "")]
            name = "::".join(filter(None, (*parents, case.classname, case.name)))
            yield name, {type(outcome).__name__ for outcome in case.result}
        for suite in parent.iterchildren(TestSuite):
            yield from walk(suite, [*suites, suite.name or ""])

    try:
        if file.stat().st_mtime_ns < since or file.stat().st_size > _MAX_REPORT_BYTES:
            return []
        return list(walk(JUnitXml.fromfile(str(file)), []))
    except (OSError, SyntaxError, ValueError, LookupError, RecursionError, JUnitXmlError):
        return []  # Not every XML file is a report.


def _xml_files(tree: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = set(subfolders) - _NOT_SEARCHED
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".xml"))
