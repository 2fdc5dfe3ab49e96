import pytest
from support import fixtures, gh
from support.project import eventually
from support.workspace import segments

project = fixtures.short_named_project
workspace = fixtures.short_named_workspace


def size(changes):
    return tuple(changes[key] for key in ("filesChanged", "binaryFiles", "linesAdded", "linesRemoved"))


def by_id(report):
    return {task["taskId"]: task for task in report["tasks"]}


@pytest.mark.real_exec
def test_each_task_of_a_stack_has_its_own_changes_for_as_long_as_git_has_them(project):
    gate = 'touch "$CONTROL/holding-check"; until [ -e "$CONTROL/release-check" ]; do sleep 0.05; done'
    project.configure(merge={"verify": [f"[ ! -e out/TP-1 ] || {{ {gate}; }}"]})
    project.write("old", "a\nb\nc\n")
    project.task("TP-1")
    project.task("TP-2", r"hold; printf '\0\1' > logo.png; git mv old new; tick")
    project.task("TP-3", "hold; seq 3 > \"$(printf 'odd\\tname\\377')\"; tick")
    project.start("TP-2", "TP-3", "check")
    project.release("TP-2", "TP-3")
    eventually(lambda: len(project.state()["mergeQueue"]) == 3)
    assert "**Still running:** 3 merging" in project.run("report")
    project.release("check")
    project.run("orch-wait")
    assert [len(each["taskIds"]) for each in project.events("stack_landed")] == [1, 2]
    base = project.git("rev-parse", "HEAD")
    project.run("orch-integrate")

    report = project.json("report")
    assert [size(task["changes"]) for task in report["tasks"]] == [(1, 0, 1, 0), (2, 1, 0, 0), (1, 0, 3, 0)]
    assert size(report["changes"]) == (4, 1, 4, 0) and report["costUsd"] is None
    words = project.run("report")
    assert "`old` → `new`" in words and "integrated into `main`" in words and "**Cost:** unknown" in words
    assert "## What to do next" not in words and "$0" not in words

    project.git("reset", "-q", "--hard", base)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert "unknown, as git no longer has the merge commits of TP-1, TP-2, TP-3" in project.run("report")
    assert project.json("report")["changes"] is None


def test_history_tells_a_dead_engine_from_a_live_one_and_an_old_report_gives_no_stale_advice(project):
    assert "No batch has run" in project.run("history") and project.json("history")["batches"] == []
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.task("TP-2", "work; exit 1")
    project.task("TP-3", after=["TP-2"])
    project.finish(code=1)
    first, words = project.state(), project.run("report")
    assert "orch-retry TP-2" in words and "**TP-3 blocked:** Job (TP-2 failed)" in words
    assert f"saved on `{project.about('TP-2')['partialProgressBranch']}`" in words

    project.script("TP-2", "hold")
    project.run("orch", "TP-2", "--detach", "--base", "HEAD")
    project.await_holding("TP-2")
    assert [each["running"] for each in project.json("history")["batches"]] == [True, False]
    project.kill_engine()
    _, new, old = project.run("history").splitlines()
    assert "engine died" in new and old.startswith(first["batchId"]) and "1/3" in old and len(new) <= 80
    assert "The latest 1 of 2" in project.run("history", "--limit", "1")
    assert "**Its engine died:**" in project.run("report")
    (step,) = project.json("report", first["batchId"])["nextSteps"]
    assert f"orch-integrate {first['orchBranch']}" in step
    assert "taskplane history" in project.run("report", "nonsense", code=2)


def test_a_pull_request_has_nothing_local_and_is_renewed_around_what_people_wrote(project):
    gh.install(project)
    project.git("init", "-q", "--bare", str(project.scratch / "remote.git"))
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "work; echo $CALL > code; tick", header="## Review Level: 2")
    finding = "See $PWD/code, /usr/bin/env, /api/users, hunter2hunter2 and https://me:pw@example.com"
    project.script("TP-1", f'[ $CALL = 1 ] && verdict REVISE "{finding}" || verdict APPROVE', role="reviewer")
    project.task("TP-2", "work; exit 1")
    project.finish(code=1)
    project.env["DEPLOY_TOKEN"] = "hunter2hunter2"
    project.run("orch-integrate", "--pr")

    (request,) = gh.requests(project.control)
    body = request["body"]
    assert "REVISE → APPROVE" in body
    assert "See code, …/env, /api/users, `[redacted]` and `https://example.com`" in body
    assert not [each for each in (str(project.scratch), "`taskplane ", "saved/") if each in body]

    gh.store(project.control, [request | {"body": f"Before.\n\n{body}\nAfter."}])
    project.script("TP-2", "tick")
    project.run("orch-retry", "TP-2")
    project.run("orch-wait")
    project.run("orch-integrate", "--pr")
    (request,) = gh.requests(project.control)
    body = request["body"]
    assert body.startswith("Before.") and body.endswith("After.") and body.count("# Batch") == 1
    assert "2 of 2 tasks landed" in body and "The operator chose `restart`" in body
    assert request["title"].startswith("2 tasks of batch")
    assert by_id(project.json("report"))["TP-2"]["retries"] == 1


@pytest.mark.real_exec
def test_an_interrupted_call_counts_in_its_roles_time(project):
    project.task("TP-1", "[ $CALL != 1 ] || hold; work; tick")
    project.start("TP-1")
    project.tmux("kill-session", "-t", f"={project.about('TP-1')['sessionName']}")
    project.run("orch-wait")
    first, (whole,) = project.events("call_started")[0], project.events("call_ended")
    cut_short = (project.events("attempt_ended")[0]["time"] - first["time"]) / 1000
    (worker,) = project.json("report")["roles"]
    assert worker["seconds"] == pytest.approx(cut_short + whole["seconds"], abs=0.001)


def test_the_next_steps_answer_a_failure_at_once_and_integrate_only_a_branch_that_exists(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "exit 1")
    project.start("TP-1")
    project.await_status("TP-2", "failed")
    retry, wait = project.json("report")["nextSteps"]
    assert "`taskplane orch-retry TP-2`" in retry and "orch-wait" in wait
    assert "`taskplane orch-retry TP-2`" in project.run("orch-status")

    project.release("TP-1")
    project.run("orch-wait", code=1)
    assert "orch-integrate" in project.json("report")["nextSteps"][-1]
    project.git("branch", "-D", project.state()["orchBranch"])
    assert project.json("report")["nextSteps"] == [retry]


def test_a_workspace_is_counted_by_repository(workspace):
    workspace.task("TP-1", steps=segments("api web"))
    workspace.task("TP-2", "seq 5 > five; tick", repo="web")
    workspace.finish()
    found = {each["repoId"]: size(each["changes"]) for each in workspace.json("report")["repos"]}
    assert found == {"plans": (0, 0, 0, 0), "api": (1, 0, 1, 0), "web": (2, 0, 6, 0)}
    assert "| web        | TP-1, TP-2 | 2     | +6 -0 |" in workspace.run("report")
