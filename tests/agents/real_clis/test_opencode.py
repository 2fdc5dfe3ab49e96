import time

import pytest
from agents.real_clis.replies import Call, Error, Overflow, Say, Shell
from agents.real_clis.setups.opencode import OPENCODE, aim

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import TokensUsed, ToolCall
from taskplane.core.models.usage import Usage


@pytest.fixture
def setup():
    return OPENCODE


def test_the_choice_is_applied_and_the_users_own_rules_stay(lane, server):
    lane.env |= aim(lane.home, server.url, permission={"bash": {"*": "ask", "touch *": "deny"}})
    server.script(Shell("touch denied.txt"), Shell("echo > asked.txt"), Say("Done."))

    call = lane.run(model="scripted/unpriced", thinking="high", tools=("read", "bash", "find"))

    assert call.succeeded
    assert sorted(server.requests[0].tools) == ["bash", "glob", "read"]
    assert server.requests[0].body["reasoning_effort"] == "high"
    assert lane.git("status", "--porcelain") == "?? asked.txt"
    assert call.usage.cost_usd is None


def test_a_judge_only_reads_though_the_user_allows_everything(lane, server):
    lane.env |= aim(lane.home, server.url, permission={"bash": "allow", "edit": "allow"})
    server.script(Call("read", {"filePath": str(lane.workdir / "README.md")}), Say("Done."))

    assert lane.run(read_only=True).succeeded

    assert sorted(server.requests[0].tools) == ["glob", "grep", "read"]
    assert "A project." in server.requests[1].text


def test_a_rate_limit_ends_the_call_at_once_but_a_server_error_is_retried(lane, server):
    limit = Error(429, "Rate limit reached. Please try again in 1h0m5s.", {"retry-after": "3605"})
    server.script(Error(500), limit)

    failure = lane.run().failure

    assert failure.fault == "rate_limit"
    assert 3500 < failure.reset_at / 1000 - time.time() < 3606
    assert len(server.requests) == 2


def test_a_wrong_key_is_a_login_failure(lane, server):
    server.script(Error(401))

    assert lane.run().failure.fault == "login"


def test_a_provider_with_no_key_is_a_login_failure(lane):
    lane.env["OPENCODE_CONFIG_CONTENT"] = '{"enabled_providers": ["anthropic"]}'

    assert lane.run(model="anthropic/claude-sonnet-4-5").failure.fault == "login"


def test_a_model_that_it_does_not_list_is_named_as_the_fault(lane):
    assert lane.run(model="scripted/missing").failure.fault == "model"


def test_an_overflow_is_survived_by_compacting(lane, server):
    server.script(Shell("true"), Shell("echo"), Overflow(), Say("Done."))

    call = lane.run()

    assert call.succeeded
    assert call.answer == "Done."


def test_an_overflow_that_compacting_cannot_mend_is_the_fault(lane, server):
    server.script(Overflow(), aside=Overflow())

    assert lane.run().failure.fault == "overflow"


def test_a_lost_conversation_fails_before_any_work(lane, server):
    call = lane.run(resume=ResumePoint("ses_d51cb6909ffeUThY6JKHqOY5sJ", Usage()))

    assert call.failure.fault == "other"
    assert not (call.all(TokensUsed) or call.all(ToolCall) or server.requests)
