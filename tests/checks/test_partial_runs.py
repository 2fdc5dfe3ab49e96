"""Runs that did not get through all their tests or steps, and how they compare with the base's."""

import pytest

from taskplane.checks.unreached_commands import skips_later_steps
from taskplane.core.models.check_results import CheckResult, evaluate

pytestmark = pytest.mark.quick

MAKEFILE = "test:\n\tpytest\n\t@echo done\n\nboth:\n\tpytest\n\truff check\ncheck: test lint\n"


@pytest.mark.parametrize(
    ("command", "line", "skips"),
    [
        ("pytest", "", False),
        ("cd tests && ruff check && pytest", "", False),
        ("pytest && ruff check tests", "", True),
        ("pytest; ruff check", "", True),
        ("pytest unit && pytest slow", "", True),
        ("jest --bail", "", True),
        ("mvn verify", "", True),
        ("./both.sh", "", True),
        ("sh missing.sh", "", False),
        ("npm test", "> tsc && jest", False),
        ("npm test", "> jest && eslint .", True),
        ("make test", "make: *** [Makefile:2: test] Error 1", False),
        ("make both", "make: *** [Makefile:6: both] Error 1", True),
        ("make check", "make: *** [Makefile:2: test] Error 1", True),
        ("make test", "make: *** [test] Error 1", True),
    ],
)
def test_steps_after_the_tests_are_noticed_also_in_scripts(tmp_path, command, line, skips):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "both.sh").write_text("#!/bin/sh\nset -e\npytest\nruff check\n")
    assert skips_later_steps(command, [line], tmp_path) == skips


def failed(*names, count=9, cut=False):
    return CheckResult(command="test", status="failed", failed_tests=names, test_count=count, cut_short=cut)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (failed("a", cut=True), failed("b", cut=True), "red"),
        (failed("a", cut=True), failed("b", count=10, cut=True), "unverified"),
        (failed("a.js"), failed("a.js::one", count=12), "unverified"),
        (failed("a.js"), failed("a.js::one", "b.js::two", count=12), "red"),
        (failed("a.js::one"), failed("a.js", count=6), "red"),
    ],
)
def test_a_fix_excuses_only_the_failures_that_it_can_have_uncovered(before, after, kind):
    assert evaluate([after], [before], strict=False).kind == kind
