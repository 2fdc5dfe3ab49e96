import time

import pytest
from support.project import eventually, steps

CLAUDE = {"worker": {"agent": "stream"}}


@pytest.mark.real_exec
def test_costs_add_up_over_roles_and_retries_and_outlast_the_engine(project):
    project.configure(runner={**CLAUDE, "reviewer": {"agent": "stream"}})
    worker = "request 100000; [ $CALL != 1 ] || exit 1; hold; COST=1; work; tick"
    project.task("TP-1", worker, header="## Review Level: 1")
    project.script("TP-1", """request 1000; COST=0.5; LAST_WORDS='{"verdict": "APPROVE"}'""", role="reviewer")
    project.start("TP-1")
    project.kill_engine()
    project.release("TP-1")
    output = project.run("orch-resume")

    # The crashed call gave no cost, so its tokens are priced: 100,000 at $3 a million.
    assert [call["usage"]["costUsd"] for call in project.about("TP-1")["calls"]] == [0.3, 1, 0.5]
    assert "Cost: $1.80 (worker $1.30, reviewer $0.50); 201,000 tokens in" in output
    assert project.state()["costUsd"] == project.about("TP-1")["costUsd"] == 1.8


def test_a_cost_that_nobody_knows_is_unknown_and_never_zero(project):
    project.task("TP-1")
    project.task("TP-2", "MODEL=homemade; request 1000; work; tick", header="**Agent:** stream")
    assert "Cost: unknown; 1,000 tokens in" in project.finish()
    assert project.state()["costUsd"] is None and project.state()["usage"]["unpricedCalls"] == 2
    assert project.about("TP-1")["usage"]["inputTokens"] is None


def test_the_batchs_budget_stops_a_call_midway_and_resume_goes_on_once_it_is_raised(project):
    project.configure(runner=CLAUDE, budget={"batchUsd": 1})
    project.task("TP-1", "if [ $CALL = 1 ]; then work; request 400000; hold; fi; test -f out/TP-1; tick")
    project.task("TP-2", after=["TP-1"])
    output = project.finish(code=3)
    assert "the batch's budget is spent" in output and "$2.40 of $1.00" in output and "batchUsd" in output
    assert project.saved("TP-1", "out/TP-1")

    project.run("orch-resume", code=3)
    assert project.calls() == ["TP-1"]
    project.configure(runner=CLAUDE, budget={"batchUsd": 5}, failure={"maxRetries": 0})
    project.run("orch-resume")


def test_what_one_lane_spends_stops_the_others(project):
    project.configure(runner=CLAUDE, budget={"batchUsd": 1})
    project.task("TP-1", "work; hold")
    project.task("TP-2", "hold; request 400000; hold again")
    project.start("TP-1", "TP-2")
    project.release("TP-2")
    project.run("orch-wait", code=3)
    assert project.saved("TP-1", "out/TP-1")


def test_with_no_engine_each_lane_keeps_to_its_share(project):
    project.configure(runner=CLAUDE, budget={"batchUsd": 1})
    for id in ("TP-1", "TP-2"):
        project.task(id, "[ $CALL != 1 ] || { hold; request 200000; hold again; }")
    project.start("TP-1", "TP-2")
    project.kill_engine()
    project.release("TP-1", "TP-2")
    eventually(lambda: all("stopped at the budget" in project.run("logs", id) for id in ("TP-1", "TP-2")))
    project.run("orch-resume", code=3)
    assert project.state()["costUsd"] == 1.2 and len(project.calls()) == 2


def test_a_tasks_budget_holds_that_task_alone(project):
    project.configure(runner=CLAUDE, budget={"taskUsd": 1})
    project.task("TP-1", "COST=0.6; echo $CALL > file; tick_one", steps=steps("A", "B", "C"))
    project.task("TP-2", "COST=3; work; tick")  # Work that is paid for and finished still lands.
    assert "it has cost $1.20, and budget.taskUsd is 1" in project.finish(code=3)
    assert project.statuses() == {"TP-1": "held", "TP-2": "succeeded"}
    project.configure(runner=CLAUDE, budget={"taskUsd": 2})
    project.run("orch-resume")
    assert project.landed("file") == "3\n"


