import shutil

import pytest
from support import fixtures
from support.project import TASKPLANE, eventually

project = fixtures.tmux_project

pytestmark = pytest.mark.real_exec

RIGHT_CLICK, WHEEL_UP = "\x1b[<2;5;5M", "\x1b[<64;5;5M"


def batter(viewer, prefix="C-b"):
    viewer.press("C-c", "C-\\", "C-z", "C-s", "C-d")
    viewer.press(prefix, "x", "y", prefix, "&", "y", prefix, ":", "kill-pane", "Enter", RIGHT_CLICK, "X")
    viewer.tmux("set-buffer", "a pasted line\x03\n" * 500)
    viewer.tmux("paste-buffer")


@pytest.mark.parametrize("target", [["1"], []], ids=["lane", "tiles"])
def test_no_key_harms_a_worker_and_scrolling_and_detaching_work(project, attach, target):
    project.task("TP-1", "seq -f 'line %g.' 40; hold; echo Got it; hold again; work; tick")
    project.start("TP-1")
    viewer = attach(*target)
    viewer.shows("line 40.", without=["line 1."])
    panes = project.tmux("list-panes", "-aF", "#{pane_pid}")

    batter(viewer)
    project.release("TP-1")
    viewer.shows("Got it", without=["pasted"])
    for keys in (["C-b", "[", "PPage"], ["PPage"], [WHEEL_UP] * 6):
        viewer.press(*keys)
        viewer.shows("line 1.", "q ends scrolling")
        viewer.press("q")
        viewer.shows("Got it", "d detach")
    assert project.tmux("list-panes", "-aF", "#{pane_pid}") == panes

    viewer.press("C-b", "d")
    viewer.await_end()
    project.release("again")
    project.run("orch-wait")
    assert project.calls() == ["TP-1"]
    project.assert_tidy()


def test_no_key_harms_a_runner_that_is_starting(project, terminal):
    # This tmux holds the runner back before Python has begun.
    wait = 'touch "$CONTROL/holding-start"; until [ -e "$CONTROL/release-start" ]; do sleep 0.05; done'
    project.program("slow", f'echo Starting; {wait}; exec "$@"')
    project.program(
        "tmux",
        f'for word; do shift; set -- "$@" "$word"; [ "$word" != -- ] || [ "$1$2" = -Louter ] || slow=1\n'
        f'case "$slow$word" in 1--) set -- "$@" slow;; esac; done; exec {shutil.which("tmux")} "$@"',
    )
    project.task("TP-1")
    project.start("start")
    (project.scratch / "bin/tmux").unlink()
    pid = project.tmux("list-panes", "-aF", "#{pane_pid}")
    viewer = terminal("tmux", "-L", "taskplane", "attach")
    viewer.shows("Starting", "d detach")

    batter(viewer)
    eventually(lambda: viewer.press("C-b", "d") or not project.tmux("list-clients"))
    assert project.tmux("list-panes", "-aF", "#{pane_pid}") == pid
    project.release("start")
    project.run("orch-wait")


def test_on_the_users_own_server_their_prefix_works_and_their_settings_stay(project, terminal):
    (project.scratch / "home/.tmux.conf").write_text(
        "set -g prefix C-a\nset -g mouse on\nset -g status off\nset -g base-index 1\n"
        "set -g remain-on-exit on\nbind -n F5 kill-pane\n"
    )

    def own(*arguments):
        return project.tmux(*arguments, socket="default")

    def settings():
        return [own("list-keys"), *(own("show-options", scope) for scope in ("-s", "-g", "-gw"))]

    def place():
        return own("list-clients", "-F", "#{session_name}").strip()

    own("new-session", "-d", "-s", "mine", "sh")
    viewer = terminal("tmux", "-L", "default", "attach")
    eventually(place)
    before = settings()
    project.configure(lanes={"tmuxSocket": "default"})
    project.task("TP-1", "echo Thinking; hold; work; tick")
    project.start("TP-1")
    keys, *options = settings()
    assert options == before[1:]
    assert [line.split() for line in keys.splitlines() if "taskplane" not in line] == [
        line.split() for line in before[0].splitlines()
    ]

    for target in (["TP-1"], []):
        own("new-window", "-t", "=mine:", "--", *TASKPLANE, "attach", *target)
        viewer.shows("Thinking", "Ctrl-a d detach · L back")
        viewer.press("F5")
        batter(viewer, "C-a")
        eventually(lambda: viewer.press("C-a", "L") or place() == "mine")
        eventually(lambda: len(own("list-sessions").splitlines()) == 2)

    own("new-window", "-t", "=mine:", "--", *TASKPLANE, "attach")
    viewer.shows("Thinking")
    project.release("TP-1")
    project.run("orch-wait")
    assert project.calls() == ["TP-1"]
    eventually(lambda: own("list-sessions", "-F", "#{session_name}") == "mine\n" and settings() == before)
    assert place() == "mine"
