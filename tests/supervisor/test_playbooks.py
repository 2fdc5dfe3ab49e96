import shutil
import subprocess
from pathlib import Path

import pytest
from support.project import Project, eventually, steps

from taskplane.util.processes import ProcessId


def trail(project):
    return [(each["symptom"], each["remedy"], each["by"]) for each in project.events("remedy_chosen")]


def lane(project):
    return Path(project.state()["lanes"][0]["worktreePath"])


def on_orch_branch(project, *change):
    project.git("switch", "-q", project.state()["orchBranch"])
    project.git(*change)
    project.commit()
    project.git("switch", "-q", "main")


@pytest.mark.real_exec
def test_after_the_retries_the_supervisor_guides_a_last_worker(project):
    project.configure(failure={"maxRetries": 1}, merge={"verify": ["! grep wrong out/TP-1"]})
    project.task("TP-1", 'work; tick; grep -q "Write the ID alone" "$PROMPT" || echo wrong >> out/TP-1')
    project.script(
        "TP-1", 'grep -q wrong out/TP-1; advise "It adds a line" "Write the ID alone"', "supervisor"
    )
    output = project.finish()
    assert project.calls() == ["TP-1"] * 3 and project.calls("supervisor") == ["TP-1"]
    assert "+wrong" in (brief := project.prompt("TP-1", role="supervisor"))
    assert brief.count("breaks the merged tree") == 2
    assert [each[1:] for each in trail(project)] == [
        ("restart", "playbook"),
        ("guide", "playbook"),
        ("restart", "supervisor"),
    ]
    assert "(by supervisor: It adds a line)" in output
    project.assert_tidy()


@pytest.mark.parametrize(
    ("supervisor", "why"),
    [
        ("echo Restart it", "there was no JSON answer"),
        ("echo mine > out/TP-1; advise Cause Approach", "which a supervisor may not do"),
    ],
)
def test_a_supervisor_that_gives_no_answer_or_edits_the_work_starts_no_worker(project, supervisor, why):
    project.without_sandbox()
    project.configure(runner={"context": {"noProgressLimit": 1}})
    project.task("TP-1", "work")
    project.script("TP-1", supervisor, "supervisor")
    output = project.finish(code=1)
    assert "gave no advice" in output and why in output and len(project.calls("supervisor")) == 2
    assert len(project.calls()) == 2 and project.saved("TP-1", "out/TP-1") == "TP-1\n"


def test_the_supervisor_is_consulted_on_what_no_playbook_matches(project):
    project.task(
        "TP-1", 'work; tick; [ $CALL != 1 ] || head -c 3000000 /dev/zero >> "$TASKPLANE_TASK_DIR/STATUS.md"'
    )
    project.script("TP-1", 'advise "STATUS.md is flooded" "" start-over', "supervisor")
    assert "1 start-over (recommended)" in project.finish(code=3)
    assert trail(project) == [("unknown", "consult", "playbook")]
    project.run("orch-answer", "Q1", "start-over")
    project.run("orch-wait")


def test_a_silent_agent_is_restarted_from_its_work(project):
    project.configure(failure={"stallTimeout": 0.05})
    project.task(
        "TP-1", "if [ $CALL = 1 ]; then work; echo Installing; sleep 600; fi; test -f out/TP-1; tick"
    )
    project.finish()
    assert trail(project) == [("stalled", "restart", "playbook")]
    assert "stalled" in project.prompt("TP-1", 2) and "Installing" in project.prompt("TP-1", 2)
    project.assert_tidy()


def test_a_slow_start_dots_and_quiet_file_changes_are_no_stall(project):
    project.configure(failure={"stallTimeout": 0.05}, worktrees={"setup": ["sleep 4"]})
    project.write(".gitignore", "build/\n")
    project.task("TP-1", "for n in $(seq 25); do printf .; sleep 0.2; done; work; tick")
    project.task("TP-2", "mkdir build; for n in $(seq 25); do date > build/log; sleep 0.2; done; work; tick")
    project.finish()
    assert trail(project) == []


