"""What we say to an agent, held to the protocol's schema in the `acp` package."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from acp import meta, schema

from taskplane.agents.adapters.acp import Acp
from taskplane.agents.adapters.base import AgentChoice, AgentRequest, ResumePoint, ToolServer
from taskplane.agents.events import TokensUsed
from taskplane.agents.pipes import Pipes
from taskplane.core.models.usage import Usage

pytestmark = pytest.mark.quick

ABILITIES = {"loadSession": True, "sessionCapabilities": {"additionalDirectories": {}}}
MODEL = {"id": "m", "name": "M", "type": "select", "category": "model", "currentValue": "big"}
OPTIONS = {"configOptions": [MODEL | {"options": [{"value": "big", "name": "Big"}]}]}
OFFER = OPTIONS | {"modes": {"currentModeId": "ask", "availableModes": [{"id": "default", "name": "D"}]}}
ANSWERS = {  # By method: the stem of its models' names, and the agent's result.
    "initialize": ("Initialize", {"protocolVersion": meta.PROTOCOL_VERSION, "agentCapabilities": ABILITIES}),
    "session/new": ("NewSession", OFFER | {"sessionId": "s"}),
    "session/load": ("LoadSession", OFFER),
    "session/set_mode": ("SetSessionMode", {}),
    "session/set_config_option": ("SetSessionConfigOption", OPTIONS),
    "session/prompt": ("Prompt", {"stopReason": "end_turn"}),
}
TOKENS = {"totalTokens": 7, "inputTokens": 5, "outputTokens": 2}  # Agents send it, whatever the schema says.
QUESTION = {
    "sessionId": "s",
    "toolCall": {"toolCallId": "c", "kind": "edit"},
    "options": [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}],
}


def conform(name, value):
    """The package drops what it does not know, so nothing may be lost on the way through it."""
    model = getattr(schema, name.replace("ConfigOptionRequest", "ConfigOptionSelectRequest"))
    assert model.model_validate(value).model_dump(mode="json", by_alias=True, exclude_unset=True) == value
    return value


def play_agent(heard, said):
    """Yields each method that is called."""

    def say(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=said, flush=True)

    for call in map(json.loads, heard):
        assert call["jsonrpc"] == "2.0" and call["method"] in meta.AGENT_METHODS.values()
        stem, result = ANSWERS[call["method"]]
        conform(f"{stem}Request", call["params"])
        if stem == "Prompt":
            question = conform("RequestPermissionRequest", QUESTION)
            say(id="q", method=meta.CLIENT_METHODS["session_request_permission"], params=question)
            answer = conform("RequestPermissionResponse", json.loads(next(heard))["result"])
            assert answer["outcome"]["optionId"] == "yes"
        beside = {"usage": TOKENS} if stem == "Prompt" else {}
        say(id=call["id"], result=conform(f"{stem}Response", result) | beside)
        yield call["method"]
        if stem == "Prompt":
            return


@pytest.mark.parametrize(
    ("resume", "unused"), [(None, "session/load"), (ResumePoint("s", Usage()), "session/new")]
)
def test_every_message_fits_the_schema(tmp_path, resume, unused):
    choice = AgentChoice(name="any", protocol="acp", command=("any",), model="big")
    server = ToolServer("taskplane", "/bin/taskplane", ("mcp",), (), 60)
    request = AgentRequest(choice, "Work.", tmp_path, tmp_path, {}, (tmp_path,), resume=resume, server=server)
    adapter = Acp(request, (events := []).append)
    (heard, stdin), (stdout, said) = os.pipe(), os.pipe()

    with os.fdopen(stdout, "rb") as output, ThreadPoolExecutor() as pool:
        pipes = Pipes(os.fdopen(stdin, "wb"), output, print, lambda: None)
        conversation = pool.submit(adapter.converse, pipes)
        with os.fdopen(heard) as questions, os.fdopen(said, "w") as answers:
            called = list(play_agent(questions, answers))

    conversation.result()
    assert called == [method for method in ANSWERS if method != unused]
    assert adapter.succeeded
    assert events[-1] == TokensUsed(Usage(input_tokens=5, output_tokens=2), "big", prompt_tokens=0)