def test_a_rate_limit_pauses_its_agent_in_every_lane_and_outlasts_the_engine(project):
    project.configure(runner=CLAUDE, failure={"maxRetries": 0})
    reset = int(time.time()) + 3600
    project.task("TP-1", f"[ $CALL != 1 ] || {{ hold; work; say Halfway; limit {reset}; }}; tick")
    project.task("TP-2", "hold; tick_one", steps=steps("A", "B"))
    project.task("TP-3", "hold; work; tick", header="**Agent:** scripted")
    project.task("TP-4")
    project.task("TP-5", header="**Agent:** scripted")
    project.start("TP-1", "TP-2", "TP-3")
    project.release("TP-1")
    eventually(lambda: project.about("TP-1")["waitingFor"])
    project.release("TP-2", "TP-3")
    wait = {"agent": "stream", "until": reset * 1000, "cause": "rate_limit"}
    eventually(lambda: project.about("TP-2")["waitingFor"] == wait)
    project.await_status("TP-5", "succeeded")

    project.kill_engine()
    project.run("orch-resume", "--detach")
    project.run("orch-pause")
    project.run("orch-wait", code=3)
    project.run("orch-resume", "--detach")
    eventually(lambda: "stream is rate-limited until" in project.run("orch-status"))
    assert sorted(project.calls()) == ["TP-1", "TP-2", "TP-3", "TP-5"]

    project.run("orch-resume", "--force")  # The operator knows that the limit has lifted.
    assert project.landed("out/TP-1")


def test_work_goes_on_by_itself_at_the_reset_in_the_same_conversation(project):
    project.configure(runner=CLAUDE, failure={"maxRetries": 0})
    limited = "say Hello; limit $(($(date +%s) + 2))"
    project.task("TP-1", f'[ $CALL != 1 ] || {{ {limited}; }}; echo "$ARGUMENTS" > argv; tick')
    project.finish()
    assert project.events("call_started")[1]["time"] >= project.events("call_ended")[0]["retryAt"]
    assert "--resume talk-" in project.landed("argv")


def test_without_a_reset_time_the_wait_doubles_up_to_a_ceiling_and_the_tries_are_bounded(project):
    project.configure(runner=CLAUDE, rateLimit={"backoffSeconds": 0.005, "maxBackoffMinutes": 0.0005})
    project.task("TP-1", "limit")
    assert "30 times in a row" in project.finish(code=3)
    assert len(project.calls()) == 30
    # An event is dated after its wait has begun, so each figure here can only be too small.
    waits_ms = [each["retryAt"] - each["time"] for each in project.events("call_ended")]
    assert all(wait <= min(5 * 2**n, 30) for n, wait in enumerate(waits_ms)) and max(waits_ms) > 20


def test_cancel_wins_over_a_wait(project):
    project.configure(runner=CLAUDE, rateLimit={"backoffSeconds": 3600, "maxBackoffMinutes": 20})
    project.task("TP-1", "work; limit")
    project.start()
    eventually(lambda: project.about("TP-1")["waitingFor"])
    (ended,) = project.events("call_ended")
    assert ended["retryAt"] - ended["time"] == pytest.approx(20 * 60_000, abs=60_000)
    project.run("orch-abort")
    assert project.saved("TP-1", "out/TP-1") and project.calls() == ["TP-1"]
    project.assert_tidy()


def test_the_fallback_agent_stands_in(project):
    project.configure(runner=CLAUDE, rateLimit={"fallbackAgent": "scripted", "backoffSeconds": 3600})
    project.task("TP-1", "[ $CALL != 1 ] || { tool Bash command make; limit; }; work; tick")
    assert "scripted was used as worker" in project.finish()
    assert "Tool calls made: 1. The last one: Bash make" in project.prompt("TP-1", 2)


def test_words_about_rate_limits_pause_nothing(project):
    project.configure(runner=CLAUDE)
    project.task("TP-1", "say '429 rate limit exceeded'; echo 'Error: 401 invalid api key' >&2; work; tick")
    project.finish()
    assert project.calls() == ["TP-1"] and not project.events("agent_awaited")


def test_a_login_failure_holds_at_once_and_starts_no_more_tasks(project):
    project.configure(runner=CLAUDE, lanes={"maxLanes": 1})
    for id in ("TP-1", "TP-2"):
        project.task(id, 'test -f "$CONTROL/logged-in" || fail 401 "Invalid API key"; work; tick')
    assert "If the login is the cause: run `claude auth login`" in project.finish(code=3)
    assert project.calls() == ["TP-1"] and project.statuses() == {"TP-1": "held", "TP-2": "pending"}
    (project.control / "logged-in").touch()
    project.run("orch-resume")


