"""`taskplane supervisor` with each real CLI."""

import json
import shlex

import pytest
from agents.real_clis.replies import Call, Error, Say, Shell
from agents.real_clis.setups import all_setups, trust
from support.project import AGENT, TASKPLANE, Project, eventually

from taskplane.agents.adapters.registry import CLIS

SETUPS = all_setups()
# What each CLI shows once it takes input, and when it wants `orch_start` approved, if it asks.
SCREENS = {
    "claude": ("❯", "Do you want to proceed?"),
    "codex": ("Ask Codex", None),
    "pi": ("priced", None),
    "opencode": ("1 MCP", "Permission required"),
    "gemini": ("Type your message", "Allow once"),
}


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
    """Each CLI has its own prefix for a server's tools. Codex, and at times Claude Code, list none."""

    def reply(request):
        if request.path.endswith("/responses"):
            return Call(tool, arguments, namespace="mcp__taskplane")
        offered = (name for name in request.tools if name.endswith(tool))
        return Call(next(offered, f"mcp__taskplane__{tool}"), arguments)

    return reply


@each(SETUPS)
def test_a_question_is_answered_from_the_tools_and_changes_nothing(project, server):
    project.task("TP-001", "echo The shed is green.; work; tick")
    project.finish()
    before = project.checkout()
    server.script(
        Shell("echo red > shed.txt"), calling("read_lane_logs", taskId="TP-001"), Say("It is green.")
    )

    answer = project.json("supervisor", "What colour is the shed?")

    assert answer.get("answer") == "It is green.", answer
    first, _, last = server.requests
    assert "What colour is the shed?" in first.text
    assert "The shed is green." not in first.text
    assert "The shed is green." in last.text
    assert not [name for name in first.tools if name.endswith("orch_abort")]
    assert project.checkout() == before
    project.assert_tidy()


@each([setup for setup in SETUPS if setup.name == "claude"])
def test_a_login_failure_says_how_to_log_in(project, server, setup):
    server.script(Error(401))

    assert f"next: {setup.adapter.login_hint}" in project.run("supervisor", "Well?", code=1)


@each([setup for setup in SETUPS if setup.name in CLIS])
@pytest.mark.real_exec
def test_a_session_starts_a_batch_that_has_the_operators_environment(project, server, setup):
    project.pass_secrets(SHED_API_KEY="padlock")
    project.task("TP-001", 'echo "$SHED_API_KEY" > key; echo "$OPENCODE_CONFIG_CONTENT" > config; tick')
    project.commit()
    trust(project)

    def model(request):
        if "Wave 1: TP-001" not in request.text:  # Claude Code takes a message before the server is up.
            return calling("orch_plan")(request)
        if "Asked to." not in request.text:
            return calling("orch_start", target="all", reason="Asked to.")(request)
        return Say("It is under way.")

    server.script(model)
    ready, approval = SCREENS[setup.name]

    def tmux(*arguments):
        return project.tmux(*arguments, socket="operator")

    def await_screen(text):
        try:
            eventually(lambda: text in tmux("capture-pane", "-p"), 40)
        finally:
            print(tmux("capture-pane", "-p"))

    tmux("new-session", "-d", "-x", "150", "-y", "50", shlex.join([*TASKPLANE, "supervisor"]))
    await_screen(ready)
    tmux("send-keys", "-l", "Run the backlog")
    await_screen("Run the backlog")
    eventually(lambda: tmux("send-keys", "Enter") or server.requests)  # One that comes too soon is a paste.
    if approval:
        await_screen(approval)
        assert "Wave 1: TP-001" in server.requests[-1].text  # Reading needed none.
        tmux("send-keys", "Enter")
    await_screen("It is under way.")
    project.run("orch-wait")

    briefing = project.root / ".pi/runtime/conversation/briefing.md"
    told = str(briefing) if setup.name == "codex" else "What you never do"
    assert any(told in request.text for request in server.requests)
    assert project.landed("key") == "padlock\n"
    assert "taskplane" not in project.landed("config")
    (start,) = project.events("batch_started")
    assert start["by"].startswith("mcp:")
    assert project.git("status", "--porcelain") == ""
