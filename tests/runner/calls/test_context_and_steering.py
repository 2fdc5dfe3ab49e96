"""Context limits, continued calls and steering."""

import json

import pytest
from support.project import eventually, steps

CLAUDE = {"worker": {"agent": "stream"}}
NOTE_RESUME = 'case "$ARGUMENTS" in *--resume*) echo resumed;; *) echo fresh;; esac >> "$CONTROL/how"'


def how(project):
    return (project.control / "how").read_text().split()


@pytest.mark.real_exec
def test_a_continued_call_resumes_the_conversation_with_a_short_prompt(project):
    project.configure(runner=CLAUDE)
    project.task("TP-1", f"{NOTE_RESUME}; say Hello; work; tick_one", steps=steps("A", "B"))
    project.finish()
    assert how(project) == ["fresh", "resumed"]
    second = project.prompt("TP-1", 2)
    assert "- Step 2: B" in second and "# Task: TP-1" not in second


def test_a_conversation_that_is_gone_costs_no_retry(project):
    project.configure(runner=CLAUDE, failure={"maxRetries": 0})
    does = f"{NOTE_RESUME}; [ $CALL != 2 ] || exit 1; tool Edit file_path a.py; say Paused; work; tick_one"
    project.task("TP-1", does, steps=steps("A", "B"))
    project.finish()
    assert how(project) == ["fresh", "resumed", "fresh"]
    third = project.prompt("TP-1", 3)
    assert "# Task: TP-1" in third and "The last one: Edit a.py" in third and "    Paused" in third


def test_at_warn_percent_the_worker_is_told_to_wrap_up_and_the_next_call_is_fresh(project):
    project.configure(runner=CLAUDE)
    warned = 'request 700000; listen; echo "$HEARD" > heard; cp "$TASKPLANE_TASK_DIR/.task-wrap-up" seen'
    project.task(
        "TP-1",
        f"{NOTE_RESUME}; if [ $CALL = 1 ]; then {warned}; git add -A; git commit -qm Wrap; else tick; fi",
    )
    project.finish()
    assert "nearly full" in project.landed("heard") and "nearly full" in project.landed("seen")
    assert how(project) == ["fresh", "fresh"]
    assert project.landed("taskplane-tasks/TP-1-job/.task-wrap-up") is None


@pytest.mark.parametrize(
    ("context", "fills"),
    [
        ({}, "request 850000; hold"),
        ({"workerContextWindow": 1000, "killPercent": 50}, "request 500; hold"),
        ({}, "say Hello; fail 400 'Prompt is too long'"),
    ],
)
def test_a_full_context_ends_the_call_and_a_fresh_one_goes_on_at_no_retry(project, context, fills):
    project.configure(runner={**CLAUDE, "context": context}, failure={"maxRetries": 0})
    project.task("TP-1", f"{NOTE_RESUME}; if [ $CALL = 1 ]; then work; tick; {fills}; fi")
    project.finish()
    assert how(project) == ["fresh", "fresh"] and project.landed("out/TP-1")


def test_a_task_that_never_fits_ends(project):
    project.configure(runner=CLAUDE)
    project.task("TP-1", "fail 400 'Prompt is too long'")
    assert "no progress in 3 calls (noProgressLimit): the context was full" in project.finish(code=1)


def test_a_message_counts_as_delivered_only_once_it_is_acknowledged(project):
    project.configure(runner=CLAUDE)
    project.task("TP-1", 'hold; listen; hold heard; acknowledge; echo "$HEARD" > heard; hold end; tick')
    project.start("TP-1")
    project.release("TP-1")
    assert "not delivered yet" in project.run("orch-steer", "TP-1", "--", "-Use $HOME; `x`\nand tabs")
    project.await_holding("heard")
    assert "message 1, not delivered" in project.run("orch-status")
    project.release("heard")
    eventually(lambda: "message 1, delivered at" in project.run("orch-status"))
    project.release("end")
    project.run("orch-wait")
    assert project.landed("heard") == "From the operator: -Use $HOME; `x`\nand tabs\n"
    assert project.calls() == ["TP-1"]


@pytest.mark.parametrize("agent", ["scripted", "stream"])
def test_a_message_that_a_worker_did_not_take_gets_a_call_of_its_own(project, agent):
    project.configure(runner={"worker": {"agent": agent}})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    assert "TP-2: not delivered yet; the worker gets it in its next call" in project.run(
        "orch-steer", "all", "Be brief"
    )
    project.release("TP-1")
    project.run("orch-wait")
    assert "Be brief" in project.prompt("TP-1", 2) and "Be brief" in project.prompt("TP-2")
    assert all(project.about(id)["messages"][0]["deliveredAt"] for id in ("TP-1", "TP-2"))

    assert "already landed" in project.run("orch-steer", "TP-1", "More", code=2)
    assert "no task has work left" in project.run("orch-steer", "all", "More", code=2)
    assert "1 to 4096 characters" in project.run("orch-steer", "TP-1", " ", code=2)


def test_an_agent_that_has_finished_and_does_not_exit_is_ended(project):
    def reply(id, result):
        return f"read -r _; echo '{json.dumps({'id': id, 'result': result})}'"

    work = 'touch made; sed -i.old "s/\\[ \\]/[x]/" "$TASKPLANE_TASK_DIR/STATUS.md"'
    opening = [reply(0, {"protocolVersion": 1}), reply(1, {"sessionId": "s"})]
    project.program("lingers", "\n".join([*opening, work, reply(2, {"stopReason": "end_turn"}), "sleep 600"]))
    project.run("config", "agents.lingers.command", '["lingers"]')
    project.run("config", "agents.lingers.protocol", "acp")
    project.task("TP-1", header="**Agent:** lingers")
    project.finish()
    assert project.landed("made") == "" and project.about("TP-1")["attempts"] == 1


def test_the_last_words_of_a_cli_that_dies_as_it_starts_are_the_reason(project):
    project.configure(failure={"maxRetries": 0})
    project.program(
        "codex", "[ $1 = --version ] && echo 1.0 && exit; echo 'config.toml is broken' >&2; exit 1"
    )
    project.task("TP-1", header="**Agent:** codex")
    assert "config.toml is broken" in project.finish(code=1)
