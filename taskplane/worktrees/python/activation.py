"""The variables and fallback programs that make commands use a worktree's environment."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from taskplane.worktrees.python.discovery import Places, Plan
from taskplane.worktrees.python.folders import Contents, Link, Text

_TOOLS = ("taskplane", "uv", "uvx", "poetry", "pdm", "hatch", "pipenv")
# Each makes an installer write somewhere other than the active environment, or Python read from there.
_DROPPED = {"PIP_PREFIX", "PIP_PYTHON", "PIP_ROOT", "PIP_TARGET", "PIP_USER", "UV_SYSTEM_PYTHON"}
_DROPPED |= {"PYTHONHOME", "VIRTUAL_ENV"}
_PATHS = ("PYTHONPATH", "MYPYPATH", "UV_PYTHON", "UV_PROJECT", "PDM_PYTHON", "PYO3_PYTHON")
_SETTINGS = {
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "UV_VENV_CLEAR": "1",  # Or `uv venv` in a setup command would fail on finding the copy.
}


def activated(variables: Mapping[str, str], plan: Plan, places: Places) -> dict[str, str]:
    """Returns `variables` unchanged if the worktree has no environment."""
    venvs = [each for each in plan.on_path if (each / "pyvenv.cfg").exists() and not each.is_symlink()]
    if not venvs and not plan.environments:
        return dict(variables)
    relocation, targets = plan.relocation(places), {each.source: each.target for each in plan.environments}
    own = {name: value for name, value in variables.items() if name not in _DROPPED} | _SETTINGS
    for name in own.keys() & _PATHS:
        own[name] = os.pathsep.join(map(relocation.path, own[name].split(os.pathsep)))
    if (conda := own.get("CONDA_PREFIX")) and Path(conda).resolve() in targets:
        own["CONDA_PREFIX"] = str(targets[Path(conda).resolve()])
    if named := own.get("UV_PROJECT_ENVIRONMENT"):
        source = (places.checkout / places.project / named).resolve()
        if Path(named).is_absolute() or not source.is_relative_to(places.checkout):
            own["UV_PROJECT_ENVIRONMENT"] = str(
                targets.get(source, places.worktree / places.project / ".venv")
            )
    # Poetry prefers an active environment to a project's own.
    if venvs and all(each == venvs[0] for each in plan.poetry_venvs):
        own["VIRTUAL_ENV"] = str(venvs[0])
    # A folder that git ignores, such as one with downloaded tools, is only in the checkout.
    moved = ((relocation.path(each), each) for each in os.get_exec_path(variables))
    rest = [new if Path(new).is_dir() or Path(new).parent in targets.values() else old for new, old in moved]
    first = [*(each / "bin" for each in venvs), places.aside / "bin"]
    return own | {"PATH": os.pathsep.join(dict.fromkeys([*map(str, first), *rest]))}


def fallbacks(variables: Mapping[str, str], plan: Plan, places: Places, agents: Iterable[str]) -> Contents:
    """Returns the programs that follow the environment's own on PATH."""
    path, relocation = variables.get("PATH"), plan.relocation(places)
    programs: Contents = {}
    # The user's venv is not on PATH, and `uv sync` removes from the copy whatever the lock file lacks.
    for name in (*_TOOLS, *agents):
        if "/" not in name and (found := shutil.which(name, path=path)):
            folder = str(Path(found).parent)
            if relocation.path(folder) != folder:
                programs[name] = Link(found)
    # Where a venv has no pip, the next one on PATH would install into the user's Python.
    for name in ("pip", "pip3", *(f"pip3.{minor}" for minor in range(8, 20))):
        if found := shutil.which(name, path=path):
            command = f'exec {shlex.quote(found)} --python "$(command -v python3)" "$@"'
            programs[name] = Text(f"#!/bin/sh\nexport PYTHONDONTWRITEBYTECODE=1\n{command}\n", 0o755)
    return programs
