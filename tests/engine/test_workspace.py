import shlex

import pytest
from support import fixtures
from support.workspace import REPOS, segments

workspace = fixtures.workspace

FOLDER = "plans/tasks/TP-1-job"


@pytest.mark.real_exec
def test_code_lands_in_its_repository_and_the_records_beside_the_task(workspace):
    note = f'{shlex.join(workspace.command)} notepad add learning "See $PWD/out."'
    workspace.task("TP-1", f"{note}; work; tick", repo="api", header="## Review Level: 2")
    workspace.script("TP-1", "verdict APPROVE", "reviewer")
    reads = 'cp "$TASKPLANE_REPOS/api/out/TP-1" copy; echo "$TASKPLANE_WORKSPACE_ROOT" > root; tick'
    workspace.task("TP-2", reads, repo="web", after=["TP-1"])
    workspace.commit()
    before = workspace.checkout()
    output = workspace.run("orch", "all", cwd=workspace.root / "web")
    assert workspace.checkout() == before
    assert workspace.merges() == {"plans": ["TP-1", "TP-2"], "api": ["TP-1"], "web": ["TP-2"]}
    assert (workspace.landed("web/copy"), workspace.landed("web/root")) == ("TP-1\n", f"{workspace.root}\n")
    assert "- [x] Done" in workspace.landed(f"{FOLDER}/STATUS.md")
    assert workspace.landed(f"{FOLDER}/.DONE") and workspace.landed(f"{FOLDER}/.reviews/R001-code-step1.md")
    assert "+TP-1" in workspace.prompt("TP-1", 1, "reviewer")
    assert "- learning, from TP-1: See api/out." in workspace.prompt("TP-2")
    assert "TP-1 landed in api" in output
    state = workspace.state()
    assert (state["mode"], [task["repoId"] for task in state["tasks"]]) == ("workspace", ["api", "web"])
    assert {each["repoId"]: each["landedTaskIds"] for each in state["repos"]}["web"] == ["TP-2"]
    workspace.assert_tidy()


def test_a_later_batch_reads_the_work_of_a_dependency_that_is_done(workspace):
    workspace.task("TP-1", repo="api")
    workspace.finish()
    workspace.run("orch-integrate")
    workspace.task("TP-2", 'cp "$TASKPLANE_REPOS/api/out/TP-1" copy; tick', repo="web", after=["TP-1"])
    workspace.run("orch", "all")
    assert workspace.landed("web/copy") == "TP-1\n"


def test_each_repository_has_its_own_commands_and_that_of_the_task_folders_none(workspace):
    workspace.program("note", 'echo "$1 $TASKPLANE_REPO" >> "$CONTROL/notes"')
    workspace.define(web={"setup": ["note own-setup"], "verify": ["note own-check"], "teardown": []})
    workspace.configure(
        merge={"verify": ["note check"]}, worktrees={"setup": ["note setup"], "teardown": ["note teardown"]}
    )
    workspace.task("TP-1", steps=segments("api", "web"))
    workspace.finish()
    notes = set((workspace.control / "notes").read_text().splitlines())
    assert notes == {"setup api", "check api", "teardown api", "own-setup web", "own-check web"}
    assert workspace.state()["verified"]


def test_a_task_in_a_repository_without_checks_is_unverified_and_strict_refuses_it(workspace):
    workspace.define(api={"verify": ["true"]})
    workspace.task("TP-1", repo="api")
    workspace.task("TP-2", steps=segments("api", "web"))
    workspace.configure(verification={"mode": "strict"})
    assert "no check is set in web" in workspace.finish(code=2)
    workspace.configure()
    assert "no check is configured in web" in workspace.finish()
    assert [task["verified"] for task in workspace.state()["tasks"]] == [True, False]
    assert not workspace.state()["verified"]


def test_a_change_must_pass_the_checks_of_a_repository_that_needs_it(workspace):
    workspace.define(web={"needs": ["api"], "verify": ['test -e "$TASKPLANE_REPOS/api/README.md"']})
    workspace.task("TP-1", "[ $CALL = 1 ] && rm README.md || echo back > README.md; work; tick", repo="api")
    workspace.finish()
    assert "in web exited with status 1" in workspace.prompt("TP-1", 2)
    assert workspace.landed("api/README.md") == "back\n"


def test_edits_in_other_repositories_are_undone_and_the_worker_is_told(workspace):
    workspace.task("TP-1", repo="api")
    strays = 'echo x > "$TASKPLANE_REPOS/api/stray"; echo x > "$TASKPLANE_REPOS/plans/README.md"'
    context = 'echo Learnt > "$TASKPLANE_TASK_DIR/../CONTEXT.md"'
    workspace.task(
        "TP-2", f"[ $CALL = 2 ] || {{ {strays}; }}; {context}; work; tick", repo="web", after=["TP-1"]
    )
    output = workspace.finish()
    assert "changes in plans, api, ask for a segment" in workspace.prompt("TP-2", 2)
    assert (workspace.landed("api/stray"), workspace.landed("plans/README.md")) == (None, "plans\n")
    assert workspace.landed("plans/tasks/CONTEXT.md") == "Learnt\n"
    (kept,) = [branch for branch in workspace.branches() if branch.startswith("saved/")]
    assert workspace.file_on(kept, "api/stray") == "x\n" and f"{kept} in api" in output


