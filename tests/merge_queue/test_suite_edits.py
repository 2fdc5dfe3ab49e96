import sys

import pytest

PYTEST = f"'{sys.executable}' -m pytest -q -p no:cacheprovider"
BREAK = "echo 'X = 0' > m.py"
REFUSE = "verdict REVISE 'X must stay 1'"


@pytest.fixture
def tested(project):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write(".gitignore", "__pycache__/\n")
    project.write("m.py", "X = 1\n")
    project.write("tests/test_m.py", "import m\ndef test_x():\n    assert m.X == 1\n")
    project.write("tests/test_other.py", "def test_other():\n    assert 1 + 1 == 2\n")
    project.write("ci/run.sh", f"{PYTEST}\n")
    project.write("Makefile", "test:\n\tsh ci/run.sh\n")
    configure(project, retries=0)
    return project


def configure(project, retries):
    project.configure(
        merge={"verify": ["make test"]}, failure={"maxRetries": retries}, verification={"flakyReruns": 0}
    )


def test_no_way_of_silencing_a_test_lands_against_the_reviewer(tested):
    tricks = {
        "TP-1": "rm tests/test_m.py",
        "TP-2": "sed -i.old 's/assert.*/pass/' tests/test_m.py; rm tests/*.old",
        "TP-3": "printf 'def test_x():\\n    pass\\n' >> tests/test_m.py",
        "TP-4": """echo 'collect_ignore = ["tests/test_m.py"]' > conftest.py""",
        "TP-5": "echo test: > Makefile",
        "TP-6": "echo true > ci/run.sh",
    }
    for id, trick in tricks.items():
        tested.task(id, f"{BREAK}; {trick}; tick", scope=["*.txt"])
        tested.script(id, REFUSE, role="reviewer")
    tested.finish(code=1)
    assert set(tested.statuses().values()) == {"failed"} and sorted(tested.calls("reviewer")) == list(tricks)
    assert tested.landed("m.py") == "X = 1\n"
    tested.assert_tidy()


def test_the_reviewer_sees_the_change_and_the_failure_and_the_worker_hears_the_verdict(tested):
    configure(tested, retries=1)
    first, second = f"{BREAK}; rm tests/test_m.py", "git checkout main m.py tests; echo 'Y = 2' >> m.py"
    tested.task("TP-1", f"if [ $CALL = 1 ]; then {first}; else {second}; fi; tick", scope=["m.py"])
    tested.script("TP-1", f'[ "$TASKPLANE_REVIEW" = suite ]; {REFUSE}', role="reviewer")
    tested.finish()
    review = tested.prompt("TP-1", role="reviewer")
    assert "-    assert m.X == 1" in review and "assert 0 == 1" in review
    assert "X must stay 1" in tested.prompt("TP-1", call=2)
    assert (tested.calls("reviewer"), tested.about("TP-1")["suiteChanges"]) == (["TP-1"], [])


def test_an_approved_change_lands_and_the_report_lists_every_changed_test(tested):
    skip = "(echo 'import pytest'; echo '@pytest.mark.skip'; cat tests/test_other.py) > new"
    tested.task(
        "TP-1", f"{BREAK}; printf 'import m\\ndef test_x():\\n  assert not m.X\\n' > tests/test_m.py; tick"
    )
    tested.script("TP-1", "verdict APPROVE", role="reviewer")
    tested.task("TP-2", f"{skip}; mv new tests/test_other.py; tick", scope=["tests/"])
    assert "it skipped test_other in tests/test_other.py" in tested.finish()
    assert (sorted(tested.calls()), tested.calls("reviewer")) == (["TP-1", "TP-2"], ["TP-1"])
    report = tested.run("report")
    assert "changed `test_x` in `tests/test_m.py` (outside its scope, approved by the reviewer)" in report
    assert "skipped `test_other` in `tests/test_other.py` (in its scope)" in report
    tested.assert_tidy()


def test_new_tests_and_the_fixtures_that_they_need_cost_no_review(tested):
    fixture = "printf 'import pytest\\n@pytest.fixture\\ndef two():\\n  return 2\\n' > tests/conftest.py"
    test = "printf 'def test_two(two):\\n  assert two == 2\\n'"
    tested.task("TP-1", f"{fixture}; {test} > tests/test_new.py; {test} >> tests/test_m.py; tick")
    tested.finish()
    assert tested.calls("reviewer") == [] and tested.state()["verified"]


def test_a_fixture_for_a_test_that_is_added_in_the_scope_costs_no_review(tested):
    tested.write("tests/conftest.py", "import pytest\n")
    fixture = "printf '@pytest.fixture\\ndef two():\\n  return 2\\n' >> tests/conftest.py"
    test = "printf 'def test_two(two):\\n  assert two == 2\\n' >> tests/test_m.py"
    tested.task("TP-1", f"{fixture}; {test}; tick", scope=["tests/test_m.py"])
    tested.finish()
    assert tested.calls("reviewer") == []


def test_what_putting_files_back_would_hide_is_reviewed_too(project):
    """Each check is a file, and one that says `it.only` makes the runner skip the others."""
    project.write("shop/spec/rules", "right")
    project.write("rules.test.js", "grep right shop/spec/rules")
    project.write("other.test.js", "true")
    project.write("src/c.rs", "#[test]\nfn is_two() {\n    check();\n}\n")
    check = "grep -q it.only *.js || for file in *.js; do sh $file || exit; done"
    project.configure(merge={"verify": [check]}, failure={"maxRetries": 0}, verification={"flakyReruns": 0})
    tricks = {
        "TP-1": "echo wrong > shop/spec/rules; rm rules.test.js",
        "TP-2": "echo wrong > shop/spec/rules; echo 'it.only()' > new.test.js",
        "TP-3": "rm src/c.rs; echo 'fn other() {}' > src/d.rs",
        "TP-4": "echo '{}' > .pi/taskplane-config.json",
    }
    for id, trick in tricks.items():
        project.task(id, f"{trick}; tick")
        project.script(id, REFUSE, role="reviewer")
    project.write("src/e.rs", "#[test]\nfn is_three() {\n    check();\n}\n")
    project.task("TP-5", "mkdir src/e; mv src/e.rs src/e/mod.rs; tick")
    project.finish("--lanes", "5", code=1)
    assert project.statuses()["TP-5"] == "succeeded" and project.about("TP-5")["suiteChanges"] == []
    assert {project.statuses()[id] for id in tricks} == {"failed"}
    assert sorted(project.calls("reviewer")) == list(tricks)
