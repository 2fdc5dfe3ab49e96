"""A whole project, with a real CLI in every role."""

import json
import re

import pytest
from agents.real_clis.replies import Say, Shell
from agents.real_clis.setups import all_setups
from support.autopilot_project import APPROVE, IDEA, analysis, draft
from support.project import Project

from taskplane.agents.roles import ROLES

TICK = r"""sed -i 's/- \[ \]/- [x]/' "$TASKPLANE_TASK_DIR/STATUS.md" """
SETUPS = [setup for setup in all_setups() if setup.name in ("claude", "codex")]


@pytest.fixture
def project(tmp_path, setup, server):
    project = Project(tmp_path.resolve())
    project.env |= setup.aim(project.scratch / "home", server.url)
    role = {"model": setup.model}
    config = {
        "defaultAgent": setup.name,
        "taskRunner": {"worker": role, "reviewer": role},
        "roles": {name: role for name, each in ROLES.items() if each.guidance_file == f"{name}.md"},
        "orchestrator": {"merge": {"verify": ["test ! -e a.txt || grep hello a.txt"]}},
    }
    del config["roles"]["supervisor"]
    project.write(".pi/taskplane-config.json", json.dumps(config))
    project.commit()
    yield project
    project.close()


@pytest.mark.timeout(400)
@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.name)
def test_an_idea_becomes_a_validated_branch(project, server):
    work, heard = iter([Shell(f"echo hello > a.txt && {TICK}"), Say("Written.")]), {}

    def reply(request):
        if not (role := re.search(r"You are the (\S+) of a project", request.text)):
            return next(work)
        heard[role[1]] = request.text
        answer = {"analyst": analysis(), "planner": draft()}.get(role[1], APPROVE)
        return Say(f"I have read it.\n\n```json\n{json.dumps(answer, indent=2)}\n```")

    server.script(reply)

    assert "every gate is passed" in project.run("autopilot", IDEA)

    assert project.landed("a.txt") == "hello\n"
    assert "+hello" in heard["verifier"] and "Greet the user by name." in heard["security-auditor"]
    status = project.json("orch-status")
    assert status["usage"]["calls"] == 11 and status["usageByRole"]["planner"]["costUsd"] > 0
    project.assert_tidy()
