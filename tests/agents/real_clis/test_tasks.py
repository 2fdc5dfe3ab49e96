"""Whole tasks, through the `taskplane` command and tmux, with each real CLI as worker and reviewer."""

import json

import pytest
from agents.real_clis.replies import INPUT_TOKENS, OUTPUT_TOKENS, Error, Overflow, Say, Shell
from agents.real_clis.setups import all_setups, trust
from support.project import TASKPLANE, eventually
from support.terminal import Terminal

from taskplane.agents.adapters.registry import CLIS

pytestmark = [
    pytest.mark.parametrize("setup", all_setups(), ids=lambda setup: setup.name),
    pytest.mark.timeout(400),  # Five starts of the slowest CLI, on a busy machine.
]

TASK, FOLDER = "TP-001", "taskplane-tasks/TP-001-job"
TICK = r"""sed -i 's/- \[ \]/- [x]/' "$TASKPLANE_TASK_DIR/STATUS.md" """


def paint(colour):
    return Shell(f"echo {colour} > shed.txt && {TICK} && git add -A && git commit -qm 'Paint it {colour}'")


def verdict(word, *findings):
    answer = {"verdict": word, "findings": [{"text": text} for text in findings]}
    return Say(f"I have read it.\n\n{json.dumps(answer)}")


def faults(project):
    return [event["fault"] for event in project.events("call_ended")]


@pytest.mark.real_exec
def test_a_task_is_revised_after_its_review_and_lands(project, server, setup):
    finding = "shed.txt:1 says red, but the shed must be green."
    project.task(TASK, scope=["shed.txt"], header="## Review Level: 2")
    server.script(
        paint("red"),
        Say("Painted."),
        verdict("REVISE", finding),
        paint("green"),
        Say("Painted again."),
        verdict("APPROVE"),
    )

    project.finish()

    work, _, review, revision, _, second_review = (request.text for request in server.requests)
    assert all("You are reviewing" in text for text in (review, second_review))
    assert "You are doing task" in work
    assert "+red" in review
    assert finding in revision
    assert ("Continue with task" in revision) == setup.resumes
    assert "+green" in second_review
    assert project.landed("shed.txt") == "green\n"
    files = ("R001-code-step1.md", "R002-code-step1.md")
    reviews = [project.landed(f"{FOLDER}/.reviews/{name}") for name in files]
    assert ["Verdict: APPROVE" in text for text in reviews] == [False, True]
    assert finding in reviews[0]

    status = project.json("orch-status")
    assert status["sandbox"] != "off"
    usage, by_role = status["usage"], status["usageByRole"]
    assert {role: each["calls"] for role, each in by_role.items()} == {"reviewer": 2, "worker": 2}
    if setup.counts_tokens:
        assert (usage["inputTokens"], usage["outputTokens"]) == (6 * INPUT_TOKENS, 6 * OUTPUT_TOKENS)
        assert usage["unpricedCalls"] == 0
        assert by_role["worker"]["costUsd"] == pytest.approx(usage["costUsd"] * 4 / 6, rel=0.01)
        assert usage["costUsd"] > 0
    else:
        assert usage["costUsd"] != 0
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_take_over_opens_the_workers_own_conversation(project, server, setup):
    if setup.name not in CLIS:
        pytest.skip("An agent that only speaks ACP has no interactive session.")
    trust(project)
    server.script(Shell("echo primer > shed.txt"), Shell("sleep 600"))
    project.start()
    eventually(lambda: len(server.requests) == 2, 120)
    if setup.name == "claude":  # It would first ask whether to trust the lane's repository.
        settings = json.loads((file := project.scratch / "home/.claude.json").read_text())
        (lane,) = project.root.glob(".git/taskplane/*/lane-1")
        file.write_text(json.dumps(settings | {"projects": {str(lane): {"hasTrustDialogAccepted": True}}}))

    terminal = Terminal(project, *TASKPLANE, "attach", TASK, "--take-over", size=(150, 80))

    terminal.shows("Do these steps, in order")  # A lane's pane never shows the prompt.
    project.run("orch-abort", "--hard")
    assert project.saved(TASK, "shed.txt") == "primer\n"


def test_the_supervisor_guides_a_worker_that_gets_nowhere(project, server):
    project.run("config", "maxRetries", "1")
    project.run("config", "noProgressLimit", "1")
    advice = {"cause": "It looks for a barn.", "approach": "Paint shed.txt green."}
    server.script(Say("I find no barn."), Say(json.dumps(advice)), paint("green"), Say("Painted."))

    project.finish()

    _, consultation, guided, _ = (request.text for request in server.requests)
    assert "I find no barn." in consultation and advice["approach"] in guided
    assert project.landed("shed.txt") == "green\n"


def test_a_login_failure_holds_the_task_at_once(project, server, setup):
    server.script(Error(401))

    output = project.finish(code=3)

    assert project.statuses() == {TASK: "held"}
    assert f"If the login is the cause: {setup.adapter.login_hint}" in " ".join(output.split())
    assert faults(project) == ["login"]
    assert len(server.requests) <= 3  # Left alone, some CLIs try for minutes.


def test_a_rate_limit_is_waited_out_and_costs_no_retry(project, server):
    work = iter([paint("green"), Say("Painted.")])
    # It lasts until the runner has made a second call, so the CLI's own retries cannot get past it.
    server.script(lambda _: next(work) if len(project.events("call_started")) > 1 else Error(429))

    project.finish()

    assert faults(project) == ["rate_limit", None]
    assert project.landed("shed.txt") == "green\n"
    project.assert_tidy()


def test_a_fresh_call_finishes_after_an_overflow(project, server):
    work = iter([paint("green"), Say("Painted.")])

    def is_fresh(request):
        return "Where the last call stopped" in request.text

    # A summary overflows too, so the CLI cannot save itself by compacting.
    server.script(
        Shell("echo primer > undercoat.txt"),
        lambda request: next(work) if is_fresh(request) else Overflow(),
        aside=Overflow(),
    )

    project.finish()

    assert faults(project) == ["overflow", None]
    assert "undercoat.txt" in next(filter(is_fresh, server.requests)).text
    assert project.landed("undercoat.txt") == "primer\n"
    assert project.landed("shed.txt") == "green\n"
    project.assert_tidy()
