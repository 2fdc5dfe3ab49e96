"""A base whose checks fail, and the ways to continue."""

import pytest

CHECK = 'echo >> "$CONTROL/checks"; test -e fixed -a ! -e "$CONTROL/down" || { echo Lacks $((6*7)); exit 1; }'


@pytest.fixture
def stopped(project):
    project.configure(merge={"verify": [CHECK]}, verification={"flakyReruns": 0})
    project.task("TP-1")
    assert "Lacks 42" in project.finish(code=3)
    assert project.calls() == []
    return project


def fix(project):
    project.write("fixed", "")
    project.commit()


def checks_run(project):
    return len((project.control / "checks").read_text())


def test_the_status_names_the_log_and_a_new_batch_replaces_the_stopped_one(stopped):
    (red,) = stopped.json("orch-status")["stoppedBy"]
    assert "Lacks 42" in (stopped.root / red["log"]).read_text()
    fix(stopped)
    stopped.run("orch", "all")
    assert stopped.state()["verified"] and stopped.state()["baseFailures"] == []
    assert [name for name in stopped.branches() if name != "main"] == [stopped.state()["orchBranch"]]
    stopped.assert_tidy()


def test_a_resume_brings_in_the_fix_that_was_committed_meanwhile(stopped):
    stopped.run("orch-resume", code=3)
    assert stopped.calls() == []
    fix(stopped)
    stopped.run("orch-resume")
    assert stopped.state()["verified"]
    stopped.run("orch-integrate")


def test_a_resume_can_allow_it_and_the_worker_is_told_what_fails(stopped):
    assert "TP-1 landed, unverified" in stopped.run("orch-resume", "--allow-red-base")
    assert "This failed before your work" in stopped.prompt("TP-1")


def test_a_later_batch_reuses_the_result_of_its_tree_but_blames_no_task_by_it(project):
    project.configure(merge={"verify": [CHECK]}, verification={"flakyReruns": 0})
    for id in ("TP-1", "TP-2", "TP-3"):
        project.task(id)
    fix(project)
    for id, checks in (("TP-1", 2), ("TP-2", 3)):
        project.run("orch", id)
        project.run("orch-integrate")
        assert checks_run(project) == checks

    (project.control / "down").touch()
    project.run("orch", "TP-3", code=3)
    assert (project.statuses(), project.calls().count("TP-3")) == ({"TP-3": "held"}, 1)


@pytest.mark.parametrize(
    "config", [{"merge": {"verify": ["true", " "]}}, {"runner": {"testing": {"commands": {"unit": ""}}}}]
)
def test_an_empty_command_is_an_error(project, config):
    project.configure(**config)
    project.task("TP-1")
    assert "has an empty command" in project.finish(code=2)
