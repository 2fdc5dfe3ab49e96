"""The test results of a run, whether they come from its output or from a report file."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class TestReport:
    __test__ = False  # Or pytest would collect it wherever a test imports it.

    failed: tuple[str, ...] = ()
    count: int = 0
    cut_short: bool = False  # Some tests did not run, or failed without being named.


def number_duplicates(names: Iterable[str]) -> tuple[str, ...]:
    """Number repeated test names, so that one more failure of the same name still counts as new."""
    return tuple(
        name if number == 1 else f"{name} ({number})"
        for name, count in Counter(names).items()
        for number in range(1, count + 1)
    )


def sum_reports(reports: Iterable[TestReport]) -> TestReport:
    """Combine the reports of different tests into one."""
    reports = list(reports)
    return TestReport(
        tuple(name for report in reports for name in report.failed),
        sum(report.count for report in reports),
        any(report.cut_short for report in reports),
    )


def merge_reports(written: TestReport, printed: TestReport) -> TestReport:
    """Combine a run's report files with its output. A test that both name keeps its name from the file.

    Report files can leave failures out, such as a test file that did not load.
    """
    unmatched = [_word_characters(name) for name in written.failed]
    only_printed = []
    # The formats spell a test's file and suite differently, but both end with the test's own name.
    ends = {name: _word_characters(name.removesuffix(".py").rpartition("::")[2]) for name in printed.failed}
    for name in sorted(printed.failed, key=lambda name: (-len(ends[name]), name)):
        if same := next((other for other in unmatched if other.endswith(ends[name])), None):
            unmatched.remove(same)
        else:
            only_printed.append(name)
    return TestReport(
        (*written.failed, *sorted(only_printed)),
        max(written.count, printed.count),
        written.cut_short or printed.cut_short,
    )


def _word_characters(name: str) -> str:
    return re.sub(r"\W", "", name)
