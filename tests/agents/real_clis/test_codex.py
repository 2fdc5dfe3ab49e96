"""What is peculiar to Codex."""

import time
from dataclasses import replace

import pytest
from agents.real_clis.apis import Responses
from agents.real_clis.replies import INPUT_TOKENS, Call, Error, Overflow, Say, Shell
from agents.real_clis.setups.codex import CODEX

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import ContextUsage, SteeringDelivered, TokensUsed, ToolCall
from taskplane.core.models.usage import Usage


@pytest.fixture
def setup():
    return CODEX


@pytest.fixture
def config(lane):
    return lane.home / ".codex/config.toml"


def test_commands_get_our_environment_and_the_users_config_is_left_alone(lane, server, config):
    strict = 'shell_environment_policy = { inherit = "core", ignore_default_excludes = false }\n'
    config.write_text(before := strict + config.read_text())
    lane.env["DEPLOY_KEY"] = "sesame"
    command = 'printenv DEPLOY_KEY PATH > "seen.txt"'
    server.script(Shell(command), Say("Done."))

    call = lane.run(model="")  # The default model calls its tools from JavaScript.

    key, path = (lane.workdir / "seen.txt").read_text().splitlines()
    assert key == "sesame"
    assert lane.env["PATH"] in path
    assert [each.command for each in call.all(ToolCall)] == [command]
    assert {used.model for used in call.all(TokensUsed)} == {server.requests[0].model}
    assert config.read_text() == before


