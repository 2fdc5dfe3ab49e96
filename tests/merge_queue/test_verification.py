import sys

import pytest
from support.project import eventually

COUNT = 'echo >> "$CONTROL/checks"'
GATE = 'until [ -e "$CONTROL/release-check" ]; do sleep 0.05; done'
# Holds the check of the first task's merge, so that the others pile up behind it.
FIRST = f'if [ -e out/TP-0 ]; then touch "$CONTROL/holding-check"; {GATE}; fi'
PYTEST = f"'{sys.executable}' -m pytest -q -p no:cacheprovider --junitxml=reports/junit.xml"
SUITE = """
import os
def test_old(): assert os.path.exists("mended")
def test_new(): assert not os.path.exists("broken")
"""


def checks_run(project):
    return len((project.control / "checks").read_text())


def pile_up(project, *ids):
    project.task("TP-0")
    project.start("check", *ids, options=["--lanes", str(len(ids) + 1)])
    for id in ids:
        project.release(id)
        project.await_status(id, "merging")
    project.release("check")


def landing_order(project):
    subjects = project.git(
        "log", "--first-parent", "--merges", "--reverse", "--format=%s", project.state()["orchBranch"]
    )
    return [subject.split()[1].rstrip(":") for subject in subjects.splitlines()[1:]]


@pytest.mark.parametrize(("order", "ids"), [("fewest-files-first", "312"), ("sequential", "123")])
def test_tasks_that_pile_up_are_verified_once_in_the_configured_order_with_no_model(project, order, ids):
    project.configure(merge={"verify": [f"{FIRST}; {COUNT}"], "order": order})
    for id, files in (("TP-1", "a b"), ("TP-2", "c d e"), ("TP-3", "f")):
        project.task(id, f"hold; touch {files}; tick")
    pile_up(project, "TP-1", "TP-2", "TP-3")
    project.run("orch-wait")
    assert landing_order(project) == [f"TP-{n}" for n in ids]
    assert (checks_run(project), project.calls("merger")) == (3, [])


@pytest.mark.real_exec
def test_of_two_that_fail_together_one_lands_and_the_other_goes_back_with_the_output(project):
    project.configure(
        merge={"verify": [f"{FIRST}; if test -e left -a -e right; then echo Clash $((6*7)); exit 1; fi"]}
    )
    project.task("TP-1", "hold; touch left; tick")
    project.task(
        "TP-2", "hold; if [ $CALL = 1 ]; then touch right; else test -e left; mv right centre; fi; tick"
    )
    project.task("TP-3", "hold; work; tick")
    pile_up(project, "TP-1", "TP-2", "TP-3")
    project.run("orch-wait")
    assert "Clash 42" in project.prompt("TP-2", call=2)
    assert landing_order(project) == ["TP-1", "TP-3", "TP-2"]
    assert (project.landed("centre"), project.landed("right")) == ("", None)


def test_a_task_that_keeps_a_check_from_starting_fails_within_max_retries(project):
    project.configure(merge={"verify": ["test ! -e bad || no-such-tool"]}, failure={"maxRetries": 1})
    project.task("TP-1", "touch bad; tick")
    assert "cannot start" in project.finish(code=1)
    assert project.calls() == ["TP-1", "TP-1"]
    assert (project.landed("bad"), project.saved("TP-1", "bad")) == (None, "")
    project.assert_tidy()


def test_on_a_red_base_that_is_allowed_only_new_failures_block(project):
    project.write("test_it.py", SUITE)
    project.configure(merge={"verify": [PYTEST]}, failure={"maxRetries": 0}, verification={"flakyReruns": 0})
    project.task("TP-1")
    project.task("TP-2", "touch broken; tick", after=["TP-1"])
    assert "Checks fail on the base" in project.finish("--allow-red-base", code=1)

    assert "test_it::test_old" in project.state()["baseFailures"][0] and "test_old" in project.prompt("TP-1")
    assert (project.about("TP-1")["status"], project.about("TP-1")["verified"]) == ("succeeded", False)
    assert project.about("TP-2")["exitReason"].splitlines()[0].endswith("(test_it::test_new)")


def test_under_a_red_command_with_no_names_a_landing_is_unverified_and_other_commands_still_block(project):
    project.write("old-report.xml", '<testsuite><testcase name="x"><failure/></testcase></testsuite>')
    project.configure(
        merge={"verify": ["echo '<' > junk.xml; false", "test ! -e bad"]}, failure={"maxRetries": 0}
    )
    project.task("TP-1")
    project.task("TP-2", "touch bad; tick")
    assert "TP-1 landed, unverified" in project.finish("--allow-red-base", code=1)
    assert (project.state()["verified"], project.statuses()["TP-2"]) == (False, "failed")


