"""What a failed check says about its tests, with real pytest, unittest and `node --test`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from taskplane.checks import commands
from taskplane.core.models.check_results import evaluate
from taskplane.core.ref_names import RefNames
from taskplane.git.repository import Repository
from taskplane.sandbox.sandbox import Sandbox
from taskplane.settings.models.config import Config
from taskplane.worktrees.run_paths import private_worktree
from taskplane.worktrees.shell import WorktreeShell

pytestmark = pytest.mark.quick

OLD = {"test_a.py": "def test_ok(): pass\ndef test_old(): assert 1 == 2\n"}
VARIED = """
import pytest
def test_ok(): pass
@pytest.mark.parametrize("text", ["a - b"])
def test_text(text): assert not text, "c - d]"
@pytest.fixture
def db(): raise OSError
class TestShop:
    def test_db(self, db): pass
"""
VARIED_NAMES = {"test_a.py::test_text[a - b]", "test_a.py::TestShop::test_db"}


def checker(folder, variables):
    """A function that writes files into a worktree, and runs a check there."""
    (root := folder / "project").mkdir()
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-qb", "main"], [*identity, "commit", "-qm", "Start", "--allow-empty"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    slot = f"test-{os.getpid()}"
    worktree = private_worktree(Repository(root), folder / "rooms" / "room", slot, RefNames("op", "batch"))
    worktree.start(worktree.original.commit("main"), Sandbox())
    shell = WorktreeShell("", worktree, "", 0, variables, lambda: None)

    def check(command, files=None, **variables):
        for name, text in (files or {}).items():
            (worktree.path / name).write_text(text)
        return commands.run_check(shell, command, Config(), folder / "checks.log", variables)

    return check


@pytest.fixture
def check(tmp_path):
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
        "PYTHONDONTWRITEBYTECODE": "1",
        "MAKEFLAGS": "",
    }
    return checker(tmp_path, variables)


def judged(result, base):
    return evaluate([result], [base], strict=False)


@pytest.mark.parametrize(
    "command",
    [
        "pytest --color=yes -p no:cacheprovider -p no:junitxml -W error",
        "make test",
        "sh run.sh",
    ],
)
def test_pytest_names_its_failures_however_it_is_started(check, command):
    files = {
        "test_a.py": VARIED,
        "Makefile": "test:\n\t@pytest -q\n",
        "run.sh": "set -e\ncd .\nCI=true pytest -rA\n",
    }
    result = check(command, files)
    assert (set(result.failed_tests), result.test_count, result.cut_short) == (VARIED_NAMES, 3, False)
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("-qq", VARIED_NAMES),
        ("-rs", {"test_text[a - b]", "TestShop.test_db"}),
        ("--junitxml=report.xml", {"test_a::test_text[a - b]", "test_a.TestShop::test_db"}),
    ],
)
def test_each_test_is_named_once_whatever_pytest_reports(check, flags, names):
    assert sorted(check(f"pytest {flags}", {"test_a.py": VARIED}).failed_tests) == sorted(names)


def test_two_runs_in_one_command_both_count_although_one_report_replaces_the_other(check):
    files = {**OLD, "test_b.py": "def test_new(): assert False"}
    result = check("pytest -q test_b.py --junitxml=r.xml; pytest -q test_a.py --junitxml=r.xml", files)
    assert (result.failed_tests, result.test_count) == (("test_a::test_old", "test_b.py::test_new"), 3)


def test_a_run_that_a_test_starts_adds_no_names(check):
    outer = """
def test_outer(pytester):
    pytester.makepyfile("def test_inner(): assert False")
    assert pytester.runpytest().ret == 0