def test_a_limit_that_is_lowered_in_mid_call_ends_that_call(project):
    project.task("TP-1", "if [ $CALL = 1 ]; then work; hold; fi; tick")
    project.start("TP-1")
    project.configure(failure={"maxWorkerMinutes": 600}, runner={"context": {"maxWorkerMinutes": 0.08}})
    project.run("orch-wait")
    assert trail(project) == [("config_edited", "reload", "playbook"), ("overtime", "restart", "playbook")]
    assert project.landed("out/TP-1")


def test_a_config_that_cannot_be_used_keeps_the_old_settings_until_it_is_mended(project):
    checks = {"verify": ["true"]}
    project.configure(lanes={"maxLanes": 1}, merge=checks)
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "hold; work; tick")
    project.start("TP-1")
    file = project.root / ".pi/taskplane-config.json"
    for damage, words in [
        (lambda: file.write_text('{"orchestrator": '), "taskplane-config.json:1"),
        (file.unlink, "gone or empty"),
        (lambda: project.configure(lanes={"maxLanes": 2}), "sets no check"),
        (lambda: project.configure(merge={**checks, "agent": "nobody"}), "no agent named nobody"),
    ]:
        damage()
        eventually(lambda words=words: words in str(project.state()["warnings"]))
    assert "Warning: the old settings stay" in project.run("orch-status") and project.calls() == ["TP-1"]

    project.configure(lanes={"maxLanes": 2}, merge=checks)
    project.await_holding("TP-2")
    project.release("TP-1", "TP-2")
    assert "Warning" not in project.run("orch-wait")


def test_a_typo_neither_removes_a_budget_nor_passes_in_silence(project):
    project.configure(budget={"batchUsd": 5})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.configure(budget={"batchUs": 9})
    eventually(lambda: "sets no batchUsd" in str(project.state()["warnings"]))
    project.configure(budget={"batchUsd": 5, "taskUs": 1})
    eventually(lambda: "taskUs" in str(project.state()["warnings"]))
    assert len(project.state()["warnings"]) == 1


def test_a_request_takes_up_the_config_but_only_a_resume_gives_up_the_checks(project):
    asks = {"autonomy": "interactive"}
    project.configure(supervisor=asks, merge={"verify": ["test ! -e out/TP-1"]})
    project.task("TP-1", "work; tick")
    project.finish(code=3)
    project.configure(supervisor=asks)
    assert "sets no check" in project.run("orch-retry", "TP-1")
    project.run("orch-wait", code=3)

    project.write(".pi/taskplane-config.json", "{")
    assert "the old settings stay" in project.run("orch-resume", code=3)

    project.configure(supervisor=asks, merge={"verify": ["true"]})
    project.run("orch-answer", "TP-1", "restart")
    project.run("orch-wait")
    assert project.events("config_edited")[0]["time"] <= project.events("question_answered")[0]["time"]


def test_a_resume_lets_the_checks_of_a_failed_batch_go(project):
    project.configure(failure={"maxRetries": 0}, merge={"verify": ["test ! -e out/TP-1"]})
    project.task("TP-1")
    project.finish(code=1)
    project.configure()
    project.run("orch-resume", code=1)
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock", "$(git symbolic-ref HEAD).lock"])
def test_a_stale_lock_costs_neither_a_retry_nor_a_call(project, lock):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", f'work; tick; touch "$(git rev-parse --git-path {lock})"')
    project.commit()
    (own := project.root / ".git/index.lock").touch()
    project.run("orch", "all")
    assert trail(project) == [("stale_lock", "restart", "playbook")]
    assert project.calls() == ["TP-1"] and project.landed("out/TP-1") and own.exists()