@pytest.mark.parametrize("verification", [{"requireChecks": True}, {"mode": "strict"}])
def test_where_checks_are_required_a_batch_without_any_starts_nothing(project, verification):
    project.configure(verification=verification)
    project.task("TP-1")
    assert "nothing could land" in project.finish(code=2)


def test_a_check_that_never_worked_lands_nothing_and_costs_no_worker_call(project):
    project.configure(merge={"verify": ["sleep 600"], "timeoutMinutes": 0.03})
    project.task("TP-1")
    output = project.finish("--allow-red-base", code=3)
    assert "cannot be verified" in output and "did not end" in output
    assert project.landed("out/TP-1") is None

    project.configure(merge={"verify": ["true"]})
    project.run("orch-resume")
    assert project.calls() == ["TP-1"] and project.state()["verified"]
    project.assert_tidy()


@pytest.mark.parametrize(("reruns", "code"), [(1, 0), (0, 1)])
def test_a_flaky_test_is_run_again_and_named(project, reruns, code):
    report = "<testsuite><testcase classname='a' name='wobbly'><error/></testcase></testsuite>"
    check = f'{COUNT}; [ $(wc -l < "$CONTROL/checks") != 2 ] || {{ echo "{report}" > r.xml; exit 1; }}'
    project.configure(
        merge={"verify": [check]}, failure={"maxRetries": 0}, verification={"flakyReruns": reruns}
    )
    project.task("TP-1")
    assert ("Flaky: a::wobbly" in project.finish(code=code)) == bool(reruns)


def test_a_branch_that_moves_during_verification_is_verified_again(project):
    project.configure(
        merge={
            "verify": [
                f'if [ -e out ]; then touch "$CONTROL/holding-check"; {GATE}; ls >> "$CONTROL/seen"; fi'
            ]
        }
    )
    project.task("TP-1")
    project.start("check")
    project.write("foreign", "")
    project.commit()
    project.git("branch", "-f", project.state()["orchBranch"])
    project.release("check")
    project.run("orch-wait")
    assert project.landed("foreign") == "" and project.landed("out/TP-1")
    assert "foreign" in (project.control / "seen").read_text()


@pytest.mark.real_exec
def test_a_verification_that_a_killed_engine_left_counts_for_nothing(project):
    first = (
        'if [ -e out -a ! -e "$CONTROL/holding-check" ]; then touch "$CONTROL/holding-check"; sleep 600; fi'
    )
    project.configure(merge={"verify": [f"{first}; {COUNT}"]})
    project.task("TP-1")
    project.start("check")
    project.kill_engine()
    project.run("orch-resume")
    assert checks_run(project) == 2
    project.assert_tidy()


@pytest.mark.parametrize(
    ("flags", "old", "outcome"),
    [
        ("", "import missing", "TP-1 failed"),
        ("-x", "def test_first(): assert False", "TP-1 landed, unverified"),
    ],
)
def test_behind_a_failure_that_stops_the_run_a_new_one_is_found_or_nothing_is_verified(
    project, flags, old, outcome
):
    project.write("test_a.py", old)
    project.write("test_it.py", SUITE)
    project.configure(
        merge={"verify": [f"{PYTEST} {flags}"]}, verification={"flakyReruns": 0}, failure={"maxRetries": 0}
    )
    project.task("TP-1", "touch broken; tick")
    assert outcome in project.finish("--allow-red-base", code=0 if flags else 1)


def test_pytest_names_its_failures_whatever_the_projects_options_hide(project):
    project.write("pytest.ini", "[pytest]\naddopts = -rsxX --tb=line\n")
    project.write("test_it.py", SUITE)
    project.configure(merge={"verify": [f"'{sys.executable}' -m pytest"]}, verification={"flakyReruns": 0})
    project.task("TP-1")
    assert "(test_it.py::test_old)" in project.finish(code=3)


def test_what_a_red_run_fixed_or_built_affects_neither_its_rerun_nor_the_next_tree(project):
    project.write(".gitignore", "dist/\n")
    project.write("code", "tidy\n")
    fixer = "grep -q tidy code || { echo tidy > code; mkdir dist; exit 1; }"
    project.configure(merge={"verify": [f"test ! -e dist && {{ {fixer}; }}"]}, failure={"maxRetries": 0})
    project.task("TP-1", "echo messy > code; tick")
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    project.await_status("TP-1", "failed")
    project.release("TP-2")
    project.run("orch-wait", code=1)
    assert (project.statuses()["TP-2"], project.state()["flakyTests"]) == ("succeeded", [])


def test_a_machine_that_breaks_in_mid_run_is_blamed_on_no_task(project):
    project.configure(merge={"verify": [COUNT]}, worktrees={"beforeVerify": ['test ! -e "$CONTROL/down"']})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    eventually((project.control / "checks").exists)
    (project.control / "down").touch()
    project.release("TP-1")
    project.run("orch-wait", code=3)

    (project.control / "down").unlink()
    project.run("orch-resume")
    assert project.calls() == ["TP-1"]
