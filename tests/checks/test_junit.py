import pytest

from taskplane.checks.junit import read_reports
from taskplane.checks.report import number_duplicates

pytestmark = pytest.mark.quick

BAD, GOOD = '<testcase classname="c" name="bad"><failure/></testcase>', '<testcase name="good"/>'
SKIPPED = '<testcase name="later"><skipped/></testcase>'


@pytest.mark.parametrize(
    ("xml", "failed", "count"),
    [
        (f"<testsuite>{BAD}{GOOD}{SKIPPED}</testsuite>", ("c::bad",), 3),
        (
            f"<testsuites>{BAD}<testsuite><testsuite>{GOOD}</testsuite></testsuite></testsuites>",
            ("c::bad",),
            2,
        ),
        (
            f"<testsuites><testsuite>{BAD}</testsuite><testsuite>{BAD}</testsuite></testsuites>",
            ("c::bad", "c::bad (2)"),
            2,
        ),
        (
            f"<testsuite name='add'><testsuite name='big'>{BAD}</testsuite></testsuite>",
            ("add::big::c::bad",),
            1,
        ),
        ('<testsuite><testcase name="todo"><skipped/><failure/></testcase></testsuite>', (), 1),
        ("<coverage/>", (), 0),
        (f"<testsuite>{BAD}", (), 0),
        ("", (), 0),
    ],
)
def test_reports_as_runners_write_them(tmp_path, xml, failed, count):
    (tmp_path / "report.xml").write_text(xml)
    report = read_reports(tmp_path, (), since=0)
    assert (number_duplicates(report.failed), report.count) == (failed, count)


def test_a_report_counts_where_the_command_names_it_and_only_if_it_is_new(tmp_path):
    (file := tmp_path / "outside.xml").write_text(f"<testsuite>{BAD}</testsuite>")
    written = file.stat().st_mtime_ns
    assert read_reports(tmp_path / "tree", [file], written).failed == ("c::bad",)
    assert read_reports(tmp_path / "tree", [file], written + 1).failed == ()


@pytest.mark.parametrize(("other", "cut_short"), [("", True), (SKIPPED, True), (GOOD, False), (BAD, False)])
def test_a_run_with_only_errors_and_skips_was_cut_short(tmp_path, other, cut_short):
    error = '<testcase name="module"><error/></testcase>'
    (tmp_path / "report.xml").write_text(f"<testsuite>{error}{other}</testsuite>")
    assert read_reports(tmp_path, (), since=0).cut_short == cut_short
