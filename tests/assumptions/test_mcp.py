"""`taskplane mcp` on the wire, with no SDK on this side."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from jsonschema import Draft202012Validator
from support.project import TASKPLANE

from taskplane.git.command import git

pytestmark = pytest.mark.quick

CLIENT = {"name": "plain", "version": "1"}


@contextmanager
def served(folder):
    git(folder, "init", "-q")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*TASKPLANE, "mcp"], cwd=folder, text=True, **pipes) as server:

        def send(method, id=None, **params):
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
            print(json.dumps(message), file=server.stdin, flush=True)
            return id and json.loads(server.stdout.readline())

        yield send
        assert server.communicate()[0] == "", "stdout is for the protocol alone"


def test_a_client_of_the_first_version_gets_tools_that_every_model_can_take(tmp_path):
    with served(tmp_path) as send:
        greeting = send("initialize", 1, protocolVersion="2024-11-05", capabilities={}, clientInfo=CLIENT)
        send("notifications/initialized")
        tools = send("tools/list", 2)["result"]["tools"]
        refusal = send("tools/call", 3, name="read_lane_logs", arguments={})["result"]

    assert greeting["result"]["protocolVersion"] == "2024-11-05"
    assert refusal["isError"] and "give either" in refusal["content"][0]["text"]
    assert {"orch_status", "orch_start"} <= {tool["name"] for tool in tools}
    for tool in tools:
        assert re.fullmatch(r"\w{1,64}", f"mcp__taskplane__{tool['name']}")
        # Left out, the last two would count as true.
        assert {"readOnlyHint", "destructiveHint", "openWorldHint"} <= tool["annotations"].keys()
        Draft202012Validator.check_schema(tool["inputSchema"])
        for name, parameter in tool["inputSchema"]["properties"].items():
            assert "type" in parameter and "" not in parameter.get("enum", ()), (tool["name"], name)
