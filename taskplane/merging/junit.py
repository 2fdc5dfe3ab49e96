"""The names of failed tests, from whatever JUnit XML a command wrote."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, JUnitXmlError

MAX_REPORT_BYTES = 64 * 1024 * 1024
_NOT_SEARCHED = {".git", "node_modules", ".venv", "venv"}


@dataclass(frozen=True)
class TestReport:
    failed: tuple[str, ...]
    count: int


def read_reports(tree: Path, command: str, since: int) -> TestReport:
    """Of the XML files written at or after the modification time `since`."""
    failed: dict[str, None] = {}
    count = 0
    for file in dict.fromkeys(_xml_files(tree, command)):
        with suppress(OSError, SyntaxError, ValueError, JUnitXmlError):  # Not every XML file is a report.
            if file.stat().st_mtime_ns >= since and file.stat().st_size <= MAX_REPORT_BYTES:
                for suite in JUnitXml.fromfile(str(file)):
                    for case in suite:
                        count += 1
                        if any(isinstance(result, Failure | Error) for result in case.result):
                            failed["::".join(filter(None, (case.classname or suite.name, case.name)))] = None
    return TestReport(tuple(failed), count)


def _xml_files(tree: Path, command: str) -> Iterator[Path]:
    yield from map(Path, re.findall(r"""(?<=[\s="'>])/[^\s"']+\.xml""", command))
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = set(subfolders) - _NOT_SEARCHED
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".xml"))
