"""The choice of a back end, on a machine that refuses bubblewrap's mounts as a container does."""

import json
import sys

import pytest
from support import fixtures
from support.project import TASKPLANE
from support.sandboxes import why_unusable

from taskplane.sandbox import landlock_exec

pytestmark = pytest.mark.skipif(bool(why_unusable("landlock")), reason="needs Landlock")

# A process under Landlock cannot mount anything, even if it may write everywhere.
WITHOUT_MOUNTS = (sys.executable, "-IS", landlock_exec.__file__, "any", "write=/", "--", *TASKPLANE)
plain_project = fixtures.plain_project


@pytest.fixture
def project(plain_project):
    plain_project.env.pop("TASKPLANE_SANDBOX")
    plain_project.task("TP-1")
    plain_project.commit()
    return plain_project


def test_landlock_takes_over_and_every_view_says_what_it_cannot_hide(project):
    done = project.exec(*WITHOUT_MOUNTS, "orch", "all")

    assert done.returncode == 0, done.stderr
    assert project.state()["sandbox"] == "landlock"
    views = [
        project.run("orch-status"),
        project.run("report"),
        project.exec(*WITHOUT_MOUNTS, "doctor").stdout,
    ]
    assert all("landlock, which cannot hide" in " ".join(view.split()) for view in views)


def test_a_batch_does_not_start_without_a_back_end(project):
    project.env["TASKPLANE_SANDBOX"] = "bubblewrap"

    done = project.exec(*WITHOUT_MOUNTS, "orch", "all")

    assert done.returncode == 2
    assert "sandbox does not work" in done.stderr and "--no-sandbox" in done.stderr
    assert project.calls() == [] and project.branches() == ["main"]
    checks = json.loads(project.exec(*WITHOUT_MOUNTS, "doctor", "--json").stdout)["checks"]
    assert [check["name"] for check in checks if check["status"] == "failed"] == ["sandbox"]


def test_a_batch_does_not_resume_without_a_back_end_unless_the_user_says_so(project):
    project.script("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.power_cut()
    project.release("TP-1")
    project.env["TASKPLANE_SANDBOX"] = "seatbelt"

    assert "--no-sandbox" in project.run("orch-resume", code=2)
    project.run("orch-resume", "--no-sandbox")

    assert project.state()["sandbox"] == "off" and project.statuses() == {"TP-1": "succeeded"}


def test_the_scripted_demo_says_that_it_continues_without_a_sandbox(project):
    project.env["TASKPLANE_SANDBOX"] = "seatbelt"
    assert "continues although the sandbox does not work" in " ".join(project.run("demo").split())


def test_an_unknown_value_of_the_variable_is_refused(project):
    project.env["TASKPLANE_SANDBOX"] = "0"
    assert "must be one of on, off" in project.run("orch", "all", code=2)
