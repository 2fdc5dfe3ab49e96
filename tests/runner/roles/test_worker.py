import pytest
from support.project import steps

THREE_STEPS = steps("Part 1", "Part 2", "Part 3")


def test_the_worker_is_called_until_every_box_is_ticked(project):
    project.task(
        "TP-1",
        'echo "$TASKPLANE_STEPS" >> steps; git status --porcelain steps >> left; tick_one',
        steps=THREE_STEPS,
    )
    project.finish()
    assert project.landed("steps") == "1 2 3\n2 3\n3\n"
    assert project.landed("left") == "?? steps\n M steps\n M steps\n"  # Each call's work was committed.
    status = project.landed("taskplane-tasks/TP-1-job/STATUS.md")
    assert "Worker iter 3" in status and "Not Started" not in status


@pytest.mark.parametrize(
    ("does", "limits", "reason"),
    [
        ('touch "$TASKPLANE_TASK_DIR/.DONE"', {"noProgressLimit": 2}, "no progress in 2 calls"),
        ('rm "$TASKPLANE_TASK_DIR/STATUS.md"', {"noProgressLimit": 2}, "no progress in 2 calls"),
        ("echo more >> code", {"noProgressLimit": 1, "maxWorkerIterations": 2}, "unfinished after 2 calls"),
    ],
)
def test_a_worker_that_does_not_finish_is_stopped_and_nothing_lands(project, does, limits, reason):
    project.configure(runner={"context": limits})
    project.task("TP-1", does)
    output = project.finish(code=1)
    assert reason in output and "0 of 1 landed" in output and "orch-integrate" not in output
    assert project.calls() == ["TP-1", "TP-1"]
    assert project.saved("TP-1", "taskplane-tasks/TP-1-job/.DONE") is None
    assert "no task landed" in project.run("orch-integrate", code=1)


def test_a_task_without_steps_or_with_ticked_boxes_still_runs(project):
    project.task("TP-1", steps="Just make it so.\n")
    project.task("TP-2")
    project.write("taskplane-tasks/TP-2-job/STATUS.md", "# Status\n\n### Step 1: Do it\n\n- [x] Done\n")
    project.finish()
    assert project.landed("out/TP-1") and project.landed("out/TP-2")
    assert "Just make it so." in project.prompt("TP-1")


def test_a_crash_is_restarted_from_its_work_and_told_why(project):
    # Boxes that were ticked before the crash do not spare the second call.
    project.task("TP-1", "if [ $CALL = 1 ]; then touch half; tick; echo Kaboom >&2; exit 3; fi; test -f half")
    project.finish()
    assert "exited with status 3\n    Kaboom" in project.prompt("TP-1", call=2)
    assert not [branch for branch in project.branches() if branch.startswith("saved/")]


def test_the_prompt_names_the_checks_and_the_areas_background(project):
    project.configure(runner={"testing": {"commands": {"unit": "test -d .pi"}}})
    project.task("TP-1", "test -f taskplane-tasks/CONTEXT.md; work; tick")
    project.commit()
    project.write("taskplane-tasks/CONTEXT.md", "Background")
    project.run("orch", "all")
    assert "test -d .pi" in project.prompt("TP-1") and "taskplane-tasks/CONTEXT.md" in project.prompt("TP-1")
    assert project.state()["verified"]


def test_output_of_any_kind_is_shown_as_plain_text(project):
    project.task("TP-1", r"printf '\033[2J\033]0;title\007Hello \377 there\n'; work; tick")
    project.finish()
    log = project.run("logs", "tp-1")
    assert "\nHello \ufffd there\n" in log and "\x1b" not in log


def test_the_shell_agent_runs_each_steps_blocks_and_stops_at_a_failure(project):
    project.configure(failure={"maxRetries": 0})
    step = "### Step {0}: S\n\n- [ ] x\n\n```sh\n{1}\n```\n\n".format
    project.task(
        "TP-1", header="**Agent:** shell", steps=step(1, "echo 1 >> log") + step(2, "false\necho 2 >> log")
    )
    project.task("TP-2", header="**Agent:** shell")
    project.finish(code=1)
    assert "step 2 failed" in project.about("TP-1")["exitReason"]
    assert "no sh block" in project.about("TP-2")["exitReason"]

    project.task("TP-1", header="**Agent:** shell", steps=step(1, "echo 1 >> log") + step(2, "echo 2 >> log"))
    assert "your edits" in project.run("orch-retry", "TP-1")
    project.run("orch-wait", code=1)
    project.run("orch-integrate")

    assert (project.root / "log").read_text() == "1\n2\n"
    assert project.calls() == []
    assert project.git("status", "--porcelain") == ""


def test_ticks_that_were_there_before_any_work_are_not_trusted(project):
    project.task("TP-1", 'echo "$TASKPLANE_STEPS" > steps; tick', steps=THREE_STEPS)
    project.write("taskplane-tasks/TP-1-job/STATUS.md", THREE_STEPS.replace("[ ]", "[x]"))
    project.finish()
    assert project.landed("steps") == "1 2 3\n"


def test_a_retry_takes_up_the_edited_folder_and_reopens_the_steps_that_changed(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "tick; exit 1", steps=THREE_STEPS)
    project.finish(code=1)
    does = 'cp "$TASKPLANE_TASK_DIR/helper" .; echo "$TASKPLANE_STEPS" > steps; tick'
    project.task("TP-1", does, steps=THREE_STEPS.replace("] Part 2", "] Part 2, but better"))
    project.write("taskplane-tasks/TP-1-job/helper", "new")
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    assert (project.landed("steps"), project.landed("helper")) == ("2 3\n", "new")


def test_a_worker_can_neither_mark_another_task_done_nor_archive_its_own(project):
    archive = "mkdir taskplane-tasks/archive; mv taskplane-tasks/TP-1-job taskplane-tasks/archive"
    project.task("TP-1", f"touch taskplane-tasks/TP-2-job/.DONE; work; tick; {archive}")
    project.task("TP-2")
    project.commit()
    project.run("orch", "TP-1")
    assert project.landed("taskplane-tasks/TP-1-job/.DONE")
    assert project.landed("taskplane-tasks/TP-2-job/.DONE") is None