@pytest.mark.parametrize("how", ["rm -rf", "git clean -qffdx"])
def test_a_deleted_worktree_goes_on_from_its_last_commit_at_no_retry(project, how):
    project.configure(failure={"maxRetries": 0})
    first = "work; tick_one; git add -A; git commit -qm One; tick; hold"
    project.task(
        "TP-1", f"if [ $CALL = 1 ]; then {first}; fi; echo $TASKPLANE_STEPS > rest; tick", steps=steps(*"AB")
    )
    project.start("TP-1")
    project.exec(*how.split(), str(lane(project)))
    project.run("orch-wait")
    assert trail(project) == [("lost_worktree", "restart", "playbook")]
    assert project.landed("out/TP-1") and project.landed("rest") == "2\n"
    project.assert_tidy()


@pytest.mark.parametrize(
    "wipe",
    [
        "rm code .git",
        "rm -rf ./*",
        "rm -rf ./*; exit 1",
        "rm -rf ./*; git commit -qam Gone",
    ],
)
def test_a_half_deleted_worktree_does_not_land_as_a_deletion(project, wipe):
    project.configure(failure={"maxRetries": 0})
    project.write("code", "precious\n")
    project.task("TP-1", f"work; tick; if [ $CALL = 1 ]; then {wipe}; fi")
    project.finish()
    assert trail(project) == [("lost_worktree", "restart", "playbook")]
    assert project.landed("code") == "precious\n" and project.landed("out/TP-1")


def test_a_deletion_that_is_still_under_way_is_not_saved_as_work(project):
    project.write("code", "precious\n")
    project.task("TP-1", "work; tick; if [ $CALL = 1 ]; then hold; exit 1; fi")
    project.start("TP-1")
    (lane(project) / "code").unlink()
    project.release("TP-1")
    reports = next(project.root.glob(".pi/runtime/*/lane-1/*.jsonl"))
    while "call_ended" not in reports.read_text():  # Busy, as `rm -rf` is in a large folder.
        (lane(project) / "build").touch()
    shutil.rmtree(lane(project) / "taskplane-tasks")
    project.run("orch-wait")
    assert project.landed("code") == "precious\n"


def test_a_wipe_loses_neither_an_earlier_attempts_work_nor_a_submodules_files(project):
    (library := project.scratch / "library").mkdir()
    (library / "code").write_text("precious\n")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        project.git("-C", str(library), *command)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    calls = "1) work; exit 1 ;; 2) rm -r lib/* out taskplane-tasks .pi ;; *) test -f lib/code; tick ;;"
    project.task("TP-1", f"case $CALL in {calls} esac")
    project.finish()
    assert project.landed("out/TP-1")
    assert not project.git("diff", "main", project.state()["orchBranch"], "--", "lib")


@pytest.mark.parametrize("then", ["exit 1", 'mkdir done; mv "$TASKPLANE_TASK_DIR" done'])
def test_a_workers_own_deletions_survive_its_crash_and_its_archiving(project, then):
    project.write("code", "obsolete\n")
    project.task("TP-1", f"if [ $CALL = 1 ]; then rm code; tick; {then}; fi")
    project.finish()
    assert project.landed("code") is None


def test_a_stale_folder_in_a_lanes_place_is_set_aside(project):
    project.configure(lanes={"maxLanes": 1})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "work; tick")
    project.start("TP-1")
    (stale := lane(project).with_name("lane-2")).mkdir()
    (stale / "notes").write_text("mine")
    project.configure(lanes={"maxLanes": 2})
    project.await_status("TP-2", "succeeded")
    project.release("TP-1")
    assert "unsaved-lane-2" in project.run("orch-wait")
    assert [file.read_text() for file in stale.parent.glob("unsaved-*/notes")] == ["mine"]


@pytest.mark.parametrize("then", ["work; tick", "exit 1"])
def test_a_deleted_orch_branch_is_restored_with_what_had_landed(project, then):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.task("TP-2", f"hold; {then}", after=["TP-1"])
    project.start("TP-2")
    project.git("branch", "-D", project.state()["orchBranch"])
    project.release("TP-2")
    project.run("orch-wait", code=int(then == "exit 1"))
    assert ("lost_branch", "repair", "playbook") in trail(project)
    assert project.landed("out/TP-1") and len(project.calls()) == 2


