import json

import pytest
from support.project import eventually


@pytest.mark.real_exec
def test_a_diamond_lands_in_order_and_leaves_nothing_behind(project):
    project.task("TP-1")
    project.task("TP-2", "test -f out/TP-1; work; hold; tick", after=["TP-1"])
    project.task("TP-3", "test -f out/TP-1; work; hold; tick", after=["TP-1"])
    project.task("TP-4", "test -f out/TP-2; test -f out/TP-3; work; tick", after=["TP-2", "TP-3"])
    project.start("TP-2", "TP-3")

    sessions = project.tmux("list-sessions", "-F", "#{session_name}").split()
    assert sorted(sessions) == [lane["tmuxSessionName"] for lane in project.json("orch-status")["lanes"]]
    assert len(sessions) == 2
    assert "not finished" in project.run("orch", "all", code=2)
    project.release("TP-2", "TP-3")
    assert "4 of 4 landed" in project.run("orch-wait")

    state = project.state()
    assert (state["phase"], state["enginePid"], state["succeededTasks"]) == ("completed", None, 4)
    assert state["wavePlan"] == [["TP-1"], ["TP-2", "TP-3"], ["TP-4"]]
    subjects = project.git("log", "--first-parent", "--merges", "--format=%s", state["orchBranch"])
    assert sorted(subjects.splitlines()) == [f"Merge TP-{n}: Job" for n in (1, 2, 3, 4)]
    assert "Task: TP-4" in project.landed("taskplane-tasks/TP-4-job/.DONE")
    assert project.branches() == ["main", state["orchBranch"]]
    assert len(project.calls()) == 4
    project.assert_tidy()


def test_a_dirty_checkout_stays_byte_identical_and_its_loose_tasks_run(project):
    for name in ("staged", "edited"):
        project.write(name, "committed")
    project.write(".gitignore", "taskplane-tasks/TP-3-*/\n.DONE\n")
    project.task("TP-1")
    project.commit()
    project.task("TP-1", "grep -q Edited $PROMPT; work; tick", header="Edited since.")
    project.task("TP-2", "test ! -e untracked; grep -q committed staged edited; work; tick")
    project.task("TP-3", 'echo note > "$TASKPLANE_TASK_DIR/notes.md"; work; tick')
    project.write("staged", "staged")
    project.git("add", "staged")
    project.write("edited", "edited")
    project.write("untracked", "untracked")
    status = project.git("status", "--porcelain")
    before = project.checkout()

    project.run("orch", "all")

    assert project.checkout() == before
    assert project.git("status", "--porcelain") == status
    assert project.landed("taskplane-tasks/TP-3-job/notes.md") == "note\n"
    assert all(project.landed(f"taskplane-tasks/TP-{n}-job/.DONE") for n in (1, 2, 3))


@pytest.mark.real_exec
def test_the_worker_gets_the_documented_variables_and_the_shells_environment(project):
    project.env |= {"FROM_THE_SHELL": "yes", "GIT_DIR": "/nowhere", "TMUX": "/nowhere,1,1"}
    report = (
        'env > "$CONTROL/$TASKPLANE_TASK_ID.env"; test -f "$TASKPLANE_TASK_DIR/STATUS.md"; hold; work; tick'
    )
    steps = "### Step 0: Look\n- [ ] a\n### Step 1: Do\n- [ ] b\n"
    for id in ("TP-1", "TP-2"):
        project.task(id, report, steps=steps)
    git_dir = project.env.pop("GIT_DIR")
    project.commit()
    project.env["GIT_DIR"] = git_dir
    project.run("orch", "all", "--detach")
    project.await_holding("TP-1", "TP-2")

    first, second = (
        dict(line.split("=", 1) for line in (project.control / f"{id}.env").read_text().splitlines())
        for id in ("TP-1", "TP-2")
    )
    assert (first["TASKPLANE_ROLE"], first["TASKPLANE_STEPS"], first["FROM_THE_SHELL"]) == (
        "worker",
        "0 1",
        "yes",
    )
    assert first["TASKPLANE_TASK_DIR"] == f"{first['PWD']}/taskplane-tasks/TP-1-job"
    assert first["PWD"].endswith(f"/lane-{first['TASKPLANE_LANE']}")
    assert first["TASKPLANE_RESULT"] != second["TASKPLANE_RESULT"]
    assert first["TASKPLANE_SLOT"] != second["TASKPLANE_SLOT"]
    assert abs(int(first["TASKPLANE_PORT"]) - int(second["TASKPLANE_PORT"])) >= 10
    assert not {"GIT_DIR", "TMUX"} & first.keys()


def test_a_lane_is_reused_clean_but_keeps_ignored_files(project):
    project.write(".gitignore", "installed\n")
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "touch installed stray; exit 1")
    project.task("TP-2", "test -f installed; test ! -e stray; work; tick")
    project.finish("--lanes", "1", code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "succeeded"}


def test_progress_is_seen_through_the_file_watch_alone(project):
    project.configure(monitoring={"pollInterval": 3600})
    steps = "### Step 1: One\n- [ ] a\n### Step 2: Two\n- [ ] b\n"
    project.task("TP-1", "hold; tick_one; hold end; work; tick", steps=steps)
    project.start("TP-1")
    eventually(lambda: project.about("TP-1")["boxesTicked"] == 0)

    project.release("TP-1")
    eventually(lambda: (project.about("TP-1")["boxesTicked"], project.about("TP-1")["currentStep"]) == (1, 2))
    project.release("end")
    project.run("orch-wait")
    assert project.about("TP-1")["doneFileFound"]


