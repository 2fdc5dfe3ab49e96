"""The names of failed tests, from whatever JUnit XML a command wrote."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MAX_REPORT_BYTES = 64 * 1024 * 1024
_NOT_SEARCHED = {".git", "node_modules", ".venv", "venv"}


@dataclass(frozen=True)
class TestReport:
    failed: tuple[str, ...]
    count: int


def read_reports(tree: Path, command: str, since: int) -> TestReport:
    """Of the XML files written at or after the modification time `since`."""
    cases = [case for file in dict.fromkeys(_xml_files(tree, command)) for case in _cases(file, since)]
    failures = Counter(name for name, failed in cases if failed)
    # Where tests share a name, one more that fails is still a new failure.
    names = [name + f" ({n})" * (n > 1) for name, count in failures.items() for n in range(1, count + 1)]
    return TestReport(tuple(names), len(cases))


def _cases(file: Path, since: int) -> list[tuple[str, bool]]:
    """Each test's name, and whether it failed."""
    from junitparser import Error, Failure, JUnitXml, JUnitXmlError, TestCase

    try:
        if file.stat().st_mtime_ns < since or file.stat().st_size > MAX_REPORT_BYTES:
            return []
        report = JUnitXml.fromfile(str(file))
    except (OSError, SyntaxError, ValueError, LookupError, JUnitXmlError):  # Not every XML file is a report.
        return []
    # Node's runner puts tests outside any suite.
    cases = [*report.iterchildren(TestCase), *(case for suite in report for case in suite)]
    return [
        (
            "::".join(filter(None, (case.classname, case.name))),
            any(isinstance(each, Failure | Error) for each in case.result),
        )
        for case in cases
    ]


def _xml_files(tree: Path, command: str) -> Iterator[Path]:
    yield from map(Path, re.findall(r"""(?<=[\s="'>])/[^\s"']+\.xml""", command))
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = set(subfolders) - _NOT_SEARCHED
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".xml"))
