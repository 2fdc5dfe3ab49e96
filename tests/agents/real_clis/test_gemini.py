import time

import pytest
from agents.real_clis.lane import Lane
from agents.real_clis.replies import INPUT_TOKENS, Call, Error, Overflow, Say, Shell
from agents.real_clis.setups.gemini import GEMINI

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import TokensUsed, ToolCall
from taskplane.core.models.usage import Usage
from taskplane.util.errors import UserError


@pytest.fixture
def setup():
    return GEMINI


def write_policy(lane, tool, decision):
    (lane.home / ".gemini/policies").mkdir()
    rule = f'[[rule]]\ntoolName = "{tool}"\ndecision = "{decision}"\npriority = 500\n'
    (lane.home / ".gemini/policies/own.toml").write_text(rule)


def test_a_worker_gets_the_prompt_as_written_and_the_chosen_tools_that_the_user_allows(lane, server):
    write_policy(lane, "glob", "deny")
    prompt = "Mend this:\n@@ -1 +1 @@\n+@README\n+mail = 'a@b.c'"
    server.script(Shell("echo $(echo Mine.) > made.txt"), Say("Done."))

    assert lane.run(prompt, tools=("read", "bash", "find")).succeeded

    assert prompt in server.requests[0].text
    assert sorted(server.requests[0].tools) == ["read_file", "run_shell_command"]
    assert (lane.workdir / "made.txt").read_text() == "Mine.\n"


def test_a_judge_reads_but_cannot_write_through_git_though_the_user_allows_any_command(lane, server):
    write_policy(lane, "run_shell_command", "allow")
    writes = [
        "git log --output=a.txt",
        "git log > b.txt",
        "git log && touch c.txt",
        "git commit --allow-empty -mx",
    ]
    server.script(Call("read_file", {"file_path": "README.md"}), *map(Shell, writes), Say("Done."))

    assert lane.run(read_only=True).succeeded

    assert "A project." in server.requests[1].text
    assert lane.git("status", "--porcelain") == ""
    assert lane.git("rev-list", "--count", "HEAD") == "1"


def test_a_judge_keeps_its_policy_under_a_folder_with_a_comma(server, tmp_path):
    (folder := tmp_path / "Smith, Jones").mkdir()
    lane = Lane(folder, GEMINI, server)
    write_policy(lane, "run_shell_command", "allow")
    server.script(Shell("touch mine.txt"), Say("Done."))

    assert lane.run(read_only=True).succeeded
    assert lane.git("status", "--porcelain") == ""

    lane.workdir = tmp_path  # From here, no path to the policy avoids the comma.
    with pytest.raises(UserError, match="comma"):
        lane.run(read_only=True)


def test_a_rate_limit_ends_the_call_at_once_but_a_server_error_is_retried(lane, server):
    server.script(
        Error(500), Shell("true"), Error(429, "You exceeded your current quota. Please retry in 45.5s.")
    )

    call = lane.run()

    assert call.failure.fault == "rate_limit"
    assert 30 < call.failure.reset_at / 1000 - time.time() < 46
    assert len(server.requests) == 3
    assert call.usage.input_tokens == INPUT_TOKENS


@pytest.mark.parametrize(("reply", "fault"), [(Error(401), "login"), (Overflow(), "overflow")])
def test_a_refusal_is_classified(lane, server, reply, fault):
    server.script(reply)

    assert lane.run().failure.fault == fault


def test_no_key_is_a_login_failure(lane):
    del lane.env["GEMINI_API_KEY"]

    assert lane.run().failure.fault == "login"


def test_a_dialog_for_signing_in_is_a_login_failure(lane):
    settings = lane.home / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace("gemini-api-key", "oauth-personal"))

    assert lane.run().failure.fault == "login"


def test_a_lost_conversation_fails_before_any_work(lane, server):
    call = lane.run(resume=ResumePoint("0c79f7d3-e0b5-4c79-9eab-afb9fcd9a6ca", Usage()))

    assert call.failure.fault == "other"
    assert not (call.all(TokensUsed) or call.all(ToolCall) or server.requests)