def test_a_lock_that_a_dead_git_left_on_the_orch_branch_is_removed(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    (project.root / f".git/refs/heads/{project.state()['orchBranch']}.lock").touch()
    project.release("TP-1")
    project.run("orch-wait")
    assert trail(project) == [("stale_ref_lock", "repair", "playbook")]


def test_work_that_is_taken_off_the_orch_branch_no_longer_counts_as_landed(project):
    project.task("TP-1")
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    project.await_status("TP-1", "succeeded")
    project.git("branch", "-f", project.state()["orchBranch"], "main")
    project.release("TP-2")
    assert "no longer on orch/" in project.run("orch-wait", code=3)
    project.run("orch-answer", "TP-1", "merge")
    project.run("orch-wait")
    assert project.landed("out/TP-1") and project.landed("out/TP-2") and len(project.calls()) == 2


def test_work_that_was_taken_off_does_not_come_back_with_a_task_that_builds_on_it(project):
    project.task("TP-1")
    project.task("TP-2", "hold; work; tick", after=["TP-1"])
    project.start("TP-2")
    project.git("branch", "-f", project.state()["orchBranch"], "main")
    project.release("TP-2")
    assert "builds on TP-1" in project.run("orch-wait", code=3)
    assert not project.landed("out/TP-1")
    project.run("orch-answer", "TP-1", "merge")
    project.run("orch-answer", "TP-2", "merge")
    project.run("orch-wait")
    assert project.landed("taskplane-tasks/TP-1-job/.DONE")
    assert project.landed("out/TP-1") and project.landed("out/TP-2") and len(project.calls()) == 2


def test_a_reverted_task_fails_holds_its_dependents_and_is_done_again_on_a_retry(project):
    project.configure(supervisor={"autonomy": "autonomous"})
    project.task("TP-1")
    project.task("TP-2", "hold; work; tick", after=["TP-1"])
    project.start("TP-2")
    on_orch_branch(project, "revert", "--no-commit", "-m1", "HEAD")
    project.release("TP-2")
    assert "is reverted on orch/" in project.run("orch-wait", code=3)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "held"} and not project.landed("out/TP-1")
    project.run("orch-retry", "TP-1")
    project.await_status("TP-1", "succeeded")
    project.run("orch-answer", "TP-2", "merge")
    project.run("orch-wait")
    assert project.landed("out/TP-1") and project.landed("taskplane-tasks/TP-1-job/.DONE")


def test_removing_the_task_folders_from_the_orch_branch_is_no_revert(project):
    project.task("TP-1")
    project.finish()
    on_orch_branch(project, "rm", "-rq", "taskplane-tasks")
    project.run("orch-resume")
    assert project.statuses() == {"TP-1": "succeeded"}


def test_git_clean_in_the_checkout_spares_a_running_batch(project):
    project.task("TP-1", "work; hold; tick")
    project.start("TP-1")
    project.git("clean", "-qxfd")
    assert "is not finished" in project.run("orch", "all", code=2)
    project.release("TP-1")
    project.run("orch-wait")
    assert project.calls() == ["TP-1"] and project.landed("out/TP-1")


