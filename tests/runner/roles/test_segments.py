import shutil

import pytest
from support import fixtures
from support.project import eventually
from support.workspace import segments

workspace = fixtures.workspace

NOTE = 'echo "$TASKPLANE_REPO:$TASKPLANE_STEPS" >> "$CONTROL/visits"'
ASK = """answer '{"segment": "WEB", "segmentWork": "Show the field"}'"""
DAG = "## Segment DAG\n\nRepos:\n- api\n- web\n\nEdges:\n- web -> api\n"


def visits(workspace):
    return (workspace.control / "visits").read_text().splitlines()


@pytest.mark.parametrize(
    ("header", "order", "ids"),
    [
        ("", ["api:1", "web:1", "api:2", "web:2"], ["api", "web", "api::2", "web::2"]),
        (DAG, ["web:1 2", "api:1 2"], ["web", "api"]),
    ],
)
def test_segments_run_in_order_even_if_a_worker_ticks_ahead(workspace, header, order, ids):
    workspace.task("TP-1", f"{NOTE}; work; tick", header=header, steps=segments("api web", "api web"))
    workspace.finish()
    assert visits(workspace) == order
    assert workspace.merges() == {"plans": ["TP-1"], "api": ["TP-1"], "web": ["TP-1"]}
    assert workspace.about("TP-1")["segmentIds"] == [f"TP-1::{id}" for id in ids]


@pytest.mark.real_exec
def test_a_segment_is_not_passed_over_if_the_call_that_ticked_ahead_is_cut_short(workspace):
    script = f"{NOTE}; work; tick; [ $CALL != 1 ] || hold"
    workspace.task("TP-1", script, steps=segments("api", "web", "api"))
    workspace.start("TP-1")
    workspace.power_cut()
    workspace.run("orch-resume")
    assert visits(workspace) == ["api:1", "web:2", "api:3"]


def test_nothing_lands_until_the_last_segment_and_a_retry_goes_on_there(workspace):
    workspace.configure(failure={"maxRetries": 0})
    script = f"{NOTE}; work; [ $CALL != 2 ] || {{ hold; exit 1; }}; tick"
    workspace.task("TP-1", script, steps=segments("api", "web"))
    workspace.start("TP-1")
    eventually(lambda: workspace.about("TP-1")["activeSegmentId"] == "TP-1::web")
    assert [each["status"] for each in workspace.state()["segments"]] == ["merging", "running"]
    workspace.release("TP-1")
    assert "in api, web, plans" in workspace.run("orch-wait", code=1) + workspace.run("events")
    assert workspace.merges() == {"plans": [], "api": [], "web": []}
    assert workspace.saved("TP-1", "api/out/TP-1") and workspace.saved("TP-1", "web/out/TP-1")
    workspace.run("orch-retry", "TP-1")
    workspace.run("orch-wait")
    assert visits(workspace) == ["api:1", "web:2", "web:2"]
    assert not [branch for branch in workspace.branches() if branch.startswith("saved/")]


def test_each_part_of_a_step_is_reviewed_in_its_repository(workspace):
    workspace.task(
        "TP-1",
        "echo $TASKPLANE_REPO-$CALL > made; tick",
        header="## Review Level: 2",
        steps=segments("api web"),
    )
    script = 'if [ "$(cat made)" = web-2 ]; then verdict REVISE Again; else verdict APPROVE; fi'
    workspace.script("TP-1", script, "reviewer")
    workspace.finish()
    reviews = [(each["kind"], each["repoId"], each["verdict"]) for each in workspace.about("TP-1")["reviews"]]
    assert [each[1:] for each in reviews if each[0] == "code"] == [
        ("api", "APPROVE"),
        ("web", "REVISE"),
        ("web", "APPROVE"),
    ]
    last = workspace.prompt("TP-1", len(reviews), "reviewer")
    assert "+web-3" in last and "+api-1" not in last


def test_a_reviewers_edit_in_another_repository_is_undone(workspace):
    workspace.without_sandbox()
    workspace.task("TP-1", header="## Review Level: 1", steps=segments("api web"))
    edit = '[ $CALL != 1 ] || echo x > "$TASKPLANE_REPOS/web/README.md"'
    workspace.script("TP-1", f"{edit}; verdict APPROVE", "reviewer")
    assert "the reviewer changed files" in workspace.finish()
    assert workspace.landed("web/README.md") == "web\n"


def test_a_segment_that_a_worker_asks_for_is_added_once_the_operator_agrees(workspace):
    workspace.define(web={"verify": ["test ! -e broken"]})
    workspace.task("TP-1", f"{NOTE}; if [ $CALL = 1 ]; then {ASK}; else work; tick; fi", repo="api")
    assert "asks for a segment in web: Show the field" in workspace.finish(code=3)
    assert visits(workspace) == ["api:1"]
    workspace.run("orch-answer", "Q1", "add-segment")
    workspace.run("orch-wait")
    assert visits(workspace) == ["api:1", "web:2", "api:1"]
    assert workspace.merges() == {"plans": ["TP-1"], "api": ["TP-1"], "web": ["TP-1"]}
    assert "- [x] Show the field" in workspace.landed("plans/tasks/TP-1-job/STATUS.md")
    assert "declined" not in workspace.prompt("TP-1", 2)
    assert [result["repo"] for result in workspace.events("stack_checked")[0]["results"]] == ["web"]


