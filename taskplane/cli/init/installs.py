"""The setup commands that might install what a failed attempt lacked, the likeliest first."""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from taskplane.cli.init.attempts import Attempt
from taskplane.settings.detection.commands import file_text, node_manager, python_runner, uses_pytest
from taskplane.settings.detection.installers import INSTALLERS, unlocked_install
from taskplane.settings.detection.python_dependencies import Dependencies, dependency_choices, poetry_groups

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "*requirements*.txt", "requirements/*.txt")
_VENV_PROGRAM = re.compile(r"([^\s'\":]+)/bin/(?:python[\d.]*|py\.?test|pip3?|activate|coverage|tox|nox)\b")


def setups_after_failed_setup(attempt: Attempt) -> Iterator[list[str]]:
    """The lock file may be outdated, or belong to a tool that the checks do not need."""
    failed = attempt.results[0].command
    if unlocked := next((each.unlocked for each in INSTALLERS.values() if each.locked == failed), None):
        yield [unlocked if command == failed else command for command in attempt.setup]
    yield [command for command in attempt.setup if command != failed]


def setups_for_missing(attempt: Attempt, root: Path) -> Iterator[list[str]]:
    setup = attempt.setup
    if (root / "package.json").is_file():
        manager = node_manager(root)
        if not any(command.startswith(f"{manager} ") for command in setup):
            yield [*setup, unlocked_install(manager)]
    if uses_pytest(root) or any(any(root.glob(each)) for each in _PYTHON_MANIFESTS):
        yield from _python_setups(attempt, root)


def _python_setups(attempt: Attempt, root: Path) -> Iterator[list[str]]:
    if tool := python_runner(root).partition(" ")[0]:
        # The command that is there may already allow for an outdated lock file.
        own = next((each for each in attempt.setup if each.startswith(f"{tool} ")), unlocked_install(tool))
        base = re.sub(r" --(all-\w+|(group|extra|with|extras) \S+)", "", own)
        options = _uv_options(root) if tool == "uv" else _poetry_options(root)
        commands = [" ".join([base, *each]) for each in options]
        others = [each for each in attempt.setup if each != own]
    else:
        venv = _venv_to_make(attempt, root)
        commands = [_pip_install(each, venv, uses_pytest(root)) for each in dependency_choices(root)]
        if not venv and "[tool.poetry" in file_text(root, "pyproject.toml") and shutil.which("poetry"):
            commands.insert(0, "poetry install")  # It has no lock file, and pip cannot read its groups.
        others = [each for each in attempt.setup if not re.search(r"\b(pip3?|poetry) install", each)]
    yield from ([*others, command] for command in commands if command)


def _uv_options(root: Path) -> Iterator[list[str]]:
    for each in dependency_choices(root):
        yield [*(f"--group {name}" for name in each.groups), *(f"--extra {name}" for name in each.extras)]
    yield ["--all-extras", "--all-groups"]


def _poetry_options(root: Path) -> Iterator[list[str]]:
    groups = poetry_groups(root)
    for each in dependency_choices(root):
        wanted = (name for name in groups if name.startswith("test"))
        yield [*(f"--with {name}" for name in wanted), *(f"--extras {name}" for name in each.extras)]
    yield ["--all-extras", *(f"--with {shlex.quote(name)}" for name in groups)]


def _venv_to_make(attempt: Attempt, root: Path) -> str | None:
    """One that a command names and nobody has. Without any environment, pip would change the user's."""
    if made := re.search(r"-m venv (.+?) &&", "\n".join(attempt.setup)):
        return shlex.split(made[1])[0]
    lines = (line.replace(f"{attempt.workdir}/", "") for line in sorted(attempt.missing))
    for folder in (Path(match[1]) for line in lines if (match := _VENV_PROGRAM.search(line))):
        is_inside = not folder.is_absolute() and ".." not in folder.parts and folder.parts
        if is_inside and not (root / folder).exists():
            return folder.as_posix()
    return None if attempt.has_python else ".venv"


def _pip_install(dependencies: Dependencies, venv: str | None, needs_pytest: bool) -> str:
    extras = f"[{','.join(dependencies.extras)}]" if dependencies.extras else ""
    words = ["-e", f".{extras}"] if dependencies.is_package else []
    words += _each_after("-r", dependencies.files) + _each_after("--group", dependencies.groups)
    if needs_pytest and not dependencies.has_pytest:
        words.append("pytest")
    if not words:
        return ""
    if venv:
        steps, pip = [f"python3 -m venv {shlex.quote(venv)}"], shlex.quote(f"{venv}/bin/pip")
    else:
        steps, pip = [], _pip()
    if dependencies.groups and pip != "uv pip":
        steps.append(f"{pip} install 'pip>=25.1'")  # The first that knows `--group`.
    return " && ".join([*steps, f"{pip} install {shlex.join(words)}"])


def _each_after(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _pip() -> str:
    """In a worktree, each of these installs into that worktree's environment."""
    return next((each for each in ("pip", "pip3", "uv pip") if shutil.which(each.split()[0])), "pip")