@pytest.mark.real_exec
def test_a_reboot_costs_no_retry_and_spares_a_process_with_a_recycled_id(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "if [ $CALL = 1 ]; then work; hold; fi; test -f out/TP-1; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    project.power_cut()
    with subprocess.Popen(["sleep", "600"]) as heir:
        try:
            for record in project.root.glob(".pi/runtime/*/lane-1/*.pid"):
                dead = ProcessId.model_validate_json(record.read_text())
                record.write_text(dead.model_copy(update={"pid": heir.pid}).model_dump_json())
            (project.root / ".pi/runtime/engine.lock").write_text(str(heir.pid))
            assert "lane 1 has no runner" in project.run("orch-resume")
            assert heir.poll() is None
        finally:
            heir.kill()
    assert trail(project) == [("interrupted", "restart", "playbook")]
    assert project.calls() == ["TP-1", "TP-1", "TP-2"]


@pytest.mark.real_exec
def test_emptying_the_temporary_folder_loses_nothing(project):
    (temporary := project.scratch / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    project.task("TP-1", "work; hold; tick")
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3", after=["TP-1"])
    project.start("TP-1")
    for folder in (temporary, project.env["TMUX_TMPDIR"]):
        project.exec("find", str(folder), "-mindepth", "1", "-delete")
    assert not project.tmux("list-sessions")  # The server's socket was there.
    project.release("TP-1")
    project.run("orch-wait")
    assert len(project.calls()) == 3
    project.assert_tidy()


@pytest.mark.real_exec
def test_an_agents_death_is_seen_while_its_pane_lives_on(project):
    project.configure(failure={"maxRetries": 0}, lanes={"maxLanes": 2})
    project.task("TP-1", "echo Last words; hold")
    project.task("TP-2", "hold")
    project.start("TP-1", "TP-2")
    shells = (process for process in project.processes() if process.name() == "sh")
    next(shell for shell in shells if shell.environ().get("TASKPLANE_TASK_ID") == "TP-1").kill()
    project.await_status("TP-1", "failed")
    assert project.about("TP-1")["exitReason"] == "scripted was killed by signal 9\nLast words"
    assert project.about("TP-1")["sessionName"] in project.tmux("list-sessions")


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path.resolve() / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("a small file system cannot be mounted here")
    project = Project(tmp_path.resolve(), "disk/project")
    yield project
    project.close()
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_blames_no_task_and_the_batch_goes_on_once_there_is_room(small_disk):
    project, filler = small_disk, small_disk.root.with_name("filler")
    wait = 'touch "$CONTROL/holding-check"; until [ -e "$CONTROL/go" ]; do sleep 0.05; done'
    project.configure(
        failure={"maxRetries": 0},
        merge={"verify": [f"if [ -e out/TP-2 ]; then {wait}; fi; seq 99999 > built"]},
        supervisor={"notify": 'cat >> "$CONTROL/notices"'},
    )
    project.task("TP-1", "work; hold; seq 99999 > big; tick")
    project.task("TP-2")
    project.start("TP-1", "check")
    project.exec("dd", "if=/dev/zero", f"of={filler}", "bs=1M")
    assert shutil.disk_usage(filler).free <= 1 << 20  # The engine may have given up its ballast by now.
    project.release("TP-1")
    (project.control / "go").touch()
    eventually(lambda: "MiB are free" in str(project.json("orch-status").get("warnings")))
    eventually(lambda: (project.control / "notices").exists())

    filler.unlink()
    project.run("orch-wait")
    assert project.landed("big").endswith("99999\n") and project.landed("out/TP-2")
    assert project.calls().count("TP-2") == 1 and project.state()["verified"]


@pytest.mark.parametrize("engine_lives", [True, False])
def test_an_abort_on_a_full_disk_stops_the_agents_and_saves_their_work_later(small_disk, engine_lives):
    project, filler = small_disk, small_disk.root.with_name("filler")
    project.task("TP-1", "work; hold")
    project.start("TP-1")
    if not engine_lives:
        project.kill_engine()
    project.exec("dd", "if=/dev/zero", f"of={filler}", "bs=1M")
    assert "full disk" in project.run("orch-abort", "--hard", code=1)
    eventually(lambda: "agent.sh" not in str(project.command_lines()))

    filler.unlink()
    if not engine_lives:
        project.run("orch-abort", "--hard")
    project.run("orch-wait", code=1)
    assert project.saved("TP-1", "out/TP-1")


def test_a_worker_that_only_talks_is_stalled(project):
    project.configure(failure={"stallTimeout": 0.02})
    project.task("TP-1", "while [ $CALL = 1 ]; do echo Thinking; sleep 0.1; done; work; tick")
    project.finish()
    assert trail(project) == [("stalled", "restart", "playbook")]
    assert "no changed file and no ticked item" in project.prompt("TP-1", 2)