def test_what_setup_made_stays_out_of_a_commit_from_another_segment(workspace):
    workspace.define(web={"setup": ["echo secret > .env"]})
    commits = (
        'cd "$TASKPLANE_REPOS/web"; test -f .env; work; git add -A; git commit -qm Work --allow-empty; tick'
    )
    workspace.task("TP-1", commits, steps=segments("api", "web"))
    workspace.finish()
    assert workspace.landed("web/out/TP-1") and not workspace.landed("web/.env")


def test_paths_into_any_checkout_lead_into_the_lane(workspace):
    workspace.task("TP-1", steps=segments("api", "web"), header=f"See {workspace.root}/web/README.md")
    workspace.configure(runner={"standards": {"docs": ["plans/README.md"]}})
    workspace.finish()
    lane = f".worktrees/op-{workspace.state()['batchId']}/lane-1"
    assert f"See {workspace.root}/web/{lane}/README.md" in workspace.prompt("TP-1")
    assert f"first: {workspace.root}/plans/{lane}/README.md" in workspace.prompt("TP-1")


def test_the_shell_agent_runs_each_block_in_its_segments_repository(workspace):
    block = "#### Segment: {0}\n\n- [ ] In {0}\n\n```sh\necho $TASKPLANE_REPO > made\n```\n\n"
    workspace.task("TP-1", steps=f"### Step 1: Both\n\n{block.format('api')}{block.format('web')}")
    workspace.finish("--agent", "shell")
    assert [workspace.landed(f"{repo}/made") for repo in REPOS] == [None, "api\n", "web\n"]


@pytest.mark.parametrize("fault", ["missing", "plain folder", "unknown"])
def test_a_fault_in_a_repository_is_named_before_anything_starts(workspace, fault):
    workspace.task("TP-1", repo="wbe" if fault == "unknown" else "api")
    workspace.commit()
    if fault != "unknown":
        (workspace.root / "web").rename(workspace.scratch / "away")
    if fault == "plain folder":
        (workspace.root / "web").mkdir()
        workspace.git("init", "-q")  # Git would take the folder for a part of this.
    assert "web" in workspace.run("orch", "all", code=2)
    assert workspace.git("-C", "api", "branch", "--list", "orch/*") == ""


def test_a_repository_given_by_url_is_cloned_and_one_outside_finds_the_workspace(workspace):
    workspace.task("TP-1", steps=segments("lib", "web"))
    workspace.commit()
    outside = (workspace.root / "web").rename(workspace.scratch / "web")
    workspace.git("clone", "-q", "--bare", "api", workspace.scratch / "lib.git")
    workspace.define(lib={"path": (workspace.scratch / "lib.git").as_uri()}, web={"path": str(outside)})
    workspace.run("orch", "all")
    workspace.run("orch-integrate", cwd=outside)
    assert (workspace.root / "lib/out/TP-1").exists() and (outside / "out/TP-1").exists()


def test_the_root_may_be_the_repository_of_the_task_folders_around_the_others(workspace):
    (workspace.root / "plans/.git").rename(workspace.root / ".git")
    workspace.repos[0] = workspace.root
    workspace.write(".gitignore", "/api\n/web\n")
    workspace.define(plans={"path": "."})
    workspace.configure(lanes={"worktreeLocation": "sibling"})
    workspace.task("TP-1", steps=segments("api web"))
    workspace.finish()
    workspace.run("orch-integrate")
    assert (workspace.root / FOLDER / ".DONE").exists() and (workspace.root / "web/out/TP-1").exists()
    assert workspace.git("status", "--porcelain") == ""


def test_a_batch_builds_on_an_earlier_orch_branch_in_every_repository(workspace):
    workspace.task("TP-1", repo="api")
    workspace.finish()
    workspace.task("TP-2", repo="web", after=["TP-1"])
    workspace.run("orch", "all", "--base", workspace.state()["orchBranch"])
    outcomes = workspace.json("orch-integrate")["repos"]
    assert {each["outcome"] for each in outcomes} == {"integrated"}
    assert (workspace.root / "api/out/TP-1").exists() and (workspace.root / "web/out/TP-2").exists()


@pytest.mark.parametrize(("file", "code"), [("broken", 1), ("notes.md", 0)])
def test_code_that_a_scope_names_beside_the_task_folders_is_checked_there(workspace, file, code):
    workspace.configure(merge={"verify": ["test ! -e broken -a ! -e notes.md"]}, failure={"maxRetries": 0})
    script = f'touch "$TASKPLANE_REPOS/plans/{file}"; work; tick'
    workspace.task("TP-1", script, repo="api", scope=[f"plans/{file}"])
    workspace.finish(code=code)
    assert (workspace.landed(f"plans/{file}") is None) == bool(code)


def test_a_base_must_have_the_dependencies_in_every_repository(workspace):
    workspace.task("TP-1", repo="api")
    workspace.finish()
    workspace.git("-C", "api", "branch", "release")
    workspace.run("orch-integrate")
    workspace.task("TP-2", repo="api", after=["TP-1"])
    assert "release in api lacks the work of TP-1" in workspace.run(
        "orch", "all", "--base", "release", code=2
    )
