from types import SimpleNamespace

import pytest

from taskplane.agents.checkout_paths import CheckoutPathRewriter
from taskplane.agents.events import ToolCall

pytestmark = pytest.mark.quick


@pytest.fixture
def place(tmp_path, monkeypatch):
    home = tmp_path.resolve()
    monkeypatch.setenv("HOME", str(home))
    (home / "app").mkdir()
    (home / "link").symlink_to(home / "app")
    return SimpleNamespace(
        checkout=(checkout := home / "app"),
        lane=(lane := checkout / ".worktrees/lane-1"),
        redirect=(whereabouts := CheckoutPathRewriter({checkout: lane})).redirect,
        checkout_writes=whereabouts.checkout_writes,
    )


@pytest.mark.parametrize(
    "root", ["{home}/app", "~/app", "$HOME/app", "{home}/link", "{home}/app/.worktrees/lane-1"]
)
def test_each_spelling_of_the_checkout_leads_into_the_lane(place, root):
    root = root.format(home=place.checkout.parent)
    assert place.redirect(f"In {root}, edit `{root}/a.py`.") == f"In {place.lane}, edit `{place.lane}/a.py`."


@pytest.mark.parametrize("path", ["{}-old/a.py", "{}.bak", "/mnt{}/a.py", "{}/.pi/runtime/log"])
def test_other_paths_stay(place, path):
    assert place.redirect(path.format(place.checkout)) == path.format(place.checkout)


@pytest.mark.parametrize(
    ("command", "warns"),
    [
        ("echo > ~/app/a", True),
        ("cd ~/app && make", True),
        ("cat ~/app/a 2>/dev/null", False),
        ("rm a", False),
    ],
)
def test_a_command_that_may_write_in_the_checkout_is_noticed(place, command, warns):
    assert bool([*place.checkout_writes(ToolCall("Bash", command=command), place.lane)]) == warns
