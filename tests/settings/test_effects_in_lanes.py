"""Settings and variables whose effect shows only in a lane."""

import subprocess

import pytest
from support import fixtures
from support.workspace import segments

project = fixtures.plain_project
workspace = fixtures.plain_workspace
crossrepo = fixtures.plain_crossrepo


def test_each_area_has_its_own_standards_and_background_and_the_branch_its_operator(project):
    areas = {"general": {"path": project.area}, "web": {"path": "web", "context": "docs/web.md"}}
    runner = {
        "taskAreas": areas,
        "standards": {"docs": ["STYLE.md"], "rules": ["No globals"]},
        "standardsOverrides": {"web": {"docs": ["CSS.md"], "rules": ["No floats"]}},
    }
    del project.env["TASKPLANE_OPERATOR_ID"]
    project.configure(runner=runner, lanes={"operatorId": "Night Shift"})
    project.write("docs/web.md", "Background\n")
    project.task("TP-1")
    project.area = "web"
    project.task("TP-2")

    project.finish()

    usual, own = {"STYLE.md", "No globals"}, {"CSS.md", "No floats", "docs/web.md"}
    told = [{words for words in usual | own if words in project.prompt(id)} for id in ("TP-1", "TP-2")]
    assert told == [usual, own]
    assert project.state()["orchBranch"] == f"orch/night-shift-{project.state()['batchId']}"
    assert project.landed("out/TP-2")


def test_the_worker_is_told_to_wrap_up_at_the_fill_that_is_set(project):
    context = {"workerContextWindow": 1000, "warnPercent": 20}
    project.configure(runner={"worker": {"agent": "stream"}, "context": context})
    project.task("TP-1", 'if [ $CALL = 1 ]; then request 200; listen; echo "$HEARD" > heard; fi; tick')

    project.finish()

    assert "nearly full" in project.landed("heard")


@pytest.mark.parametrize(("reviews", "fixes", "rounds"), [(3, 9, 3), (9, 0, 1)])
def test_the_quality_gate_holds_a_task_at_the_first_of_its_two_limits(project, reviews, fixes, rounds):
    gate = {"enabled": True, "maxReviewCycles": reviews, "maxFixCycles": fixes}
    project.configure(runner={"qualityGate": gate})
    project.task("TP-1", "echo $CALL > code; tick")
    project.script("TP-1", "verdict REVISE 'Not yet'", "reviewer")

    project.finish(code=3)

    assert len(project.calls()) == len(project.calls("reviewer")) == rounds


def test_a_repositorys_own_worktree_keys_replace_those_for_all(workspace):
    def supplies(name):
        hooks = {key: [f"note {key} {name}"] for key in ("beforeTask", "beforeVerify", "teardown")}
        return {**hooks, "copyFiles": [f"copy.{name}"], "linkFiles": [f"link.{name}"]}

    found = "$(find copy.* -type f) $(find link.* -type l)"
    workspace.program("note", f'echo "$TASKPLANE_REPO $1 $2 {found}" >> "$CONTROL/notes"')
    workspace.configure(merge={"verify": ["true"]}, worktrees=supplies("usual"))
    workspace.define(web=supplies("own"))
    workspace.task("TP-1", steps=segments("api", "web"))
    workspace.commit()
    for repo in ("api", "web"):
        for file in ("copy.usual", "copy.own", "link.usual", "link.own"):
            workspace.write(f"{repo}/{file}", "")

    workspace.run("orch", "all")

    assert set((workspace.control / "notes").read_text().splitlines()) == {
        f"{repo} {key} {name} copy.{name} link.{name}"
        for repo, name in (("api", "usual"), ("web", "own"))
        for key in ("beforeTask", "beforeVerify", "teardown")
    }


@pytest.mark.real_exec
def test_a_worker_knows_both_trees_and_what_bears_its_mark_ends_with_its_lane(project):
    tell = 'printf "%s\\n" "$TASKPLANE_WORKTREE" "$TASKPLANE_CHECKOUT" "$TASKPLANE_OWNER" > "$CONTROL/seen"'
    project.task("TP-1", f"{tell}; hold; work; tick")
    project.start("TP-1")

    worktree, checkout, owner = (project.control / "seen").read_text().splitlines()
    assert (worktree, checkout) == (
        project.json("orch-status")["lanes"][0]["worktreePath"],
        str(project.root),
    )

    marked = subprocess.Popen(["sleep", "600"], env=project.env | {"TASKPLANE_OWNER": owner})
    project.release("TP-1")
    project.run("orch-wait")
    assert marked.poll() is not None


def test_an_extension_is_told_the_projects_folder(crossrepo):
    crossrepo.run("config", "extensions.look.command", 'echo "Seen: $(cat "$TASKPLANE_PROJECT_DIR/idea.md")"')
    crossrepo.run("config", "extensions.look.at", "pre-spec")
    crossrepo.has_children(clarity=0.1)

    crossrepo.plan(*crossrepo.answers(), code=1)

    assert "Seen: Add a greeting" in crossrepo.heard("analyst", "intake")
