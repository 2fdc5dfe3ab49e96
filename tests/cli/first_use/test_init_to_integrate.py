"""From `init` to `orch-integrate` in a repository that exists, by the commands that Taskplane suggests."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.project import AGENT
from support.terminal import Pane

pytestmark = pytest.mark.quick

PYTHON_PROJECT = {
    "pyproject.toml": '[project]\nname = "notes"\nversion = "1"\n\n[tool.pytest.ini_options]\n',
    ".gitignore": ".venv/\n__pycache__/\n",
    "src/notes/__init__.py": "def count(text):\n    return len(text.split())\n",
    "tests/test_notes.py": "from notes import count\n\n\ndef test_count():\n    assert count('a b') == 2\n",
}
# In the way of setuptools, for a layout that a folder on the path cannot express.
FINDER = """
import importlib.util, sys
MAPPING = {{"notes": "{}"}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""
NODE_PROJECT = {
    "package.json": json.dumps(
        {"name": "shop", "scripts": {"test": "node test.js"}, "dependencies": {"pad": "file:vendor/pad"}}
    ),
    ".gitignore": "node_modules/\n",
    ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
    "vendor/pad/package.json": '{"name": "pad", "version": "1.0.0"}',
    "vendor/pad/index.js": "module.exports = (text) => ` ${text}`\n",
    "label.js": "module.exports = require('pad')\n",
    "test.js": "require('assert').equal(require('./label')('a'), ' a')\n",
}


def begin(user, files):
    for path, text in files.items():
        user.write(path, text)
        user.commit(f"Add {path}")


def install_editable(user):
    """What `pip install -e . pytest` leaves in a new environment, without a network."""
    assert not user.exec(sys.executable, "-m", "venv", "--without-pip", ".venv").returncode
    packages = next(user.root.glob(".venv/lib/*/site-packages"))
    (packages / "notes.pth").write_text(f"{user.root / 'src'}\n{Path(pytest.__file__).parents[1]}\n")
    (user.root / ".venv/bin/pytest").touch()
    return packages


@pytest.mark.parametrize("install", [".pth", "finder"])
@pytest.mark.real_exec
def test_no_check_takes_an_editable_install_for_the_tasks_code(user, install):
    begin(user, PYTHON_PROJECT)
    packages = install_editable(user)
    if install == "finder":
        (packages / "notes.pth").write_text("import __editable___notes_finder\n")
        (packages / "__editable___notes_finder.py").write_text(FINDER.format(user.root / "src/notes"))
    user.env["PATH"] = f"{user.root / '.venv/bin'}:{user.env['PATH']}"
    user.run("config", "verify", "python -c 'import notes; assert notes.count(\"a b\") == 2'")
    user.run("config", "maxRetries", "0")

    said = user.paste(
        user.new("Break it", "echo 'count = len' > src/notes/__init__.py"), "taskplane orch ", code=1
    )

    assert "breaks the merged tree" in said and "Checks fail on the base" not in said


@pytest.mark.real_exec
def test_a_python_repository(user):
    begin(user, PYTHON_PROJECT)
    install_editable(user)

    said = user.run("init", "--no-examples")
    assert "no coding agent is on PATH" in said and "Python in each worktree: its own copy of .venv" in said
    user.run("config", "agents.mine.command", json.dumps(AGENT))
    user.run("config", "defaultAgent", "mine")
    user.run("config", "maxRetries", "0")
    user.run("new", "Count faster", "--mission", "Count the words in one pass.")
    user.script("TP-001", "verdict APPROVE", role="reviewer")

    user.script("TP-001", "echo Counting; hold; echo 'count = len' > src/notes/__init__.py; tick")
    following = Pane(user, "orch", "all")
    user.await_holding("TP-001")
    viewer = Pane(user, "attach")
    viewer.shows("TP-001: Count faster", "Counting", "Ctrl-b d detach")
    viewer.press("C-b", "d")
    viewer.shows("exit 0")
    user.release("TP-001")
    following.shows("exit 1")

    said = user.run("orch-status")  # The checks saw the task's code, and not the editable install.
    assert "breaks the merged tree" in said and "Checks fail on the base" not in said
    log = user.paste(said, "taskplane logs")
    assert "Counting" in log and "TP-001 has failed" in log and "test_count" in log
    user.script("TP-001", "echo 'count = lambda text: text.count(\" \") + 1' > src/notes/__init__.py; tick")
    said = user.paste(user.paste(said, "taskplane orch-retry"), "taskplane orch-wait")
    assert "1 of 1 landed" in said and "unverified" not in said

    assert "into main: 1 task" in user.paste(said, "taskplane orch-integrate")
    assert "lambda" in user.file_on("main", "src/notes/__init__.py")
    assert user.git("status", "--short") == "?? .pi/" and user.branches() == ["main"]
    assert (user.root / ".venv/bin/python").exists() and not user.git("ls-files", ".venv")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_node_repository(user):
    begin(user, NODE_PROJECT)
    user.sh("npm install")
    user.commit("Lock the dependencies")

    said = user.run("init", "--no-examples")
    assert "Checks: npm run test\nSetup of each worktree: npm ci\n" in said
    user.run("config", "maxRetries", "0")
    user.new("Pad less", "echo 'module.exports = (text) => text' > label.js")

    said = user.paste(user.run("orch-plan", "all"), "taskplane orch ", code=1)
    assert "breaks the merged tree: `npm run test`" in said
    prompt = user.prompt_of("TP-001")
    prompt.write_text(prompt.read_text().replace("=> text", '=> " " + text'))
    said = user.paste(said, "taskplane orch-retry")
    assert "with your edits" in said
    said = user.paste(said, "taskplane orch-wait")
    assert "1 of 1 landed" in said and "unverified" not in said

    user.paste(said, "taskplane orch-integrate")
    assert '" " + text' in user.file_on("main", "label.js")
    assert user.git("status", "--short") == "?? .pi/" and user.branches() == ["main"]
    user.assert_tidy()
    user.run("new", "Work for a model")
    assert user.json("orch-plan", "all")["estimatedCostUsd"] is None  # A shell task says nothing of that.
