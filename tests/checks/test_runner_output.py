"""Failed tests in the output of runners that need not be installed. `recorded/` has their real output."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import seeded

from taskplane.checks.excerpt import excerpt, failure_digest
from taskplane.checks.report import TestReport, merge_reports
from taskplane.checks.runners.output import read_output

pytestmark = pytest.mark.quick

REPORTS = {
    "jest": TestReport(("j/a.test.js::add::old", "j/b.test.js"), 3),
    "vitest": TestReport(("v/b.test.mjs", "v/a.test.mjs::add::old", "v/c.test.mjs::Unhandled Rejection"), 3),
    "mocha": TestReport(("top", "add::big::old", 'db::"before all" hook for "reads"'), 4),
    "pnpm": TestReport(("pk/a/x.test.js::ta", "pk/b/x.test.js::tb"), 2),
    "cargo": TestReport(("lib::tests::old",), 3, cut_short=True),
    "cargo-all": TestReport(("lib::tests::old", "test api::old", "doc::src/lib.rs - one"), 5),
    "nextest": TestReport(("shop::tests::old",), 2, cut_short=True),
    "go": TestReport(("shop/a::TestOld", "shop/a::TestOld/big_one", "shop/b", "shop/d::TestOld"), 4, True),
    "maven": TestReport(cut_short=True),
}


def recorded(runner):
    return (Path(__file__).with_name("recorded") / f"{runner}.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize("runner", REPORTS)
def test_failures_are_named_without_times_or_line_numbers(runner):
    report = read_output(recorded(runner))
    assert sorted(report.failed) == sorted(REPORTS[runner].failed)
    assert (report.count, report.cut_short) == (REPORTS[runner].count, REPORTS[runner].cut_short)


def test_the_failures_that_jest_repeats_after_a_long_run_count_once():
    lines = recorded("jest")
    totals = next(index for index, line in enumerate(lines) if line.startswith("Test Suites:"))
    assert read_output([*lines[:totals], "Summary of all failing tests", *lines]) == REPORTS["jest"]


def test_a_failure_that_the_report_file_leaves_out_is_added_from_the_output():
    written = TestReport(("add old::add old",), 3)
    assert merge_reports(written, REPORTS["jest"]) == TestReport(("add old::add old", "j/b.test.js"), 3)


@pytest.mark.parametrize(
    ("runner", "explanation"),
    [
        ("jest", "Received: 1"),
        ("vitest", "Error: lost 12"),
        ("mocha", "Error: no db"),
        ("pnpm", "not ok 1 - ta"),
        ("cargo", "right: 2"),
        ("nextest", "right: 2"),
        ("go", "undefined: nope"),
        ("maven", "ATest.old:1 expected: <1> but was: <2>"),
    ],
)
def test_the_last_lines_explain_the_failure_whatever_follows_it(runner, explanation):
    shown = excerpt([*recorded(runner), *["npm error Lifecycle script failed"] * 500]).splitlines()[-20:]
    assert any(line.endswith(explanation) for line in shown)


@pytest.mark.parametrize("lines", [["compiling", "it went wrong"], ["FAIL: test_a", "1 failed"]])
def test_a_short_or_unknown_output_is_shown_as_it_is(lines):
    assert excerpt(lines).splitlines() == lines


@seeded()
@given(st.lists(st.sampled_from([line for runner in REPORTS for line in recorded(runner)]), max_size=60))
def test_mixed_up_output_names_at_most_one_test_for_each_line(lines):
    assert len(read_output(lines).failed) <= len(lines)


def test_an_excerpt_starts_at_a_line():
    assert excerpt([f"line {number:04} of the output" for number in range(1000)]).startswith("line ")


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha", "cargo", "go"])
def test_a_digest_names_the_failing_test_and_leaves_out_the_noise(runner):
    digest = failure_digest(excerpt(["noise"] * 50 + recorded(runner)))
    assert "old" in digest.lower() and "noise" not in digest