def test_a_project_in_a_subfolder_of_its_repository(project):
    (project.root / ".pi/taskplane-config.json").unlink()
    project.root = project.repos[0] / "services/api"
    project.configure(merge={"verify": ["test -d .pi"]})
    project.task("TP-1")
    project.commit()

    project.run("orch", "all", cwd=project.root / "taskplane-tasks")
    project.run("orch-integrate", "-C", "services/api", cwd=project.repos[0])

    assert (project.root / "out/TP-1").exists()
    assert project.git("status", "--porcelain") == ""


def test_names_and_places_follow_the_config(project):
    lanes = {"maxLanes": 1, "tmuxSocket": "other", "sessionPrefix": "crew", "worktreeLocation": "sibling"}
    project.configure(lanes=lanes)
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2")
    project.start("TP-1")

    (lane,) = project.json("orch-status")["lanes"]
    assert project.statuses()["TP-2"] == "pending"
    assert project.tmux("list-sessions", socket="other").startswith("crew-")
    assert lane["worktreePath"].startswith(f"{project.scratch}/.worktrees/op-")
    assert lane["branch"] == f"task/op-lane-1-{project.state()['batchId']}"
    project.release("TP-1")
    project.run("orch-wait")
    assert not (project.scratch / ".worktrees").exists()


@pytest.mark.real_exec
def test_lanes_on_the_users_own_server_take_nothing_from_it_and_leave_its_sessions_alone(project):
    settings = ("base-index 1", "pane-base-index 1", "remain-on-exit on")
    (project.scratch / "home/.tmux.conf").write_text("".join(f"set -g {each}\n" for each in settings))
    project.env |= {"CHANGED": "old", "DROPPED": "old"}
    project.tmux("new-session", "-d", "-s", "mine", socket="default")
    project.env["CHANGED"] = "new"
    del project.env["DROPPED"]
    project.configure(lanes={"tmuxSocket": "default"})
    project.task("TP-1", 'hold; echo "$CHANGED $DROPPED." > seen; tick')
    project.start("TP-1")
    lookalike = project.about("TP-1")["sessionName"] + "0"
    project.tmux("new-session", "-d", "-s", lookalike, socket="default")
    project.release("TP-1")
    project.run("orch-wait")

    assert project.landed("seen") == "new .\n"
    left = project.tmux("list-sessions", "-F", "#{session_name}", socket="default")
    assert left.split() == ["mine", lookalike]


def test_every_fault_of_the_graph_is_reported_before_anything_is_created(project):
    project.task("TP-1", after=["TP-2"])
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3", after=["TP-9"])
    output = project.finish(code=2)
    assert "TP-9" in output and "cycle" in output and "TP-3-job/PROMPT.md:" in output
    assert project.branches() == ["main"]
    assert [path.name for path in (project.root / ".pi").iterdir()] == ["taskplane-config.json"]


@pytest.mark.parametrize(
    ("mistake", "options", "message"),
    [
        ("git branch orch", [], "git branch -m orch"),
        ("git config user.useConfigOnly true; rm ~/.gitconfig", [], "git config user.name"),
        ("git update-ref -d HEAD", [], "no commit yet"),
        ("rm -rf .git", [], "git init"),
        ("true", ["--agent", "nobody"], "no agent named nobody"),
        ("true", ["--base", "nowhere"], "nowhere names no commit"),
    ],
)
def test_a_usual_mistake_gets_its_cause_and_the_next_command(project, mistake, options, message):
    project.task("TP-1")
    project.commit()
    project.exec("sh", "-c", mistake)
    output = project.run("orch", "all", *options, code=2)
    assert message in output and "next:" in output


def test_missing_checks_are_warned_of(project):
    project.task("TP-1")
    output = project.finish()
    assert "no check is configured" in output and "landed, unverified" in output
    assert project.state()["verified"] is False


def test_json_is_all_that_is_printed(project):
    project.task("TP-1")
    project.commit()
    assert project.json("orch-status")["phase"] == "idle"
    assert project.json("orch", "all")["phase"] == "completed"
    assert project.json("orch-wait") == project.state()
    assert "no task TP-7" in project.json("logs", "TP-7")["error"]
    events = [json.loads(line) for line in project.run("events", "--json").splitlines()]
    assert (events[0]["type"], events[-1]["type"]) == ("batch_started", "batch_rested")
    assert all(event["time"] >= events[0]["time"] > 0 for event in events)


def test_a_waiting_branch_can_be_the_base(project):
    project.task("TP-1")
    project.finish()
    first = project.state()["orchBranch"]
    project.task("TP-2", "test -f out/TP-1; work; tick", after=["TP-1"])

    project.run("orch", "all", "--base", first)

    assert project.calls() == ["TP-1", "TP-2"]
    project.run("orch-integrate")
    assert (project.root / "out/TP-1").exists() and (project.root / "out/TP-2").exists()


def test_a_base_that_lacks_a_finished_dependency_is_refused(project):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.commit()
    project.write("taskplane-tasks/TP-1-job/.DONE", "")
    project.commit()
    assert "lacks the work of TP-1" in project.run("orch", "all", "--base", "HEAD^", code=2)


def test_editing_the_plan_in_mid_run_changes_nothing_that_runs(project):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    project.task("TP-2", header="Edited meanwhile.", after=["TP-9"])
    project.release("TP-1")
    project.run("orch-wait")
    assert "Edited meanwhile" not in project.prompt("TP-2")


def test_another_programs_state_file_is_kept(project):
    project.task("TP-1")
    project.commit()
    project.write(".pi/batch-state.json", "theirs")
    project.run("orch", "all")
    assert [path.read_text() for path in project.root.glob(".pi/batch-state.json.*")] == ["theirs"]


def test_the_demo_ends_with_its_projects_tests_passing(project):
    output = project.run("demo")
    assert "No model is involved" in output and "7 of 7 landed" in output and "Ran 9 tests" in output