def test_a_wish_for_a_segment_that_lies_ahead_is_noted_for_it(workspace):
    workspace.task("TP-1", f"work; tick; [ $CALL != 1 ] || {ASK}", steps=segments("api", "web"))
    workspace.finish()
    assert "Show the field" in workspace.landed("plans/tasks/TP-1-job/STATUS.md")


def test_a_wish_for_an_unknown_repository_goes_back_to_the_worker(workspace):
    workspace.task("TP-1", """work; tick; [ $CALL != 1 ] || answer '{"segment": "nope"}'""")
    workspace.finish()
    assert "segment must be one of plans, api, web" in workspace.prompt("TP-1", 2)


def test_a_wish_that_stays_unknown_is_a_question_for_the_operator(workspace):
    workspace.task("TP-1", """work; tick; answer '{"segment": "nope", "segmentWork": "Mend it"}'""")
    assert "needs a change in nope, which is not a repository: Mend it" in workspace.finish(code=3)


def test_a_reviewed_task_that_is_sent_back_starts_in_the_red_repository(workspace):
    workspace.define(api={"verify": ["test ! -e broken"]})
    script = f"{NOTE}; work; case $CALL in 1) touch broken; hold ;; 3) rm -f broken ;; esac; tick"
    workspace.task("TP-1", script, header="## Review Level: 2", steps=segments("api web"))
    workspace.script("TP-1", "verdict APPROVE", "reviewer")
    workspace.task("TP-2", repo="web")
    workspace.start("TP-1")
    workspace.await_status("TP-2", "succeeded")
    workspace.release("TP-1")
    workspace.run("orch-wait")
    assert visits(workspace) == ["api:1", "web:1", "api:1"]


def test_a_task_that_is_given_another_repository_does_its_steps_there(workspace):
    workspace.configure(failure={"maxRetries": 0})
    workspace.task("TP-1", "work; tick; exit 1", repo="api")
    workspace.finish(code=1)
    workspace.task(
        "TP-1", f'{NOTE}; ! grep -F "[x]" "$TASKPLANE_TASK_DIR/STATUS.md" || exit 1; work; tick', repo="web"
    )
    workspace.run("orch-retry", "TP-1")
    workspace.run("orch-wait")
    assert workspace.merges() == {"plans": ["TP-1"], "api": [], "web": ["TP-1"]}
    assert [branch for branch in workspace.branches() if branch.startswith("saved/")]


@pytest.mark.parametrize("loss", ["deleted", "rm -rf ./*", "rm -rf ./*; touch written-since"])
def test_ticked_boxes_do_not_outlive_the_work_in_a_lost_worktree(workspace, loss):
    workspace.write("api/other", "")
    script = f"{NOTE}; work; tick_one; if [ $CALL = 1 ]; then hold; else tick; fi"
    workspace.task("TP-1", script, steps=segments("api", "api"))
    workspace.start("TP-1")
    (tree,) = workspace.root.glob("api/.worktrees/*/lane-1")
    if loss == "deleted":
        shutil.rmtree(tree)
    else:
        workspace.exec("sh", "-c", loss, cwd=tree)
    workspace.release("TP-1")
    workspace.run("orch-wait")
    assert visits(workspace) == ["api:1 2", "api:1 2"]
    assert workspace.landed("api/out/TP-1") and workspace.landed("api/README.md")


def test_a_task_that_replaces_every_file_of_a_repository_lands_at_its_second_try(workspace):
    workspace.write("api/other", "")
    workspace.task("TP-1", "rm README.md other; work; tick", repo="api")
    workspace.finish()
    assert not workspace.landed("api/README.md") and len(workspace.calls()) == 2


def test_the_merger_is_called_in_each_repository_that_conflicts(workspace):
    for id in ("TP-1", "TP-2"):
        hold = "hold; " * (id == "TP-2")
        workspace.task(id, f"echo {id} > README.md; {hold}tick", steps=segments("api web"))
    workspace.script("TP-2", f"{NOTE}; echo both > README.md", "merger")
    workspace.start("TP-2")
    workspace.await_status("TP-1", "succeeded")
    workspace.release("TP-2")
    output = workspace.run("orch-wait")
    assert visits(workspace) == ["api:", "web:"]
    assert "Already landed: TP-1" in workspace.prompt("TP-2", 2, "merger")
    assert "resolved api/README.md; the merger resolved web/README.md" in output
    assert workspace.landed("api/README.md") == workspace.landed("web/README.md") == "both\n"


def test_a_conflict_that_is_mended_by_hand_as_the_message_says_lands(workspace):
    workspace.task("TP-1", "echo one > README.md; tick", repo="web")
    workspace.task("TP-2", "echo two > README.md; hold; tick", steps=segments("api", "web"))
    workspace.script("TP-2", "true", "merger")
    workspace.start("TP-2")
    workspace.await_status("TP-1", "succeeded")
    workspace.release("TP-2")
    lines = workspace.run("orch-wait", code=3).splitlines()
    start, add, merge, remove = lines[[line[:5] for line in lines].index("  cd ") :][:4]
    mend = "(cd ../resolve-TP-2; echo both > README.md; git commit -qam Both)"
    assert workspace.exec("sh", "-c", "\n".join([start, add, merge, mend, remove])).returncode == 0
    workspace.run("orch-retry", "TP-2")
    workspace.run("orch-wait")
    assert (workspace.landed("api/README.md"), workspace.landed("web/README.md")) == ("two\n", "both\n")
