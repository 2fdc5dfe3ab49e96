"""What the tmux host takes for granted about tmux."""

import shutil
import tempfile

import pytest
from support.project import eventually

from taskplane.hosts.tmux.sessions import Tmux

pytestmark = pytest.mark.quick

WAIT = ["sleep", "600"]


@pytest.fixture
def tmux(monkeypatch, home):
    """A private server, with the name and the config of a user's own."""
    (home / ".tmux.conf").write_text(
        "set -g base-index 1; set -g pane-base-index 1; set -g remain-on-exit on; set -g prefix C-a\n"
        "set -g default-command false\n"
    )
    sockets = tempfile.mkdtemp(prefix="tp-", dir="/tmp")  # A socket's path must be short.
    monkeypatch.setenv("TMUX_TMPDIR", sockets)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    yield (tmux := Tmux("default"))
    tmux.run(["kill-server"])
    shutil.rmtree(sockets)


def test_a_name_never_means_a_longer_one(tmux):
    tmux.start_session("lane-10", WAIT, "lane 10")

    tmux.end_session("lane-1")

    assert tmux.has_session("lane-10") and not tmux.has_session("lane-1")


def test_words_reach_the_program_as_they_are_and_the_session_ends_with_it(tmux, home):
    words = ["a b", "$HOME", "#{pane_id}", "ends;", ";", "kill-server", "grüße"]
    script = 'printf "%s\\n" "$@" >~/draft; mv ~/draft ~/words; until [ -e ~/end ]; do sleep 0.02; done'

    tmux.start_session("lane-1", ["sh", "-c", script, "sh", *words], "lane 1")

    eventually((home / "words").exists)
    assert (home / "words").read_text().splitlines() == words
    (home / "end").touch()
    eventually(lambda: not tmux.has_session("lane-1"))


def test_a_session_is_furnished_and_its_keys_go_with_the_last_one(tmux):
    tmux.run(["new-session", "-d", "-s", "users-own", "--", *WAIT])
    for name in ("lane-1", "lane-2"):
        tmux.start_session(name, WAIT, name)

    shown = "#{pane_input_off} #{pane_title} #{prefix} #{@prefix} #{E:status-format[0]}"
    (line,) = tmux.run(["display-message", "-p", "-t", "=lane-1:", shown])[1]
    assert line.startswith("1 lane-1 None Ctrl-a ") and "Ctrl-a d detach" in line
    tmux.end_session("lane-1")
    assert "taskplane-prefix" in str(tmux.run(["list-keys"]))
    tmux.end_session("lane-2")
    assert "taskplane" not in str(tmux.run(["list-keys"]))