@pytest.mark.parametrize(("fallback", "code"), [("inherit", 0), ("fail", 1)])
def test_an_unavailable_model_goes_by_model_fallback(project, fallback, code):
    project.configure(
        runner={"worker": {"agent": "stream", "model": "anthropic/gone"}, "modelFallback": fallback}
    )
    project.task("TP-1", 'case "$ARGUMENTS" in *"--model gone"*) fail 404 "No such model";; esac; work; tick')
    output = project.finish(code=code)
    assert ("it fell back to its own model" in output) == (code == 0) and len(project.calls()) == 2 - code


def test_watching_waiting_and_a_clean_merge_call_no_model(project):
    project.configure(merge={"verify": ["true"]})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    eventually(lambda: project.events("baseline_checked"))
    project.kill_engine()
    project.run("orch-resume", "--detach")
    project.release("TP-1")
    project.run("orch-wait")
    assert (project.control / "calls").read_text() == "worker TP-1\n"


@pytest.mark.parametrize("reset", ["$(($(date +%s) - 5))", "$(date +%s)000"])
def test_limits_that_repeat_with_no_progress_end_whatever_reset_they_name(project, reset):
    project.configure(rateLimit={"backoffSeconds": 0.001, "maxBackoffMinutes": 0.0001})
    project.task("TP-1", f"tool Read file_path a.py; limit {reset}", header="**Agent:** stream")
    assert "30 times in a row" in project.finish(code=3)


def test_an_outage_costs_no_retry_and_keeps_the_conversation(project):
    project.configure(runner=CLAUDE, failure={"maxRetries": 0}, rateLimit={"backoffSeconds": 0.01})
    failures = "say Hello; case $CALL in 1) fail 500 Oops;; 2) fail 502 Oops;; 3) fail 504 Oops;; esac"
    project.task("TP-1", f'{failures}; echo "$ARGUMENTS" > argv; tick')
    project.finish()
    assert [call["fault"] for call in project.events("call_ended")] == [*["outage"] * 3, None]
    assert "--resume talk-" in project.landed("argv")


@pytest.mark.parametrize(("window", "other_model_runs"), [("seven_day_opus", True), ("seven_day", False)])
def test_a_limit_stops_only_the_models_that_it_applies_to(project, window, other_model_runs):
    roles = {
        "worker": {"agent": "stream", "model": "sonnet"},
        "reviewer": {"agent": "stream", "model": "opus"},
    }
    project.configure(runner=roles)
    project.task("TP-1", header="## Review Level: 1")
    project.script("TP-1", f"hold; limit {int(time.time()) + 3600} {window}", role="reviewer")
    project.task("TP-2", "hold; work; tick_one", header="## Review Level: 0", steps=steps("A", "B"))
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    eventually(lambda: project.about("TP-1")["waitingFor"])

    project.release("TP-2")

    eventually(lambda: project.about("TP-2")["waitingFor"] or project.statuses()["TP-2"] == "succeeded")
    assert (project.statuses()["TP-2"] == "succeeded") == other_model_runs


def test_each_request_is_priced_at_its_own_tier_and_an_older_claude_still_gives_its_cost(project):
    project.configure(runner=CLAUDE)
    old_result = """line '{"type":"result","modelUsage":{"m":{"costUSD":0.25}}}'; exit"""
    worker = (
        f"request 150000; request 150000; request 300000; [ $CALL != 1 ] || exit 1; work; tick; {old_result}"
    )
    project.task("TP-1", worker)
    project.finish()
    # A million tokens cost $3, or $6 in a prompt of over 200,000.
    assert [call["usage"]["costUsd"] for call in project.about("TP-1")["calls"]] == [2.7, 0.25]


def test_a_task_is_held_at_fifty_dollars_by_default_and_the_start_says_what_is_not_enforced(project):
    project.task(
        "TP-1", "COST=30; echo $CALL > file; tick_one", header="**Agent:** stream", steps=steps(*"ABC")
    )
    project.task("TP-2")
    output = project.finish(code=3)
    assert "Cost limits: $50.00 for each task" in output and "it has cost $60.00" in output
    assert "cannot be enforced for scripted" in output and "cannot be enforced for stream" not in output
