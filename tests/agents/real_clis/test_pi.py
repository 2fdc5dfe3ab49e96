"""What is peculiar to pi."""

import json
import time
from base64 import b64encode
from contextlib import closing
from dataclasses import replace

import pytest
from agents.real_clis.model_server import ModelServer
from agents.real_clis.replies import INPUT_TOKENS, Error, Overflow, Say, Shell
from agents.real_clis.setups.pi import PI, aim

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import TokensUsed
from taskplane.core.models.usage import Usage


@pytest.fixture
def setup():
    return PI


class AnyBodyServer(ModelServer):
    def respond(self, path, headers, body):
        """pi compresses what it sends to ChatGPT, and only the reply matters here."""
        return super().respond(path, headers, b"{}" if "content-encoding" in headers else body)


@pytest.fixture
def server():
    with closing(AnyBodyServer()) as server:
        yield server


def configure(lane, **settings):
    (lane.home / ".pi/agent/settings.json").write_text(json.dumps(settings))


def test_choices_are_passed_on_and_a_model_without_a_price_has_no_cost(lane, server):
    call = lane.run(model="scripted/unpriced", thinking="high", tools=("read", "ls"))

    (request,) = server.requests
    assert (request.body["reasoning_effort"], sorted(request.tools)) == ("high", ["ls", "read"])
    assert [(used.model, used.usage.cost_usd) for used in call.all(TokensUsed)] == [("unpriced", None)]
    assert list(lane.scratch.rglob("*.jsonl"))
    assert not list(lane.home.rglob("*.jsonl"))


def test_an_extensions_dialogs_are_dismissed(lane, server):
    (extensions := lane.home / ".pi/agent/extensions").mkdir()
    (extensions / "asks.js").write_text("""export default pi => {
        pi.on("session_start", async (_, { ui }) => { await ui.input("Your name?") })
        pi.on("tool_call", async (_, { ui }) => { await ui.confirm("Are you there?", "") })
    }""")
    server.script(Shell("true"), Say("Done."))

    call = lane.run()

    assert call.succeeded
    assert "Are you there?" in call.transcript


@pytest.mark.parametrize(
    "api", ["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"]
)
@pytest.mark.parametrize(("status", "fault"), [(403, "login"), (429, "rate_limit")])
def test_the_status_is_found_in_each_providers_error(lane, server, api, status, fault):
    aim(lane.home, server.url, api)
    server.script(Error(status, "No."))

    assert lane.run().failure.fault == fault
    assert len(server.requests) == 1


def test_a_subscriptions_limit_says_when_it_lifts(lane, server):
    claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_account_id": "dummy"}})
    aim(lane.home, server.url, "openai-codex-responses", key=f"x.{b64encode(claims.encode()).decode()}.x")
    configure(lane, transport="sse")
    lifts = int(time.time()) + 7200
    error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": lifts}
    server.script(Error(429, body={"error": error}))

    failure = lane.run().failure

    assert failure.fault == "rate_limit"
    assert failure.reset_at / 1000 == pytest.approx(lifts, abs=60)


@pytest.mark.parametrize(
    ("model", "fault"), [("anthropic/claude-sonnet-4-5", "login"), ("", "login"), ("nonesuch", "model")]
)
def test_it_cannot_start_without_a_key_or_a_model(lane, model, fault):
    (lane.home / ".pi/agent/models.json").unlink()

    assert lane.run(model=model).failure.fault == fault


@pytest.mark.parametrize("recovers", [True, False])
def test_a_server_error_fails_the_call_only_once_pi_gives_up(lane, server, recovers):
    configure(lane, retry={"maxRetries": 1, "baseDelayMs": 1})
    server.script(Error(500), Say("Done.") if recovers else Error(500))

    assert lane.run().succeeded == recovers
    assert len(server.requests) == 2


def test_an_overflow_is_survived_by_compacting_which_is_counted(lane, server):
    configure(lane, compaction={"keepRecentTokens": 100})
    server.script(Shell("seq 1000"), Shell("seq 1000"), Overflow(), Say("Done."))

    call = lane.run()

    assert call.succeeded
    assert server.asides
    assert call.usage.input_tokens == (3 + len(server.asides)) * INPUT_TOKENS


def test_an_overflow_is_named_in_words_that_only_pi_knows(lane, server):
    configure(lane, compaction={"keepRecentTokens": 100})
    server.script(
        Shell("seq 1000"), Shell("seq 1000"), Error(400, "Please reduce the length of the messages.")
    )

    assert lane.run().failure.fault == "overflow"


def test_a_lost_conversation_fails_before_any_work(lane, server):
    call = lane.run(resume=ResumePoint("01a2ae2f-e7f2-70da-8644-62cb43a3a4c0", Usage()))

    assert call.failure.fault == "other"
    assert not server.requests


def test_odd_lines_are_passed_over_and_an_early_exit_is_a_failure(lane):
    lane.setup = replace(PI, command=("sh", "-c", 'echo "$ODD"'))
    lane.env["ODD"] = "\n".join(['{"type": "mess', '{"type": "novel", "id": 1}', '{"type": "message_end"}'])

    assert "ended before it had finished" in lane.run().failure.message
