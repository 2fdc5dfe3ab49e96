"""Titles, folders and scopes stay text on their way through git, tmux and the shell."""

import unicodedata

import pytest
from support.project import eventually

pytestmark = pytest.mark.real_exec

AREA = "-tâches #(touch pwned) $(touch pwned)"
TITLES = {
    "TP-1": "--force $(touch $CONTROL/pwned) `touch $CONTROL/pwned` #(touch $CONTROL/pwned) #{host};",
    "TP-2": "../../請求書 @{1} 'a\" %s ~^:?*[",
}
FOLDERS = {"TP-1": "TP-1 [a]* '\"; touch pwned", "TP-2": unicodedata.normalize("NFD", "TP-2-résumé..lock")}


def test_a_batch_with_odd_names_lands_and_runs_none_of_them(project):
    project.configure(runner={"taskAreas": {"../odd; area": {"path": AREA, "prefix": "TP"}}})
    project.commit()
    for id, title in TITLES.items():
        scope = "## File Scope\n\n- `../../pwned/**`\n- `/tmp/*.py`\n- `--output=out/x`\n"
        text = f"\ufeff# Task: {id} - {title}\n\n{scope}\n### Step 1: {title}\n\n- [ ] {title}\n"
        project.write(f"{AREA}/{FOLDERS[id]}/PROMPT.md", text.replace("\n", "\r\n"))
    project.write(
        f"{AREA}/TP-1 a '\"; touch pwned/private", "As a pattern, the first folder's name fits this."
    )
    project.script("TP-1", "hold; work; tick")
    project.script("TP-2", "work; tick")

    project.run("orch", "all", "--detach")
    project.await_holding("TP-1")
    eventually(lambda: "#(touch" in project.tmux("list-panes", "-aF", "#{pane_title}"))
    project.release("TP-1")
    project.run("orch-wait")

    branch = project.state()["orchBranch"]
    subjects = project.git("log", "--first-parent", "--format=%s", branch).splitlines()
    assert {f"Merge {id}: {title}" for id, title in TITLES.items()} <= {*subjects}
    assert all(project.landed(f"{AREA}/{folder}/.DONE") for folder in FOLDERS.values())
    assert "private" not in project.git("ls-tree", "-r", branch)
    assert sorted(project.branches()) == ["main", branch]
    assert not [*project.scratch.rglob("pwned")]
    project.assert_tidy()