def test_a_key_from_the_environment_is_used_but_not_saved(lane, server, config):
    config.write_text(config.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true"))
    lane.env["CODEX_API_KEY"] = "dummy-for-tonight"

    assert lane.run().succeeded
    assert server.requests[0].headers["authorization"] == "Bearer dummy-for-tonight"
    assert not (lane.home / ".codex/auth.json").exists()


def test_a_missing_key_is_a_login_failure(lane):
    del lane.env["SCRIPTED_KEY"]

    assert lane.run().failure.fault == "login"


def test_a_refused_websocket_is_left_to_fall_back(lane, config, monkeypatch):
    monkeypatch.setattr("http.server.BaseHTTPRequestHandler.protocol_version", "HTTP/1.1")
    config.write_text(f"{config.read_text()}supports_websockets = true\nstream_max_retries = 2\n")

    call = lane.run()

    assert "404" in call.transcript
    assert call.succeeded


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (Error(401), "login"),
        (Error(429, headers={"retry-after": "3600"}), "rate_limit"),
        (Error(429, body={"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}), "login"),
        (Overflow(), "overflow"),
    ],
    ids=["refused key", "long wait", "no credit", "overflow"],
)
def test_a_fault_is_named_at_once_and_nothing_is_counted_twice(lane, server, error, fault):
    server.script(Shell("true"), error)

    call = lane.run()

    assert call.failure.fault == fault
    assert call.usage.input_tokens == INPUT_TOKENS


def test_a_subscriptions_limit_lifts_when_its_full_window_does(lane, server):
    soon, next_week = int(time.time()) + 3600, int(time.time()) + 7 * 86_400
    windows = {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-reset-at": str(soon),
        "x-codex-secondary-used-percent": "40",
        "x-codex-secondary-reset-at": str(next_week),
    }
    server.script(Error(429, headers=windows, body={"error": {"type": "usage_limit_reached"}}))

    failure = lane.run().failure

    assert (failure.fault, failure.reset_at) == ("rate_limit", soon * 1000)


def test_a_server_error_is_left_to_be_retried(lane, server, config):
    config.write_text(f"{config.read_text()}request_max_retries = 0\n")
    server.script(Error(500), Say("Done."))

    assert lane.run().succeeded


def test_a_lost_conversation_fails_before_any_work(lane, server):
    call = lane.run(resume=ResumePoint("01a2ae2f-e7f2-70da-8644-62cb43a3a4c0", Usage()))

    assert call.failure.fault == "other"
    assert not server.requests


def test_thinking_and_tools_are_passed_on(lane, server):
    assert lane.run(thinking="xhigh", tools=("edit", "write")).succeeded

    (request,) = server.requests
    assert request.body["reasoning"]["effort"] == "xhigh"
    assert {"apply_patch", "exec_command", "web_search"} & set(request.tools) == {"apply_patch"}


def test_a_question_for_the_user_does_not_hang_the_call(lane, server, config):
    config.write_text(
        config.read_text().replace("features = {", "features = { default_mode_request_user_input = true,")
    )
    options = [{"label": colour, "description": colour} for colour in ("Red", "Blue")]
    question = {"id": "colour", "header": "Colour", "question": "Which?", "options": options}
    server.script(Call("request_user_input", {"questions": [question]}), Say("Blue, then."))

    call = lane.run()

    assert "requestUserInput" in call.transcript
    assert (call.succeeded, call.answer) == (True, "Blue, then.")


def test_a_judge_cannot_commit_though_the_users_rules_allow_it(lane, server, config):
    config.write_text(f'sandbox_mode = "danger-full-access"\n{config.read_text()}')
    (rules := lane.home / ".codex/rules").mkdir()
    (rules / "default.rules").write_text('prefix_rule(pattern=["git", "commit"], decision="allow")\n')
    server.script(Shell("git commit --allow-empty -m Mine"), Say("Done."))

    assert lane.run(read_only=True).succeeded
    assert "Read-only file system" in server.requests[-1].text
    assert lane.git("rev-list", "--count", "HEAD") == "1"


def test_a_message_sent_while_codex_starts_is_kept_for_its_turn(lane, server):
    server.script(lambda request: Say("Done.") if "Make it blue." in request.text else Shell("true"))

    with lane.start() as call:
        call.adapter.steer("first", "Make it blue.")
        call.finish()

    assert call.all(SteeringDelivered) == [SteeringDelivered("first")]


def test_a_sub_agent_is_counted_by_its_own_model_and_does_not_end_the_call(lane, server):
    def collaborate(request, tool, **arguments):
        raw = Responses(request).render(Call(tool, arguments))
        return replace(raw, body=raw.body.replace('"name":', '"namespace": "collaboration", "name":'))

    def reply(request):
        if request.model == "gpt-6-luna":
            return Say("The door is fine.", input_tokens=50_000)
        if request.number == 0:
            task = {"task_name": "door", "message": "Check it.", "fork_turns": "none"}
            return collaborate(request, "spawn_agent", model="gpt-6-luna", **task)
        return Say("Done.") if "The door is fine." in request.text else collaborate(request, "wait_agent")

    server.script(reply)

    call = lane.run(model="")

    assert (call.succeeded, call.answer) == (True, "Done.")
    assert [used.usage.input_tokens for used in call.all(TokensUsed) if used.model == "gpt-6-luna"] == [
        50_000
    ]
    assert max(fill.tokens for fill in call.all(ContextUsage)) < 50_000


def test_odd_lines_are_passed_over_and_an_early_exit_is_a_failure(lane):
    lane.setup = replace(CODEX, command=("sh", "-c", 'echo "$ODD"'))
    lane.env["ODD"] = "\n".join(
        ['{"method": "ite', '{"method": "novel", "params": {"item": 1}}', '{"id": 7}']
    )

    assert "ended before it had finished" in lane.run().failure.message


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_projects_config_holds_in_its_lanes_if_the_user_trusts_the_checkout(
    lane, server, config, is_trusted
):
    if is_trusted:
        config.write_text(f'{config.read_text()}\n[projects."{lane.repo}"]\ntrust_level = "trusted"\n')
    (lane.workdir / ".codex").mkdir()
    (lane.workdir / ".codex/config.toml").write_text('developer_instructions = "Mind the gap."\n')
    before = config.read_text()
    server.script(Say("Done."))

    assert lane.run().succeeded
    assert ("Mind the gap." in str(server.requests[0].body)) == is_trusted
    assert config.read_text() == before
