"""What only Claude Code does."""

import json
import threading
import time

import pytest
from agents.real_clis.replies import INPUT_TOKENS, OUTPUT_TOKENS, Call, Error, Overflow, Say, Shell
from agents.real_clis.setups.claude import CLAUDE

from taskplane.agents.adapters.base import ResumePoint
from taskplane.agents.events import ContextUsage, SteeringDelivered, TokensUsed, ToolCall
from taskplane.core.models.usage import Usage

UNLISTABLE = "echo quiet > .npmrc"  # Claude Code asks about this file, whatever a list allows.


@pytest.fixture
def setup():
    return CLAUDE


def permit(lane, **permissions):
    (lane.home / ".claude").mkdir()
    (lane.home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))


def test_a_worker_may_do_anything_but_what_the_users_rules_hold_back(lane, server):
    permit(lane, ask=["Bash(touch asked)"], deny=["Bash(touch denied)"])
    server.script(
        Shell(UNLISTABLE),
        CLAUDE.write(str(lane.workdir / ".vscode/settings.json"), "{}"),
        Shell("touch asked"),
        Shell("touch denied"),
        Shell("true && touch asked"),
        Say("Done."),
    )

    assert lane.run().succeeded
    assert lane.git("ls-files", "--others").split() == [".npmrc", ".vscode/settings.json"]
    assert "AskUserQuestion" not in server.requests[0].tools


def test_a_judge_cannot_write_though_the_users_settings_allow_everything(lane, server):
    permit(lane, allow=["Bash", "Write", "Edit"], defaultMode="acceptEdits")
    outside = lane.scratch / "diff.txt"
    outside.write_text("A long diff.")
    server.script(
        Shell("touch plain"),
        Shell("git log > redirected"),
        Shell("git log && touch chained"),
        Shell("git log '--output=by-option'"),
        Call("Read", {"file_path": str(outside)}),
        Say("Done."),
    )

    assert lane.run(read_only=True).succeeded
    assert lane.git("status", "--porcelain") == ""
    assert "A long diff." in server.requests[-1].text


def test_a_judge_reads_and_runs_git_in_other_folders_though_the_user_confines_it(lane, server, tmp_path):
    permit(lane, blockReadsOutsideWorkingDirectories=True)
    other, unlisted = tmp_path / "api, v2", lane.workdir / "unlisted"
    lane.git("worktree", "add", "-qb", "other", str(other))
    lane.git("worktree", "add", "-qb", "unlisted", str(unlisted))
    (other / "STATUS.md").write_text("Step 2 is next.")
    server.script(
        CLAUDE.read(str(other / "STATUS.md")),
        Shell(f'git -C "{other}" status'),
        Shell(f"git -C '{other}' log --output=by-option"),
        Shell(f"git -C {unlisted} status"),
        Say("Done."),
    )

    assert lane.run(read_only=True, other_dirs=(other,)).succeeded

    seen = server.requests[-1].text
    assert "Step 2 is next." in seen and "On branch other" in seen
    assert "On branch unlisted" not in seen
    assert not (other / "by-option").exists()


def test_a_message_during_the_last_reply_gets_a_turn_that_cannot_hang_on_a_question(lane, server):
    steered = threading.Event()
    server.script(Say("Done.", after=steered), Shell(UNLISTABLE), Shell("touch door"), Say("Done again."))

    with lane.start() as call:
        call.until(lambda: server.requests)
        call.adapter.steer("door", "Add a door.")
        call.adapter.steer("window", "Add a window.")
        steered.set()
        call.finish()

    assert call.succeeded
    assert call.answer == "Done again."
    assert call.all(SteeringDelivered) == [SteeringDelivered("door"), SteeringDelivered("window")]
    assert (lane.workdir / "door").exists()


def test_a_sub_agent_is_paid_for_but_does_not_fill_the_context(lane, server):
    server.script(
        Call("Agent", {"description": "Help", "prompt": "Help out.", "subagent_type": "general-purpose"}),
        Shell(UNLISTABLE, input_tokens=90_000),
        Say("Helped.", input_tokens=90_000),
        Say("Done."),
    )

    call = lane.run()

    assert call.answer == "Done."
    assert (lane.workdir / ".npmrc").exists()
    assert {fill.tokens for fill in call.all(ContextUsage)} == {INPUT_TOKENS}
    assert call.usage.input_tokens == 2 * INPUT_TOKENS + 2 * 90_000
    assert call.usage.output_tokens == 4 * OUTPUT_TOKENS


