"""`orch-revise`, `diff` and workers' summaries, with real git and lanes."""

import json

from support.project import TASKPLANE, eventually

STREAM = {"worker": {"agent": "stream"}}
LINES = "".join(f"{n}\n" for n in range(20))


def revise(project, id, text, does, code=0):
    project.script(id, does)
    project.run("orch-revise", id, text)
    return project.run("orch-wait", code=code)


def test_the_worker_continues_its_conversation_from_the_tip_and_the_change_is_reviewed(project):
    project.configure(runner=STREAM, merge={"verify": ["true"]})
    project.task("TP-1", header="**Size:** L")
    project.task("TP-2", 'work; tick; LAST_WORDS="Wrote the file."', header="## Review Level: 2")
    project.script("TP-2", "verdict APPROVE", role="reviewer")
    project.finish()

    script = 'test -e out/TP-1; echo "$ARGUMENTS" > argv; tick; LAST_WORDS="Added an example."'
    said = revise(project, "TP-2", "Add an example", script)

    assert "--resume talk-" in project.landed("argv") and project.landed("out/TP-2")
    assert "Add an example" in project.prompt("TP-2", 2) and "Add an example" in project.prompt(
        "TP-2", 2, "reviewer"
    )
    about = project.about("TP-2")
    assert [review["kind"] for review in about["reviews"]] == ["code", "code"] and about["verified"]
    assert about["summary"] == "Wrote the file.\n\nAdded an example." and "TP-1  succeeded" in said
    stat = project.run("diff", "TP-2", "--stat")
    assert "argv" in stat and "out/TP-2" in stat and "TP-1" not in stat and "STATUS" not in stat
    assert "*Revised for:* Add an example" in project.run("report")
    project.assert_tidy()


def test_a_revision_that_breaks_the_checks_fails_and_the_landed_work_is_still_delivered(project):
    project.configure(merge={"verify": ["test ! -e bad"]}, failure={"maxRetries": 0})
    project.task("TP-1")
    project.finish()

    said = revise(project, "TP-1", "Break it", "touch bad; tick", code=1)

    assert "its revision failed" in said and project.statuses() == {"TP-1": "succeeded"}
    assert project.saved("TP-1", "bad") == "" and "bad" not in project.run("diff", "TP-1")
    assert "## Revisions that failed" in project.run("report")
    revise(project, "TP-1", "Do it well", "test ! -e bad; touch good; tick")
    assert "Break it" not in project.prompt("TP-1", 3)
    project.run("orch-integrate")
    assert (project.root / "good").exists() and not (project.root / "bad").exists()
    assert "already integrated" in project.run("orch-revise", "TP-1", "More", code=2)


def test_it_works_while_the_batch_runs_and_after_a_later_one(project):
    project.task("TP-1")
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    project.await_status("TP-1", "succeeded")
    project.script("TP-1", "touch during; tick")
    project.run("orch-revise", "TP-1", "Now")
    eventually(lambda: project.landed("during") is not None)
    project.release("TP-2")
    project.run("orch-wait")
    first = project.state()["orchBranch"]
    project.task("TP-3")
    project.finish()

    project.script("TP-1", "hold; touch later; tick")
    project.run("orch-revise", "TP-1", "Later")
    assert "is not finished" in project.run("orch-integrate", first, code=2)
    project.release("TP-1")
    project.run("orch-wait")

    eventually(lambda: project.file_on(first, "later") is not None)
    project.assert_tidy()


def test_rejecting_a_revised_task_takes_all_of_it_off_and_a_retry_has_all_of_it(project):
    project.write("shared", LINES)
    project.task("TP-1", "sed -i s/^3$/three/ shared; tick")
    project.task("TP-2", "sed -i s/^15$/fifteen/ shared; tick", after=["TP-1"])
    project.task("TP-3")
    project.finish()
    revise(project, "TP-1", "Louder", "sed -i s/three/THREE/ shared; touch more; tick")

    project.run("orch-reject", "TP-1", "No")

    assert project.landed("shared") == LINES and project.landed("more") is None and project.landed("out/TP-3")
    project.script("TP-1", "grep THREE shared; test -e more; touch redone; tick")
    project.script("TP-2", "tick")
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    assert project.landed("shared") == LINES.replace("\n3\n", "\nTHREE\n").replace("15", "fifteen")
    assert not project.calls("merger")


def test_a_revision_of_another_tasks_lines_is_still_in_the_diff(project):
    project.task("TP-1")
    project.task("TP-2", "echo Two >> out/TP-1; tick", after=["TP-1"])
    project.finish()

    revise(project, "TP-1", "Louder", "sed -i s/Two/TWO/ out/TP-1; tick")

    changed = [
        line for line in project.run("diff", "TP-1").splitlines() if line[0] in "+-" and line[1] not in "+-"
    ]
    assert changed == ["+TP-1", "-Two", "+TWO"]


def test_the_report_leads_with_what_needs_attention(project):
    summary = r"It greets.\n\nCaveat: not tried on Windows."
    project.task(
        "TP-1",
        f"work; touch stray; tick; summarize '{summary}'",
        scope=["out/"],
        header="## Review Level: final",
    )
    project.script("TP-1", "verdict APPROVE 'A name is unclear'", role="reviewer")

    assert "caveat: not tried on Windows." in project.finish()

    report = project.run("report")
    parts = ["not tried on Windows", "A name is unclear", "`stray`", "## Landed", "It greets."]
    assert sorted(parts, key=report.index) == parts
    assert project.calls() == project.calls("reviewer") == ["TP-1"]
    (task,) = json.loads(project.run("report", "--json"))["tasks"]
    assert (task["caveats"], task["filesOutsideScope"]) == (["not tried on Windows."], ["stray"])


def test_in_a_terminal_the_diff_goes_to_the_users_pager_without_control_codes(project, terminal):
    project.task("TP-1", r"printf 'Plain\033]0;title\007\n' > file; tick")
    project.finish()
    project.git("config", "core.pager", 'cat > "$CONTROL/paged"')

    terminal(*TASKPLANE, "diff", "TP-1").await_end()

    paged = (project.control / "paged").read_text()
    assert "+Plain" in paged and "\x1b]" not in paged


def test_a_revision_erases_no_finding_and_dates_earlier_caveats(project):
    project.task("TP-1", "work; tick; summarize 'One. Caveat: slow.'", header="## Review Level: final")
    project.script("TP-1", "verdict APPROVE FIRST", role="reviewer")
    project.finish()
    project.script("TP-1", "verdict APPROVE SECOND", role="reviewer")
    project.script("TP-1", "touch more; tick; summarize 'Two. Caveat: big.'")

    project.run("orch-revise", "TP-1", "Speed it up")

    assert "revised: Two." in project.run("orch-wait")
    (task,) = project.json("report")["tasks"]
    assert [finding["text"] for finding in task["openFindings"]] == ["FIRST", "SECOND"]
    assert task["caveats"] == ["(before a revision) slow.", "big."]


def test_a_revision_that_changes_nothing_and_gives_no_reason_fails(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.finish()
    project.script("TP-1", "tick")

    project.run("orch-revise", "TP-1", "Add an example")

    assert "its revision failed" in project.run("orch-wait", code=1)


def test_a_shell_task_cannot_be_revised(project):
    project.task(
        "TP-1", header="**Agent:** shell", steps="### Step 1: Go\n\n- [ ] Go\n\n```sh\ntouch a\n```\n"
    )
    project.finish()

    assert "is a shell task" in project.run("orch-revise", "TP-1", "Add an example", code=2)
