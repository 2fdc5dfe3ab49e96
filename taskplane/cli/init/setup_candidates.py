"""Proposes setup commands that might install what a failed trial run lacked, the likeliest first."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from taskplane.cli.init.trial_runs import TrialRun
from taskplane.settings.detection.commands import file_text, node_manager, python_runner, uses_pytest
from taskplane.settings.detection.dependencies import (
    INSTALLERS,
    PythonDependencies,
    dependency_choices,
    poetry_groups,
    unlocked_install,
)

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "*requirements*.txt", "requirements/*.txt")
_VENV_PROGRAM = re.compile(r"([^\s'\":]+)/bin/(?:python[\d.]*|py\.?test|pip3?|activate|coverage|tox|nox)\b")


def setups_after_failed_setup(run: TrialRun) -> Iterator[list[str]]:
    """Try without the lock file, which may be outdated, then without the failed command at all."""
    failed = run.results[0].command
    if unlocked := next((unlocked for locked, unlocked in INSTALLERS.values() if locked == failed), None):
        yield [unlocked if command == failed else command for command in run.setup]
    yield [command for command in run.setup if command != failed]


def setups_for_missing(run: TrialRun, root: Path) -> Iterator[list[str]]:
    setup = run.setup
    if (root / "package.json").is_file():
        manager = node_manager(root)
        if not any(command.startswith(f"{manager} ") for command in setup):
            yield [*setup, unlocked_install(manager)]
    if uses_pytest(root) or any(any(root.glob(pattern)) for pattern in _PYTHON_MANIFESTS):
        yield from _python_setups(run, root)


def _python_setups(run: TrialRun, root: Path) -> Iterator[list[str]]:
    if tool := python_runner(root).partition(" ")[0]:
        # Start from the current install command, which may already allow for an outdated lock file.
        current = next((step for step in run.setup if step.startswith(f"{tool} ")), unlocked_install(tool))
        base = re.sub(r" --(all-\w+|(group|extra|with|extras) \S+)", "", current)
        options = _uv_options(root) if tool == "uv" else _poetry_options(root)
        commands = [" ".join([base, *flags]) for flags in options]
        others = [step for step in run.setup if step != current]
    else:
        venv = _venv_to_make(run, root)
        commands = [_pip_install(choice, venv, uses_pytest(root)) for choice in dependency_choices(root)]
        if not venv and "[tool.poetry" in file_text(root, "pyproject.toml") and shutil.which("poetry"):
            commands.insert(0, "poetry install")  # Even without a lock file, as pip cannot read its groups.
        others = [step for step in run.setup if not re.search(r"\b(pip3?|poetry) install", step)]
    yield from ([*others, command] for command in commands if command)


def _uv_options(root: Path) -> Iterator[list[str]]:
    for choice in dependency_choices(root):
        yield [*(f"--group {name}" for name in choice.groups), *(f"--extra {name}" for name in choice.extras)]
    yield ["--all-extras", "--all-groups"]


def _poetry_options(root: Path) -> Iterator[list[str]]:
    groups = poetry_groups(root)
    test_groups = [f"--with {name}" for name in groups if name.startswith("test")]
    for choice in dependency_choices(root):
        yield [*test_groups, *(f"--extras {name}" for name in choice.extras)]
    yield ["--all-extras", *(f"--with {shlex.quote(name)}" for name in groups)]


def _venv_to_make(run: TrialRun, root: Path) -> str | None:
    """Return the venv to create: one that a command names, or `.venv` to keep pip off the user's Python."""
    if made := re.search(r"-m venv (.+?) &&", "\n".join(run.setup)):
        return shlex.split(made[1])[0]
    lines = (line.replace(f"{run.workdir}/", "") for line in sorted(run.missing))
    for match in filter(None, map(_VENV_PROGRAM.search, lines)):
        folder = Path(match[1])
        is_inside = not folder.is_absolute() and ".." not in folder.parts and folder.parts
        if is_inside and not (root / folder).exists():
            return folder.as_posix()
    return None if run.has_python else ".venv"


def _pip_install(dependencies: PythonDependencies, venv: str | None, needs_pytest: bool) -> str:
    extras = f"[{','.join(dependencies.extras)}]" if dependencies.extras else ""
    arguments = ["-e", f".{extras}"] if dependencies.is_package else []
    for file in dependencies.files:
        arguments += ["-r", file]
    for group in dependencies.groups:
        arguments += ["--group", group]
    if needs_pytest and not dependencies.has_pytest:
        arguments.append("pytest")
    if not arguments:
        return ""
    if venv:
        steps, pip = [f"python3 -m venv {shlex.quote(venv)}"], shlex.quote(f"{venv}/bin/pip")
    else:
        steps, pip = [], _pip()
    if dependencies.groups and pip != "uv pip":
        steps.append(f"{pip} install 'pip>=25.1'")  # Earlier versions lack `--group`.
    return " && ".join([*steps, f"{pip} install {shlex.join(arguments)}"])


def _pip() -> str:
    """Return the first pip on PATH. In a worktree, each of them installs into that worktree's environment."""
    return next((pip for pip in ("pip", "pip3", "uv pip") if shutil.which(pip.split()[0])), "pip")
