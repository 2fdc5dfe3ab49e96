"""The shared tests drive Gemini CLI over ACP. Here are opencode, and an agent that follows a script."""

import json
import shlex
from dataclasses import replace

import pytest
from agents.real_clis.replies import CACHED_TOKENS, INPUT_TOKENS, Error, Say, Shell
from agents.real_clis.setups.acp import OPENCODE_ACP
from agents.real_clis.setups.opencode import WINDOW

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import ContextUsage, ConversationNamed, ToolCall
from taskplane.core.models.usage import Usage

READ = "read -r line"
OPENING = (
    READ,
    {"id": 0, "result": {"protocolVersion": 1}},
    READ,
    {"id": 1, "result": {"sessionId": "s"}},
    READ,
)
END = {"id": 2, "result": {"stopReason": "end_turn"}}


@pytest.fixture
def setup():
    return OPENCODE_ACP


def script(lane, *steps):
    """A step is a shell command, or a message to send."""
    lines = [step if isinstance(step, str) else f"echo {shlex.quote(json.dumps(step))}" for step in steps]
    lane.setup = replace(lane.setup, command=("sh", "-c", "\n".join(lines)), model="")


def update(kind, /, **fields):
    return {
        "method": "session/update",
        "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    }


def say(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def test_opencode_takes_the_choice_and_bills_each_call_alone(lane, server):
    server.script(Shell("echo > made.txt"), Say("Done."))

    first = lane.run(thinking="high")
    second = lane.run(resume=first.resume)

    assert first.succeeded and second.succeeded
    assert (server.requests[0].model, server.requests[0].body["reasoning_effort"]) == ("priced", "high")
    assert [call.command for call in first.all(ToolCall)] == ["echo > made.txt"]
    assert first.all(ContextUsage)[-1].window == WINDOW
    assert not second.all(ToolCall)
    assert (second.usage.input_tokens, second.usage.cache_read_tokens) == (INPUT_TOKENS, CACHED_TOKENS)
    assert second.usage.cost_usd == pytest.approx(first.usage.cost_usd / 2)


@pytest.mark.parametrize(("model", "fault"), [("scripted/priced", "login"), ("scripted/missing", "model")])
def test_opencode_names_no_status_but_its_faults_are_told_apart(lane, server, model, fault):
    server.script(Error(401))

    assert lane.run(model=model).failure.fault == fault


def test_what_is_broken_or_unknown_is_passed_over(lane):
    unknown_request = {"id": "a", "method": "terminal/create", "params": {}}
    noise = [
        "echo Starting",
        "echo '{\"id\": '",
        update("weather"),
        {"method": "_ping"},
        unknown_request,
        READ,
    ]
    script(lane, *OPENING, say("All "), *noise, say("done."), END)

    call = lane.run()

    assert call.succeeded
    assert call.answer == "All done."
    assert "weather" not in call.transcript
    assert not call.all(ConversationNamed)


@pytest.mark.parametrize(
    ("ending", "fault"),
    [
        ("exit 0", "other"),
        ({"id": 2, "result": {"stopReason": "refusal"}}, "other"),
        ({"id": 2, "error": {"code": -32000, "message": "Sign in first"}}, "login"),
        ({"id": 2, "error": {"code": -32603, "message": "Error", "data": "Usage limit hit"}}, "rate_limit"),
    ],
)
def test_a_turn_that_does_not_end_well_is_a_failure(lane, ending, fault):
    script(lane, *OPENING, say("Nearly there."), ending)

    assert lane.run().failure.fault == fault


def test_an_agent_that_cannot_load_a_session_is_not_resumed(lane):
    script(lane, *OPENING, END)

    assert "cannot resume" in lane.run(resume=ResumePoint("s", Usage())).failure.message


@pytest.mark.parametrize("offered", [{}, {"additionalDirectories": {}}], ids=["unable", "able"])
def test_other_folders_are_named_only_to_an_agent_that_takes_them(lane, offered):
    abilities = {"loadSession": True, "sessionCapabilities": offered}
    greeting = {"id": 0, "result": {"protocolVersion": 1, "agentCapabilities": abilities}}
    script(lane, READ, greeting, f'{READ}; echo "$line" > opened.json', *OPENING[3:], END)

    for resume in (None, ResumePoint("s", Usage())):
        assert lane.run(other_dirs=(lane.repo,), resume=resume).succeeded

        opened = json.loads((lane.workdir / "opened.json").read_text())["params"]
        assert opened.get("additionalDirectories") == ([str(lane.repo)] if offered else None)


@pytest.mark.parametrize(
    ("kind", "options", "answer"),
    [
        ("delete", {}, "allow_once"),
        ("read", {"read_only": True}, "allow_once"),
        ("switch_mode", {"read_only": True}, "reject_once"),
        ("execute", {"tools": ("read", "edit")}, "reject_once"),
    ],
)
def test_permission_goes_by_the_kind_that_the_call_began_with(lane, kind, options, answer):
    choices = [
        {"optionId": it, "name": it, "kind": it} for it in ("allow_always", "allow_once", "reject_once")
    ]
    asked = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": choices}
    steps = [
        update("tool_call", toolCallId="c", title="Act", kind=kind),
        {"id": "a", "method": "session/request_permission", "params": asked},
        f'{READ}; echo "$line" > reply.json',
        update("tool_call_update", toolCallId="c", status="completed"),
    ]
    script(lane, *OPENING, *steps, END)

    call = lane.run(**options)

    assert json.loads((lane.workdir / "reply.json").read_text())["result"]["outcome"]["optionId"] == answer
    assert [each.name for each in call.all(ToolCall)] == [kind]
