"""Each adapter reads whatever its CLI prints: cut off, out of order, or with unexpected fields."""

import json
import threading
from copy import deepcopy
from functools import reduce
from operator import getitem

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import seeded

from taskplane.agents.adapters.acp_session import AcpSession
from taskplane.agents.adapters.base import AgentChoice, AgentRequest
from taskplane.agents.adapters.gemini_session import GeminiSession
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.events import AgentAnswer, AgentFailure, TokensUsed
from taskplane.agents.pipes import Pipes

pytestmark = pytest.mark.quick


def claude(text):
    message = {
        "id": "1",
        "model": "m",
        "usage": {"input_tokens": 9},
        "content": [{"type": "text", "text": text}],
    }
    command = {"type": "tool_use", "name": "Bash", "input": {"command": text}}
    question = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": text}}
    return [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
        {
            "type": "system",
            "subtype": "api_retry",
            "error": "server_error",
            "error_status": 500,
            "attempt": 1,
        },
        {"type": "assistant", "message": message | {"content": [command]}},
        {"type": "control_request", "request_id": "r", "request": question},
        {"type": "assistant", "message": message},
        {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": 2}}},
        {"type": "result", "result": text, "modelUsage": {"m": {"inputTokens": 9, "costUSD": 0.1}}},
    ]


def codex(text):
    def notice(method, **params):
        return {"method": method, "params": {"threadId": "t", "turnId": "u", **params}}

    tokens = {"totalTokens": 11, "inputTokens": 9, "outputTokens": 2}
    return [
        {"id": "initialize", "result": {}},
        {"id": "thread/start", "result": {"thread": {"id": "t"}, "model": "m"}},
        notice("turn/started", turn={"id": "u"}),
        notice("item/started", item={"type": "commandExecution", "command": text}),
        notice("account/rateLimits/updated", rateLimits={"primary": {"usedPercent": 100, "resetsAt": 1}}),
        notice("error", error={"message": "Reconnecting"}, willRetry=True),
        notice("thread/tokenUsage/updated", tokenUsage={"last": tokens, "total": dict(tokens)}),
        notice("item/completed", item={"type": "agentMessage", "text": text}),
        notice("turn/completed", turn={"id": "u", "status": "completed"}),
    ]


def pi(text):
    usage = {"input": 9, "output": 2, "cost": {"total": 0.1}}
    return [
        {"type": "response", "command": "get_state", "data": {"sessionId": "s"}},
        {"type": "tool_execution_start", "toolName": "bash", "args": {"command": text}},
        {"type": "message_end", "message": {"role": "toolResult", "content": text}},
        {
            "type": "message_end",
            "message": {"role": "assistant", "content": [{"text": text}], "usage": usage},
        },
        {"type": "response", "command": "get_session_stats", "data": {"contextUsage": {"tokens": 11}}},
        {"type": "agent_settled"},
    ]


def opencode(text):
    return [
        {"type": "step_start", "sessionID": "s"},
        {"type": "tool_use", "part": {"tool": "bash", "state": {"input": {"command": text}}}},
        {"type": "text", "part": {"text": text}},
        {"type": "step_finish", "part": {"reason": "stop", "tokens": {"input": 9, "output": 2}, "cost": 0.1}},
    ]


def acp_updates(text):
    updates = [
        {"sessionUpdate": "tool_call", "toolCallId": "1", "title": text, "kind": "execute", "rawInput": {}},
        {"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed"},
        {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": f"{text}\n"}},
        {"sessionUpdate": "usage_update", "used": 9, "size": 99, "cost": {"amount": 0.1, "currency": "USD"}},
    ]
    return [{"sessionId": "s", "update": update} for update in updates]


STREAMS = {"claude": claude, "codex": codex, "pi": pi, "opencode": opencode}
ALARMING = [
    "429 rate limit",
    "Invalid API key",
    "prompt is too long",
    "HTTP 500",
    '{"type":"error"}',
    "\n",
    "é",
]
texts = st.lists(st.sampled_from(ALARMING)).map(lambda parts: " ".join(["Said", *parts]))
numbers = st.integers() | st.floats() | st.sampled_from([10**400, 1e308])
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def paths_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [path for key in keys for path in [(key,), *((key, *rest) for rest in paths_in(value[key]))]]


@st.composite
def altered(draw, lines):
    lines = deepcopy(lines)
    for _ in range(draw(st.integers(1, 3))):
        *parents, key = draw(st.sampled_from(paths_in(lines)))
        reduce(getitem, parents, lines)[key] = draw(values)
    return draw(st.just(lines) | st.lists(st.sampled_from(lines), max_size=12))


def adapter_of(name, folder, events):
    choice = AgentChoice(name=name, protocol=name, command=(name,))
    return adapter_for(name)(
        AgentRequest(choice, "Do it.", folder, folder, {"HOME": str(folder)}), events.append
    )


def read(name, folder, output):
    (folder / "output").write_bytes(output)
    adapter = adapter_of(name, folder, events := [])
    with (folder / "output").open("rb") as file:
        adapter.converse(Pipes(None, file, events.append, lambda: None))
    return events


def encoded(lines):
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.fixture(autouse=True)
def _no_wait_for_stderr(monkeypatch):
    monkeypatch.setattr("taskplane.agents.adapters.pi._STDERR_WAIT_SECONDS", 0)


@pytest.mark.parametrize("name", STREAMS)
@seeded(25)
@given(texts, st.lists(st.binary(max_size=20), max_size=3))
def test_neither_the_models_text_nor_stray_output_is_a_failure(tmp_path, name, text, stray):
    first, *rest = STREAMS[name](text)

    events = read(name, tmp_path, b"\n".join([encoded([first]), *stray, encoded(rest)]))

    assert not of(AgentFailure, events) and of(AgentAnswer, events)[-1].text == text
    assert sum(used.usage.input_tokens for used in of(TokensUsed, events)) == 9


@pytest.mark.parametrize("name", STREAMS)
@seeded(40)
@given(st.data())
def test_output_that_is_cut_off_is_a_failure(tmp_path, name, data):
    output = encoded(STREAMS[name]("Done."))

    events = read(name, tmp_path, output[: data.draw(st.integers(0, len(output) - 2))])

    assert of(AgentFailure, events)[0].fault == "other"


@pytest.mark.parametrize("name", STREAMS)
@seeded(200)
@given(st.data())
def test_altered_output_is_read_to_its_end_and_never_lowers_the_cost(tmp_path, name, data):
    events = read(name, tmp_path, encoded(data.draw(altered(STREAMS[name]("Done.")))))

    assert all(0 <= (amount or 0) < 10**12 for used in of(TokensUsed, events) for _, amount in used.usage)


@pytest.mark.parametrize("name", ["acp", "gemini"])
@seeded(100)
@given(texts.flatmap(lambda text: st.just(acp_updates(text)) | altered(acp_updates(text))))
def test_no_update_of_an_acp_session_is_a_failure(tmp_path, name, updates):
    adapter = adapter_of(name, tmp_path, events := [])
    session = AcpSession(adapter) if name == "acp" else GeminiSession(adapter, threading.Event(), tmp_path)
    session._prompted.set()

    async def receive():
        for update in updates:
            await session._handle("session/update", update, True)

    anyio.run(receive)

    assert not of(AgentFailure, events)
