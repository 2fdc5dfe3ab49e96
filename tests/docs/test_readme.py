"""The README's `taskplane` lines run, in their order. tests/install runs the lines that install it."""

import json
import re
import shlex
from itertools import chain
from pathlib import Path

import pytest
from support.autopilot_project import AutopilotProject
from support.terminal import Pane

pytestmark = [pytest.mark.quick, pytest.mark.real_exec]

README = (Path(__file__).parents[2] / "README.md").read_text()
_, *FROM_TASKS, FROM_AN_IDEA = (
    [shlex.split(line, comments=True)[1:] for line in block.splitlines()]
    for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
)


@pytest.fixture
def project(tmp_path):
    project = AutopilotProject(tmp_path.resolve()).prepare()
    yield project
    project.close()


def test_from_tasks_to_an_integrated_branch(project):
    # A reader has an agent and no config.
    agent = project.json("config", "agents.scripted.command")["settings"][0]["value"]
    project.git("rm", "-q", ".pi/taskplane-config.json")
    project.commit()
    project.run("config", "--user", "agents.mine.command", json.dumps(agent))
    project.run("config", "--user", "defaultAgent", "mine")
    project.run("config", "--user", "maxRetries", "0")
    project.script(
        "TP-001", "[ $CALL != 1 ] || { echo No index yet; hold; exit 1; }; work; echo $CALL >> calls; tick"
    )
    project.script("TP-001", "verdict APPROVE", "reviewer")
    endings = iter([1, 0, 0])

    for words in chain(*FROM_TASKS):
        match words[0]:
            case "attach":
                project.await_holding("TP-001")
                Pane(project, *words).shows("TP-001")
            case "dashboard":
                Pane(project, *words, variables=["BROWSER=true"]).shows("http://127.0.0.1:")
                project.release("TP-001")
            case "orch-wait":
                project.run(*words, code=next(endings))
            case "logs":
                assert "No index yet" in project.run(*words)
            case _:
                project.run(*words)

    assert project.file_on("main", "calls") == "2\n3\n"
    assert project.git("log", "-1", "--format=%s") == "Add a search"


def test_from_an_idea_to_a_validated_branch(project):
    for words in FROM_AN_IDEA:
        project.run(*words)

    assert [task["id"] for task in project.json("tasks")["tasks"]] == ["TP-001"]
    assert project.landed("out/AP-001") == "AP-001\n"
