"""`taskplane supervisor` with each real CLI."""

import json

import pytest
from agents.clis import all_setups
from agents.replies import Call, Error, Say
from support.project import AGENT, Project

from taskplane.agents.registry import CLIS

SETUPS = all_setups()


def each(setups):
    return pytest.mark.parametrize("setup", setups, ids=lambda setup: setup.name)


@pytest.fixture
def project(tmp_path, setup, server):
    project = Project(tmp_path.resolve(), "my pröject")
    project.env |= setup.aim(project.scratch / "home", server.url)
    own = {} if setup.name in CLIS else {setup.name: {"command": setup.command, "protocol": setup.protocol}}
    config = {
        "agents": {"scripted": {"command": AGENT}, **own},
        "defaultAgent": "scripted",
        "orchestrator": {"supervisor": {"agent": setup.name, "model": setup.model}},
    }
    project.write(".pi/taskplane-config.json", json.dumps(config))
    yield project
    project.close()


def calling(tool, **arguments):
    """Each CLI has its own prefix for a server's tools."""

    def reply(request):
        print(request.tools)
        return Call(next((name for name in request.tools if name.endswith(tool)), tool), arguments)

    return reply


@each(SETUPS)
def test_a_question_is_answered_from_the_tools_and_none_can_change_anything(project, server):
    project.task("TP-001", "echo The shed is green.; work; tick")
    project.finish()
    before = project.checkout()
    server.script(calling("read_lane_logs", taskId="TP-001"), Say("It is green."))

    answer = project.json("supervisor", "What colour is the shed?")

    assert answer.get("answer") == "It is green.", answer
    first, second = server.requests
    assert "What colour is the shed?" in first.text
    assert "The shed is green." not in first.text
    assert "The shed is green." in second.text
    assert not [name for name in first.tools if name.endswith("orch_abort")]
    assert project.checkout() == before
    project.assert_tidy()


@each(SETUPS[:1])
def test_a_login_failure_says_how_to_log_in(project, server, setup):
    server.script(Error(401))

    assert f"next: {setup.adapter.login}" in project.run("supervisor", "Well?", code=1)
