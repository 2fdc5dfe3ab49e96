"""A project that is given until a set time."""

import time
from datetime import UTC, datetime

from support import fixtures
from support.autopilot_project import SLUG
from support.project import eventually

project = fixtures.autopilot


def test_a_project_pauses_at_its_time_and_the_same_command_goes_on(project):
    project.autopilot("--pause-after", "plan", "--until", "2999-01-01 07:00", code=3)
    assert project.state()["until"]
    project.script("AP-001", "hold; work; tick")

    soon = datetime.fromtimestamp(time.time() + 15, UTC).isoformat()
    assert "no effect" not in project.run("autopilot", SLUG, "--until", soon, "--detach")
    project.await_holding("AP-001")
    eventually(lambda: project.state()["isPastUntil"])
    project.release("AP-001")
    assert "so nothing new starts" in project.run("orch-wait", code=3)
    assert project.statuses() == {"AP-001": "succeeded"} and not project.asked("verify")

    project.run("autopilot", SLUG)
