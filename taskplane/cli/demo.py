"""`taskplane demo`: the real commands, on a small project made for the purpose."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from taskplane.cli.context import Directory, say
from taskplane.errors import UserError
from taskplane.git.command import git
from taskplane.settings.layout import CONFIG_FILE

_TESTS = [sys.executable, "-m", "unittest"]
_DEMOS = Path(__file__).with_name("demos")
_IDEA = "Save notes by name and find them by a word, from the command line"
_SCRIPTED = (
    "No model is involved: every answer in this demo is scripted, and so is the workers' code.\n"
    "The conductor, the lanes, the checks and the merges are real."
)


def demo(
    kind: Annotated[Literal["batch", "autopilot"], typer.Argument(help="What to show.")] = "batch",
    agent: Annotated[
        str, typer.Option(metavar="NAME", help="A real agent, in the place of scripts.")
    ] = "shell",
    _directory: Directory = None,
) -> None:
    """Create a small project in a temporary folder, run its tasks or its idea, and integrate."""
    from taskplane.agents.registry import choose_agent
    from taskplane.settings.config import Config

    agent = choose_agent(Config(), agent)
    root = _create_project(kind)
    say(f"The demo project is in {root}.")
    if kind == "autopilot":
        cast, script = "script" if agent == "shell" else agent, _SCRIPTED
        commands = [["autopilot", _IDEA, "--name", "notes", "--agent", cast]]
    else:
        script = "No model is involved: the shell agent runs the sh blocks in each task."
        commands = [["orch-plan", "all"], ["orch", "all", "--agent", agent]]
    if agent == "shell":
        say(f"{script}\n`taskplane demo {kind} --agent claude` gives the same work to a real agent.")
    else:
        say(f"{agent} does the work, on your own account.")
    for command in (*commands, ["orch-integrate"]):
        _run(root, ["taskplane", *command], [sys.executable, "-P", "-m"])
    _run(root, ["git", "--no-pager", "log", "--first-parent", "--oneline"])
    _run(root, _TESTS)
    say(f"\nThe project's own tests pass. Look around in {root}.")


def _create_project(kind: str) -> Path:
    root = Path(tempfile.mkdtemp(prefix="taskplane-demo-")).resolve()
    shutil.copytree(_DEMOS / kind, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    config = {"configVersion": 1, "orchestrator": {"merge": {"verify": [shlex.join(_TESTS)]}}}
    if kind == "autopilot":
        config["agents"] = {"script": {"command": [sys.executable, str(_DEMOS / "script" / "agent.py")]}}
    (root / ".pi").mkdir()
    (root / ".pi" / CONFIG_FILE).write_text(json.dumps(config, indent=2))
    (root / ".gitignore").write_text("__pycache__/\n")
    git(root, "init", "-qb", "main")
    for key, value in (
        ("user.name", "Taskplane demo"),
        ("user.email", "demo@example.com"),
        ("commit.gpgSign", "false"),
    ):
        git(root, "config", key, value)
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start the project")
    return root


def _run(root: Path, command: list[str], launcher: list[str] | None = None) -> None:
    say(f"\n$ {shlex.join(command)}")
    if subprocess.run([*(launcher or ()), *command], cwd=root).returncode:
        raise UserError(
            f"the demo stopped at `{shlex.join(command)}`", hint=f"look around in {root}", exit_code=1
        )