"""
    result = check("pytest -q -p pytester", {"test_a.py": outer})
    assert (result.failed_tests, result.test_count) == (("test_a.py::test_outer",), 1)


@pytest.mark.parametrize("flags", ["", "--junitxml=report.xml"])
def test_an_old_collection_error_hides_no_new_failure(check, flags):
    files = {
        "test_a.py": "def test_a(): pass",
        "test_b.py": "import missing",
        "test_c.py": "import pytest; pytest.importorskip('missing')",
    }
    base = check(f"pytest {flags}", files)
    result = check(f"pytest {flags}", {"test_a.py": "def test_a(): assert False"})
    assert (len(base.failed_tests), base.cut_short, base.how) == (1, False, "exited with status 2")
    assert judged(result, base).kind == "red" and judged(result, base).reason.endswith("::test_a)")


def test_a_new_collection_error_is_red_and_the_users_options_still_apply(check):
    options = {"PYTEST_ADDOPTS": "--deselect test_a.py::test_ok"}
    base = check("pytest", OLD, **options)
    result = check("pytest", {"test_b.py": "import missing"}, **options)
    assert judged(result, base).reason.endswith("(test_b.py)") and result.test_count == 2


def test_a_second_run_that_goes_differently_changes_nothing(check):
    result = check("test -e ran || { touch ran; pytest; }", {"test_b.py": "import missing"})
    assert (result.status, result.failed_tests, result.cut_short) == ("failed", ("test_b.py",), True)


def test_cargo_runs_again_to_reach_the_targets_after_the_one_that_failed(check):
    cargo = '[ "$2" = --no-fail-fast ] && all=-all; cat "$FROM/cargo$all.txt"; exit 101'
    result = check("sh cargo test", {"cargo": cargo}, FROM=str(Path(__file__).with_name("recorded")))
    assert "test api::old" in result.failed_tests
    assert (result.command, result.cut_short) == ("sh cargo test", False)


@pytest.mark.parametrize("command", ["pytest -q && false", "pytest -qx"])
def test_what_never_ran_is_not_said_to_be_compared(check, command):
    base = check(command, OLD)
    assert "not every test can be compared" in judged(base, base).reason


def test_unittest_names_tests_subtests_and_modules_that_do_not_load(check):
    suite = """
import unittest
class Shop(unittest.TestCase):
    def test_ok(self): pass
    def test_each(self):
        "A description."
        with self.subTest(item=object()): self.fail()
"""
    result = check("python -m unittest", {"test_a.py": suite, "test_b.py": "import missing"})
    assert set(result.failed_tests) == {
        "test_a.Shop::test_each (item=<object object at 0x>)",
        "unittest.loader._FailedTest::test_b",
    }
    assert result.test_count == 3


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize(("reporter", "name"), [("tap", "add::carries"), ("spec", "carries")])
def test_node_names_tests_and_files_that_do_not_load_but_no_todo(check, reporter, name):
    suite = """
const {describe, it} = require('node:test');
describe('add', () => { it('carries', () => { throw Error('no') }); it('works', () => {}) });
it('later', {todo: true}, () => { throw Error('no') });
"""
    files = {"a.test.js": suite, "b.test.js": "require('missing')"}
    result = check(f"node --test --test-reporter={reporter}", files)
    assert (set(result.failed_tests), result.test_count) == ({f"a.test.js::{name}", "b.test.js"}, 4)


def test_the_failing_lines_end_the_output_despite_a_long_trailer(check):
    result = check("pytest -q; seq 5000; printf 'done\\r\\a\\033[0m'; exit 1", OLD)
    assert result.output.splitlines()[-4:] == [
        "done",
        "-- the failing lines, from above:",
        "E   assert 1 == 2",
        "FAILED test_a.py::test_old - assert 1 == 2",
    ]
    assert len(result.output) <= 8000


def test_a_secret_is_in_no_name_and_no_line_even_if_colours_split_it(check):
    script = "printf 'not ok 1 - ghp_%s\\033[0m%s\\n' $HALF $HALF; seq 50; exit 1"
    result = check(script, HALF="x" * 20)
    assert result.failed_tests == ("[redacted]",) and result.output.endswith("not ok 1 - [redacted]\n")


def test_only_the_end_of_a_huge_output_is_read(check, monkeypatch):
    monkeypatch.setattr(commands, "MAX_OUTPUT_BYTES", 1000)
    result = check(
        "printf 'not ok 1 - early\\n%s\\nnot ok 2 - late\\n' \"$(seq 1000)\" | sh -c 'cat\nexit 1'"
    )
    assert (result.failed_tests, result.cut_short) == (("late",), True)
