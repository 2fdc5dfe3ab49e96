"""What a run says about its tests, whether in its output or in a report file."""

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


def numbered(names: Iterable[str]) -> tuple[str, ...]:
    """Where tests share a name, one more that fails is still a new failure."""
    return tuple(
        name if n == 1 else f"{name} ({n})"
        for name, count in Counter(names).items()
        for n in range(1, count + 1)
    )


def added(reports: Iterable[TestReport]) -> TestReport:
    """One report for runs of different tests."""
    reports = list(reports)
    return TestReport(
        tuple(name for each in reports for name in each.failed),
        sum(each.count for each in reports),
        any(each.cut_short for each in reports),
    )


def merged(written: TestReport, printed: TestReport) -> TestReport:
    """One report for two accounts of the same run. A test that both name keeps its written name.

    Report files can leave failures out, such as a test file that did not load.
    """
    unpaired = [_letters(name) for name in written.failed]
    only_printed = []
    # The formats spell a test's file and suite differently, but both end with the test's own name.
    endings = [(_letters(name.removesuffix(".py").rpartition("::")[2]), name) for name in printed.failed]
    for ending, name in sorted(endings, key=lambda pair: (-len(pair[0]), pair[1])):
        if same := next((each for each in unpaired if each.endswith(ending)), None):
            unpaired.remove(same)
        else:
            only_printed.append(name)
    return TestReport(
        (*written.failed, *sorted(only_printed)),
        max(written.count, printed.count),
        written.cut_short or printed.cut_short,
    )


def _letters(name: str) -> str:
    return re.sub(r"\W", "", name)
