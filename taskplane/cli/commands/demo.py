"""`taskplane demo`, which runs the real commands on a small sample project."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from taskplane.agents.adapters.registry import choose_agent
from taskplane.cli.context import say
from taskplane.engine.sandbox_probe import probe_sandbox
from taskplane.git.command import git
from taskplane.operations.runs import current_run
from taskplane.projects.folder import SUMMARY
from taskplane.settings.files.names import CONFIG_FILE
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.sandbox_overrides import SANDBOX_VARIABLE
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.processes import module_command

DemoKind = Literal["batch", "autopilot", "workspace"]
_TESTS = [sys.executable, "-m", "unittest"]
_MEMBERS = {"service": _TESTS, "client": ["node", "--test"]}  # The workspace's repositories and their tests.
_ANSWERS = "answers.yaml"
_DEMOS = Path(__file__).parents[1] / "demos"
_IDEA = "Save notes by name and find them by a word, from the command line"
_CHANGE = "Tell customers when their order arrives"
_SHELL_NOTICE = "No model is involved: the shell agent runs the sh blocks in each task."
_SCRIPTED_NOTICE = (
    "No model is involved: every answer in this demo is scripted, and so is the workers' code.\n"
    "The phases, the lanes, the checks and the merges are real."
)


def demo(
    kind: Annotated[DemoKind, Argument(help="What to show.")] = "batch",
    agent: Annotated[str, Option(metavar="NAME", help="Use a real agent instead of scripts.")] = "shell",
) -> None:
    """Run a sample project in a temporary folder, with no model."""
    agent = choose_agent(Config(), agent)
    if kind == "workspace":
        _check_node()
    root = _create_project(kind)
    say(f"The demo project is in {root}.")
    if agent == "shell":
        say(_SHELL_NOTICE if kind == "batch" else _SCRIPTED_NOTICE)
        say(f"`taskplane demo {kind} --agent claude` gives the same work to a real agent.")
        _continue_without_sandbox_if_none_works(root)
        agent = "shell" if kind == "batch" else "script"
    else:
        say(f"{agent} does the work, on your own account.")
    if kind == "workspace":
        _run_workspace_demo(root, agent)
        return
    if kind == "autopilot":
        _run(root, "taskplane", "autopilot", _IDEA, "--name", "notes", "--agent", agent)
    else:
        _run(root, "taskplane", "orch-plan", "all", "--agent", agent)
        _run(root, "taskplane", "orch", "all", "--agent", agent)
    _run(root, "taskplane", "orch-integrate")
    _run(root, "git", "--no-pager", "log", "--first-parent", "--oneline")
    _run(root, *_TESTS)
    say(f"\nThe project's own tests pass. Look around in {root}.")


def _run_workspace_demo(root: Path, agent: str) -> None:
    _run(root, "cat", _ANSWERS)
    _run(
        root, "taskplane", "autopilot", _CHANGE, "--name", "arrival", "--answers", _ANSWERS, "--agent", agent
    )
    project = current_run(Workspace.find(root)).status().project
    assert project
    staged = {child.name: (root / child.worktree).resolve() for child in project.children if child.worktree}
    for name, worktree in staged.items():
        say(f"\nIn the review worktree of {name}:")
        _run(worktree, "git", "--no-pager", "diff", "--staged", "--stat")
        _run(worktree, *_MEMBERS[name])
    _run(root, "cat", f"{project.folder}/{SUMMARY}")
    say("\nThe tests pass, and your checkouts are as they were. The changes are staged in:")
    say("\n".join(f"  {worktree}" for worktree in staged.values()))


def _continue_without_sandbox_if_none_works(root: Path) -> None:
    workspace = Workspace.find(root)
    config = load_settings(workspace).config
    try:
        probe_sandbox(workspace, config)
    except UserError as error:
        say(f"This demo runs only its own scripts, so it continues although {error}")
        os.environ[SANDBOX_VARIABLE] = "off"


def _check_node() -> None:
    probe = ["node", "-e", "require('node:test'); new Response()"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        raise UserError(
            "this demo runs the tests of a JavaScript client, and there is no Node 18 or later on PATH",
            hint="install Node; `taskplane demo autopilot` needs none",
        )


def _create_project(kind: DemoKind) -> Path:
    root = Path(tempfile.mkdtemp(prefix="taskplane-demo-")).resolve()
    shutil.copytree(_DEMOS / kind, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    (root / ".pi").mkdir(exist_ok=True)
    config: dict[str, object] = {"configVersion": 1}
    if kind == "workspace":
        answers = (root / _ANSWERS).read_text(encoding="utf-8")
        (root / _ANSWERS).write_text(answers.replace("PYTHON_TESTS", json.dumps(shlex.join(_TESTS))))
    else:
        config["orchestrator"] = {"merge": {"verify": [shlex.join(_TESTS)]}}
    if kind != "batch":
        config["agents"] = {"script": {"command": [sys.executable, str(_DEMOS / "script/agent.py"), kind]}}
    (root / ".pi" / CONFIG_FILE).write_text(json.dumps(config, indent=2))
    for name in _MEMBERS if kind == "workspace" else ["."]:
        _init_repository(root / name)
    return root


def _init_repository(root: Path) -> None:
    (root / ".gitignore").write_text("__pycache__/\n")
    git(root, "init", "-qb", "main")
    git(root, "config", "user.name", "Taskplane demo")
    git(root, "config", "user.email", "demo@example.com")
    git(root, "config", "commit.gpgSign", "false")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start the project")


def _run(root: Path, *command: str) -> None:
    """Print a command and run it. `taskplane` means this installation, which need not be on PATH."""
    shown = shlex.join(command)
    say(f"\n$ {shown}")
    if subprocess.run(
        module_command(*command) if command[0] == "taskplane" else command, cwd=root
    ).returncode:
        raise UserError(f"the demo stopped at `{shown}`", hint=f"look around in {root}", exit_code=1)
