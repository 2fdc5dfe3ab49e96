"""Watching lanes that are on nodes, from what the engine copies."""

import pytest
from support import fixtures
from support.project import eventually
from support.staged import LOST_HEAD, NO_ROOM, StagedBatch, ssh_command
from support.terminal import Pane

project = fixtures.tmux_project

pytestmark = pytest.mark.real_exec


@pytest.fixture
def run(project):
    run = StagedBatch(project)
    with run.engine:
        run.say(1, "First words")
        yield run


def commands_in(pane):
    """As they would be copied, from the screen and all that has scrolled off it."""
    return [line.rstrip() for line in pane.screen("-J", "-S", "-").splitlines() if "ssh " in line]


def test_without_a_terminal_there_is_the_ssh_command(project, run):
    assert project.run("orch-sessions").startswith(f"lane 1  TP-1  on alpha  {ssh_command('alpha')}\nWatch")
    assert [each["node"] for each in project.json("orch-sessions")["sessions"]] == ["alpha"]
    for target in ("1", "tp-1"):
        assert project.run("attach", target).startswith(f"{ssh_command('alpha')}\nLane 1 is on alpha.")
    for target in ("2", "TP-2"):
        assert f"TP-2 waits for {NO_ROOM}" in project.run("attach", target, code=2)
    assert "run `taskplane attach` in one" in project.run("attach", code=2)


def test_the_ssh_command_stays_whole_below_a_lane_that_moves(project, run):
    pane = Pane(project, "attach", "TP-1")
    pane.shows("First words", "lane 1 on alpha · TP-1 · Ctrl-C")
    pane.keys("typed", "Enter")
    for number in range(50):
        run.say(1, f"Line {number}")
    pane.shows("Line 49", "=on-alpha'", without=["typed"])
    for width in (50, len(ssh_command("alpha")), 80):
        pane.tmux("resize-window", "-x", str(width))
        run.say(1, f"At {width}")
        pane.shows(f"At {width}")
        eventually(lambda: commands_in(pane) == [ssh_command("alpha")])
    assert "Line 48\nLine 49\nAt 50\n" in pane.screen("-S", "-")

    run.end("TP-1")
    run.place("TP-3", "beta")
    run.feed_of(1).unlink()
    run.say(1, "Moved")
    pane.shows("Moved", "lane 1 on beta · TP-3")
    pane.keys("C-c")
    pane.shows("Lane 1 is on beta:", "exit 0", " echo", without=["Ctrl-C"])
    assert commands_in(pane) == [ssh_command("beta")]


def test_following_outlasts_the_head_and_ends_with_the_engine(project, run):
    pane = Pane(project, "attach", "1")
    pane.shows("First words")
    run.feed(LOST_HEAD)
    pane.shows("waits for the cluster")
    run.engine.close()
    pane.shows("No engine runs", "exit 0")
    assert commands_in(pane) == [ssh_command("alpha")]
    assert "no engine runs to follow them" in project.run("attach", code=2)


def test_lanes_on_nodes_are_tiled_while_someone_watches(project, run, attach):
    viewer = attach()
    viewer.shows("─ lane 1 · TP-1", "First words", without=["lane 2"])
    run.place("TP-2", "beta")
    run.say(2, "Second words")
    viewer.shows("First words", "─ lane 2 · TP-2", "Second words")
    run.feed_of(1).unlink()
    viewer.shows("Second words", without=["lane 1"])
    run.engine.close()
    viewer.await_end()
    eventually(lambda: not project.processes())
