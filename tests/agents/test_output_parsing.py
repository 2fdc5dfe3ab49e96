"""What programs print: agents, test runners, type checkers and git."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import damaged, phrases, seeded, soup, words

from taskplane.agents.adapters.provider_errors import failure_event
from taskplane.agents.answers import InvalidAnswer, parse_answer, trailing_json
from taskplane.checks.junit import read_reports
from taskplane.core.models.reviews import ReviewFinding, Verdict
from taskplane.diagnostics.checkers import run_checkers
from taskplane.diagnostics.codebase import Codebase
from taskplane.git.comparison import Comparison
from taskplane.git.diffs import numstat
from taskplane.git.edits import edits_between, edits_in
from taskplane.git.index import read_index
from taskplane.git.repository import Repository
from taskplane.util.clock import now
from taskplane.util.text import printable

pytestmark = pytest.mark.quick

texts = soup("{", '{"verdict": "APPROVE"}', most=10).map(lambda text: printable(text).strip())
verdicts = st.builds(
    Verdict,
    verdict=st.sampled_from(["REVISE", "REJECT"]),
    summary=texts,
    findings=st.lists(st.builds(ReviewFinding, text=texts), max_size=2).map(tuple),
)
REPORT = '<testsuites><testsuite name="s"><testcase name="a"><failure/></testcase></testsuite></testsuites>'


@seeded()
@given(texts, verdicts, st.sampled_from([None, 2]), st.sampled_from(["{}", "```json\n{}\n```\n"]))
def test_the_answer_is_what_ends_a_message_whatever_it_quotes(prose, verdict, indent, frame):
    message = f"{prose}\n{frame.format(verdict.model_dump_json(indent=indent))}"

    assert parse_answer(Verdict, trailing_json(message)) == verdict
    assert trailing_json(f"{message}\nOr so I thought.") is None


@seeded()
@given(damaged('{"verdict": "REJECT", "summary": "Not APPROVE", "findings": [{"text": "a"}]}'))
def test_a_damaged_answer_is_no_answer_and_never_an_approval(text):
    try:
        assert parse_answer(Verdict, text).verdict == "REJECT"
    except InvalidAnswer as error:
        assert "did not fit the schema" in str(error)


@seeded(50)
@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_a_wait_in_a_providers_message_is_added_up(hours, minutes, milliseconds):
    wait, before = f"{hours}h{minutes}m{milliseconds / 1000}s", now()

    reset_at = failure_event(f"Please try again in {wait}.", "rate_limit").reset_at

    assert before <= reset_at - (hours * 60 + minutes) * 60_000 - milliseconds <= now()


@seeded(50)
@given(
    st.dictionaries(phrases, st.sampled_from(["failure", "error", "skipped", "system-out"]), max_size=5),
    st.sampled_from(["utf-8", "utf-16", "iso-8859-1"]),
)
def test_a_junit_report_gives_exactly_the_tests_that_failed(tmp_path, outcomes, encoding):
    suite = ElementTree.Element("testsuite")
    for name, outcome in outcomes.items():
        ElementTree.SubElement(ElementTree.SubElement(suite, "testcase", name=name), outcome)
    ElementTree.ElementTree(suite).write(tmp_path / "report.xml", encoding)

    report = read_reports(tmp_path, (), since=0)

    assert report.failed == tuple(name for name in outcomes if outcomes[name] in ("failure", "error"))
    assert report.count == len(outcomes)


@seeded()
@given(damaged(REPORT))
def test_a_damaged_junit_report_invents_no_test(tmp_path, text):
    (tmp_path / "report.xml").write_bytes(text.encode())

    report = read_reports(tmp_path, (), since=0)

    assert len(report.failed) <= report.count <= 1


def git(root, *arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=root, env=environment, check=True, capture_output=True).stdout


CHECKERS = {
    "mypy": ("mypy.ini", "{0}:{1}:{2}: error: {3}  [TS1]\n{0}:{1}:{2}: note: See above\n"),
    "tsc": ("tsconfig.json", "{0}({1},{2}): error TS1: {3}\n"),
}


@pytest.mark.parametrize("tool", CHECKERS)
@seeded(15)
@given(
    st.tuples(words, st.sampled_from([".py", " (1).py", "/[id].py"])).map("".join),
    st.integers(1, 10**6),
    st.integers(1, 999),
    st.lists(st.sampled_from(["a", '"é"', ": error: ", "(1,2)", "[x]"]), max_size=5).map("".join),
)
def test_a_checkers_line_reads_back(tmp_path, tool, file, line, column, rest):
    config, form = CHECKERS[tool]
    git(tmp_path, "init")
    (tmp_path / config).write_text("")
    (tmp_path / "output").write_text(form.format(file, line, column, f"Bad {rest}."))
    (program := tmp_path / ".venv/bin" / tool).parent.mkdir(parents=True, exist_ok=True)
    program.write_text("#!/bin/sh\ncat output; exit 1\n")
    program.chmod(0o755)

    (found,) = run_checkers(Codebase(".", tmp_path, tmp_path, minutes=1)).diagnostics

    assert (found.file, found.line, found.column) == (file, line, column)
    assert (found.code, found.message) == ("TS1", f"Bad {rest}.")


@seeded(15)
@given(
    st.dictionaries(
        st.text("a-:*\"\\ \t\n字'", min_size=1, max_size=6), st.integers(1, 5), min_size=1, max_size=6
    )
)
def test_file_names_come_back_from_git_as_they_are(tmp_path_factory, lengths):
    repository = Repository(root := tmp_path_factory.mktemp("repository"))
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "Begin")
    for name, length in lengths.items():
        Path(root, name).write_text(f"diff --git {json.dumps(name)}\n" * length)
    git(root, "add", ".")
    git(root, "commit", "-m", ":100644 is how a change begins")
    old, new = repository.commit("HEAD^"), repository.commit("HEAD")

    assert {each.path: each.lines[0] for each in numstat(repository, old, new)} == lengths
    comparison = Comparison.between(repository, old, new)
    assert {each.path: each.lines[0] for each in comparison.files([])} == lengths
    assert {name: comparison.patch([name], 3, 10**6).count(b"\n+diff") for name in lengths} == lengths
    assert {*repository.blobs(new)} == {*repository.changed_paths(old, new)} == {*lengths}
    assert {*edits_between(repository, old, new)} == {*edits_in(repository, f"{old}..{new}")} == {*lengths}
    assert {each.path for each in read_index(root)} == {*lengths}
