"""What the operator sees of lanes on nodes, and the notepad there."""

import shlex
from pathlib import Path

from playwright.sync_api import expect
from support.browser import go, page_of, region
from support.project import TASKPLANE, eventually
from support.terminal import Pane, Terminal

NOTEPAD = f'notepad() {{ {shlex.join(TASKPLANE)} notepad "$@"; }}\n'


def lane_of(project, id):
    lanes = project.json("orch-status")["lanes"]
    return next(lane for lane in lanes if lane["currentTaskId"] == id)


def test_the_status_says_where_each_task_runs_or_why_it_waits(project, cluster):
    ids = ("TP-1", "TP-2", "TP-3")
    for id in ids:
        project.task(id, 'echo "Words from $NODE"; hold; work; tick')
    project.start()
    eventually(lambda: len(list(project.control.glob("holding-*"))) == 2)
    (waiting,) = (id for id in ids if not project.nodes_of(id))
    why = eventually(lambda: project.about(waiting)["awaitsNode"])

    assert project.state()["cluster"] == cluster.address
    words, sessions = project.run("orch-status"), project.run("orch-sessions")
    assert f"waits for {why}" in words and waiting not in sessions
    assert f"{waiting} waits for {why}" in project.run("attach", waiting, code=2)
    for id in {*ids} - {waiting}:
        lane, node = lane_of(project, id), cluster.nodes[project.nodes_of(id)[0]]
        assert lane["node"] == project.about(id)["node"] == node.name
        assert f"lane {lane['laneNumber']} on {node.name}" in words
        assert f"{id}  on {node.name}  {lane['sshCommand']}\n" in sessions
        assert lane["tmuxSessionName"] in node.tmux("list-sessions", "-F", "#{session_name}").split()
        worktree = Path(lane["worktreePath"])
        assert worktree.is_relative_to(node.node_dir) and (worktree / ".git").exists()
        eventually(lambda id=id, node=node: f"Words from {node.name}" in project.run("logs", id))

    project.release(*ids)
    project.run("orch-wait")
    assert project.run("orch-sessions") == "No lane is running.\n"


def test_attach_follows_one_lane_or_tiles_all_until_the_batch_rests(project):
    project.task("TP-1", "echo First words; hold; echo Later words; hold last; work; tick")
    project.task("TP-2", "echo Second words; hold; work; tick")
    project.start("TP-1", "TP-2")
    lane = lane_of(project, "TP-1")
    assert project.exec(*TASKPLANE, "attach", "TP-1").stdout == f"{lane['sshCommand']}\n"

    one, tiles = Pane(project, "attach", "TP-1"), Terminal(project, *TASKPLANE, "attach")
    one.shows("First words", f"on {lane['node']} · TP-1", without=["Second words"])
    tiles.shows("─ lane 1", "─ lane 2", "First words", "Second words")
    project.release("TP-1")
    for viewer in (one, tiles):
        viewer.shows("Later words")
    assert lane["sshCommand"] in one.screen("-J")

    project.release("last", "TP-2")
    project.run("orch-wait")
    one.shows("The batch is idle: completed.", "exit 0")
    tiles.await_end()
    assert not list(project.root.glob(".pi/runtime/*/lane-*/pane.feed"))


def test_the_dashboard_reads_a_running_task_from_its_checkpoint(project):
    project.task("TP-1", "work; tick; git add -A; git commit -qm Half; echo More > out/unsaved; hold")
    project.start("TP-1")
    (node,) = project.nodes_of("TP-1")
    with page_of(project) as page:
        expect(lanes := region(page, "Lanes")).to_contain_text(f"on {node} · worker (scripted)")
        lanes.get_by_role("link", name="TP-1").click()
        expect(page.get_by_role("img", name="done")).to_have_count(1)
        expect(files := go(page, "Diff").locator("summary .id")).to_have_text(["out/TP-1"])
        expect(page.locator("main")).to_contain_text(f"only on the node {node}")

        project.release("TP-1")
        expect(files).to_have_text(["out/TP-1", "out/unsaved"])
        expect(page.locator("main")).not_to_contain_text("checkpoint")
    project.run("orch-wait")


def test_a_note_comes_home_and_a_node_reads_an_excerpt(project, cluster):
    project.configure(runner={"notepad": {"maxPromptChars": 80}})
    first = 'notepad add decision "Use $PWD/out/a."; notepad add issue "$(printf %090d 0)"'
    project.task("TP-1", f"{NOTEPAD}{first}; hold; work; tick")
    project.task("TP-2", f"{NOTEPAD}notepad add learning Mine.; hold; work; tick", after=["TP-1"])
    project.start("TP-1")
    eventually(lambda: len(project.json("notepad", "list")["entries"]) == 2)
    (entry,) = project.json("notepad")["decisions"]
    assert (entry["taskId"], entry["by"], entry["text"]) == ("TP-1", "worker", "Use out/a.")

    project.release("TP-1")
    project.await_holding("TP-2")
    there = ("-C", lane_of(project, "TP-2")["worktreePath"])
    told, added = "- decision, from TP-1: Use out/a.", "- learning, from TP-2: Mine."
    assert told in project.prompt("TP-2")
    words = project.run("notepad", *there)
    assert words.startswith("This is an excerpt") and f"\n{told}\n{added}\nIt leaves out 1," in words
    for option, lines in ((("--kind", "decision"), [told]), (("--task", "tp-2"), [added])):
        assert project.json("notepad", "list", *option, *there) == {"excerpt": {"lines": lines, "leftOut": 1}}
    assert "no other batch can be named" in project.run("notepad", "--batch", "all", *there, code=2)

    project.release("TP-2")
    project.run("orch-wait")
    assert len(project.json("notepad", "list")["entries"]) == 3
