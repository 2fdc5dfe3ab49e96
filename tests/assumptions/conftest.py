import os

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The programs are those on PATH, with none of this user's settings."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "GH_", "XDG_", "TMUX"))]:
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home
