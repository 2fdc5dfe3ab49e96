import pytest
from support import fixtures
from support.project import TASKPLANE, eventually

project = fixtures.tmux_project

pytestmark = pytest.mark.real_exec


def views(project):
    return [
        line for line in project.command_lines().values() if "lanes.tiles" in line or "lanes.pane" in line
    ]


def test_two_viewers_see_lanes_come_and_go_and_leave_nothing_behind(project, terminal, attach):
    project.task("TP-1", "echo First words; hold; work; tick")
    project.task("TP-2", "echo Second words; hold; work; tick", after=["TP-1"])
    project.task("TP-3", "echo Third words; hold; work; tick", after=["TP-1"])
    project.start("TP-1")
    nested = attach()
    outside = terminal("env", "-u", "TMUX", "TERM=xterm", *TASKPLANE, "attach")
    nested.shows("─ lane 1 · TP-1: Job", "First words", " Ctrl-b Ctrl-b d detach", without=["lane 2"])
    outside.shows("First words", "  Ctrl-b d detach")

    project.release("TP-1")
    for viewer in (nested, outside):
        viewer.shows("─ lane 1 · TP-", "─ lane 2 · TP-", "Second words", "Third words")
    nested.press("C-b", "o", "C-b", "z")
    nested.shows("─ lane 2", without=["lane 1"])
    for key, lane, other in ((")", "lane 1", "lane 2"), ("(", "lane 2", "lane 1")):
        nested.press("C-b", key)
        nested.shows(f"─ {lane}", without=[other])
    nested.tmux("kill-pane")  # Its terminal is closed.

    idle = project.about("TP-2")["sessionName"]
    project.release("TP-2")
    outside.shows("· idle after TP-2", "This lane is idle")
    project.await_status("TP-2", "succeeded")
    project.tmux("kill-session", "-t", f"={idle}")
    outside.shows("Third words", without=["Second words", "TP-2"])

    outside.press("C-b", "d")
    eventually(lambda: not views(project))
    assert project.tmux("list-sessions", "-F", "#{session_name}").split() == [
        project.about("TP-3")["sessionName"]
    ]

    last = attach()
    last.shows("Third words")
    project.release("TP-3")
    project.run("orch-wait")
    last.await_end()
    assert sorted(project.calls()) == ["TP-1", "TP-2", "TP-3"]
    project.assert_tidy()
    assert "no lane is running" in project.run("attach", code=2)


def test_lanes_for_which_there_is_no_room_are_counted_until_there_is(project, attach):
    project.task("TP-1", "hold; work; tick")
    for id in ("TP-2", "TP-3", "TP-4"):
        project.task(id, "hold", after=["TP-1"])
    project.start("TP-1")
    viewer = attach()
    viewer.shows("─ lane 1")
    # Only the window shrinks, so that the status line can still be read.
    window = ["resize-window", "-t", f"={project.tmux('list-clients', '-F', '#{session_name}').strip()}:"]
    project.tmux(*window, "-x", "2", "-y", "2")
    project.release("TP-1")
    viewer.shows("no room for 2 more · lane 1", "d detach")
    project.tmux(*window, "-A")
    viewer.shows("─ lane 1", "─ lane 2", "─ lane 3", without=["no room"])


def test_a_narrow_status_line_keeps_the_way_out_whole(project, attach):
    project.task("TP-1", "hold")
    project.task("TP-2", "hold")
    project.start("TP-1", "TP-2")
    viewer = attach()
    viewer.shows("z zoom")
    for width, title in ((30, " lan…"), (27, "")):
        viewer.tmux("resize-window", "-x", str(width))
        viewer.shows("\n" + title + "Ctrl-b Ctrl-b d detach\n".rjust(width - len(title)))
