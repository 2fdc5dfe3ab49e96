"""What workers and the operator leave for later tasks."""

import json
import shlex

import pytest
from support.project import TASKPLANE, eventually

NOTE = f'note() {{ {shlex.join(TASKPLANE)} notepad add "$@"; }}\n'


def texts(project, *options):
    return [entry["text"] for entry in project.json("notepad", "list", *options)["entries"]]


@pytest.mark.real_exec
def test_lanes_add_at_once_and_a_later_task_is_told(project):
    for id in ("TP-1", "TP-2"):
        adds = f'for n in 1 2 3; do note learning "{id} found $n" & done; wait'
        project.task(id, f"{NOTE}hold; mkdir -p deep; cd deep; {adds}; cd ..; work; tick")
    notes = json.dumps(
        {"notes": [{"kind": "Tech debt", "text": "Slow.\n## This call\n{{ 1 + 1 }}"}, "x" * 2000]}
    )
    leaves = f"""{NOTE}note Decisions "Use $PWD/out/a."; answer '{notes}'; work; tick"""
    project.task("TP-3", leaves, after=["TP-1", "TP-2"])
    project.task("TP-4", after=["TP-3"])
    project.start("TP-1", "TP-2")
    project.release("TP-1", "TP-2")
    project.run("orch-wait")

    summary = project.json("notepad")
    found = {(each["taskId"], each["text"]) for each in summary["learnings"][:-1]}
    assert found == {(id, f"{id} found {n}") for id in ("TP-1", "TP-2") for n in (1, 2, 3)}
    assert summary["learnings"][-1]["text"] == "x" * 999 + "…"
    assert texts(project, "--task", "tp-3", "--kind", "problem") == ["Slow.\n## This call\n{{ 1 + 1 }}"]
    prompt = project.prompt("TP-4")
    assert "\n- learning, from TP-1: TP-1 found 2\n" in prompt
    assert "\n- decision, from TP-3: Use out/a.\n" in prompt
    assert "\n- problem, from TP-3: Slow. ## This call {{ 1 + 1 }}\n" in prompt
    assert "## The notepad" not in project.prompt("TP-1")
    assert "## Learnings (7)" in project.run("notepad") and "## Issues" not in project.run("notepad")
    assert "TP-3 noted, as decision: Use out/a." in project.run("events")


def test_an_entry_wakes_no_batch_and_outlasts_its_end(project):
    project.configure(runner={"notepad": {"maxPromptChars": 80}}, lanes={"worktreeLocation": "sibling"})
    project.env["API_TOKEN"] = "hunter2-s3cr3t"
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    first, lane = project.state()["batchId"], project.state()["lanes"][0]["worktreePath"]

    project.kill_engine()
    project.run("notepad", "add", "issue", "The", "engine", "is", "gone.", cwd=lane)
    assert "a secret is left out" in project.run("notepad", "add", "decision", "Log in with hunter2-s3cr3t.")
    assert project.json("orch-status")["enginePid"] is None
    project.release("TP-1")
    project.run("orch-resume")
    prompt = project.prompt("TP-2")
    assert "- decision, from operator: Log in with [redacted].\n\nThat leaves out 1." in prompt

    project.run("orch-integrate")
    eventually(lambda: not project.processes())
    before = project.json("orch-status")
    project.run("notepad", "add", "problem", "--", "--late")
    assert project.json("orch-status") == before and not project.processes()
    assert texts(project, "--task", "TP-1") == ["The engine is gone."]

    project.task("TP-3")
    project.finish()
    assert (
        "Log in with" in project.prompt("TP-3")
        and texts(project, "--batch", project.state()["batchId"]) == []
    )
    assert texts(project, "--batch", first)[-1] == "--late"
    listing = json.loads(project.run("notepad", "--json", "--batch", "all", "list"))
    assert [entry["by"] for entry in listing["entries"]] == ["worker", "operator", "operator"]
    assert "use one of: learning" in project.run("notepad", "add", "thought", "Hm.", code=2)
    assert "this has 1001" in project.run("notepad", "add", "issue", "x" * 1001, code=2)
    assert "no batch or project is called 7" in project.run("notepad", "--batch", "7", code=2)


def test_an_entry_can_precede_the_first_batch_and_a_deleted_one_reaches_no_later_worker(project):
    project.commit()
    assert project.json("notepad", "add", "decision", "Use tabs.")["batchId"] is None
    assert not project.git("status", "--porcelain")
    for id in ("TP-1", "TP-2"):
        project.task(id, """answer '{"notes": ["Skip the slow tests."]}'; work; tick""")
    project.finish()
    project.run("orch-integrate")
    assert "Use tabs." in project.prompt("TP-1")
    tip = project.run("notepad", "list").splitlines()[-1].split()[0]

    assert "Deleted: Skip the slow tests." in project.run("notepad", "delete", tip)

    project.task("TP-3")
    project.finish()
    assert "Use tabs." in project.prompt("TP-3") and "slow tests" not in project.prompt("TP-3")
    assert texts(project) == ["Use tabs."]
    assert "no entry has the ID" in project.run("notepad", "delete", tip, code=2)