def test_it_gets_over_a_server_error_one_stale_token_and_an_overflow(lane, server):
    server.script(Error(401), Shell("true"), Error(500), Shell("echo more"), Overflow(), Say("Done."))

    call = lane.run()

    assert call.succeeded
    assert "compacted" in call.transcript
    assert call.usage.output_tokens == (len(server.requests) - 3) * OUTPUT_TOKENS


def test_thinking_and_tools_reach_the_model_and_a_guessed_price_is_dropped(lane, server):
    call = lane.run(model="house-model", thinking="xhigh", tools=("read", "find", "ls", "WebFetch"))
    lane.run(thinking="off")

    chosen, unthinking = server.requests
    assert chosen.body["output_config"]["effort"] == "xhigh"
    assert {"Read", "Glob"} <= set(chosen.tools)
    assert not {"Bash", "Write", "Edit"} & set(chosen.tools)
    assert call.usage.cost_usd is None
    assert {used.model for used in call.all(TokensUsed)} == {"house-model"}
    assert unthinking.body.get("thinking", {"type": "disabled"})["type"] == "disabled"


def test_a_subscriptions_limit_says_when_it_lifts(lane, server):
    del lane.env["ANTHROPIC_API_KEY"]
    lane.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
    reset = int(time.time()) + 7200
    limit = {"status": "rejected", "reset": str(reset), "representative-claim": "five_hour"}
    server.script(Error(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()}))

    failure = lane.run().failure

    assert (failure.fault, failure.reset_at) == ("rate_limit", reset * 1000)


def test_only_the_providers_own_delay_is_taken_for_a_reset(lane, server):
    server.script(Error(429, headers={"retry-after": "30"}))
    began = time.time()
    assert began + 30 <= lane.run().failure.reset_at / 1000 <= time.time() + 45

    server.script(Error(529))
    failure = lane.run().failure
    assert (failure.fault, failure.reset_at) == ("rate_limit", None)


def test_no_credentials_are_a_login_failure(lane):
    del lane.env["ANTHROPIC_API_KEY"]

    assert lane.run().failure.fault == "login"


def test_an_overflow_that_cannot_be_compacted_is_the_fault(lane, server):
    server.script(Overflow())

    assert lane.run().failure.fault == "overflow"


def test_a_lost_conversation_fails_before_any_work(lane):
    call = lane.run(resume=ResumePoint("6aedf3f9-b00d-42d9-9ead-118e2bc9155f", Usage()))

    assert call.failure.fault == "other"
    assert "No conversation found" in call.failure.message
    assert not call.all(TokensUsed | ToolCall)


def test_the_local_settings_of_the_checkout_hold_in_its_lanes(lane, server):
    (lane.repo / ".claude").mkdir()
    (lane.repo / ".claude/settings.local.json").write_text(
        '{"permissions": {"deny": ["Bash(touch denied)"]}}'
    )
    server.script(Shell("touch denied"), Shell("touch allowed"), Say("Done."))

    assert lane.run().succeeded
    assert lane.git("ls-files", "--others").split() == ["allowed"]


def test_an_ask_rule_holds_where_claude_gives_another_reason_and_so_does_a_safety_check(lane, server):
    permit(lane, ask=["Bash(echo asked*)", "Edit(.vscode/**)"])
    server.script(
        Shell("echo asked > .npmrc"),
        Shell("echo asked > one && echo asked > two"),
        CLAUDE.write(str(lane.workdir / ".vscode/settings.json"), "{}"),
        Shell("mkdir -p empty && echo $(date) | tee allowed"),
        Shell(f"rm -rf {lane.home}"),
        Say("Done."),
    )

    assert lane.run().succeeded
    assert lane.git("ls-files", "--others") == "allowed" and (lane.home / ".gitconfig").exists()
