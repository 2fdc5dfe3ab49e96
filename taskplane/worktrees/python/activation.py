"""The variables and fallback programs that make commands use a worktree's environment."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from taskplane.worktrees.python.discovery import ProjectPaths, VenvPlan
from taskplane.worktrees.python.folders import FolderContents, Link, TextFile

_TOOLS = ("taskplane", "uv", "uvx", "poetry", "pdm", "hatch", "pipenv")
# These would make installers write, or Python read, outside the active environment.
_DROPPED = {"PIP_PREFIX", "PIP_PYTHON", "PIP_ROOT", "PIP_TARGET", "PIP_USER", "UV_SYSTEM_PYTHON"}
_DROPPED |= {"PYTHONHOME", "VIRTUAL_ENV"}
_PATH_VARIABLES = ("PYTHONPATH", "MYPYPATH", "UV_PYTHON", "UV_PROJECT", "PDM_PYTHON", "PYO3_PYTHON")
_SETTINGS = {
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "UV_VENV_CLEAR": "1",  # Otherwise `uv venv` in a setup command would fail on finding the copy.
}


def activate(variables: Mapping[str, str], plan: VenvPlan, paths: ProjectPaths) -> dict[str, str]:
    """Return `variables` with the worktree's environment activated, or unchanged if it has none."""
    venvs = [venv for venv in plan.on_path if (venv / "pyvenv.cfg").exists() and not venv.is_symlink()]
    if not venvs and not plan.environments:
        return dict(variables)
    relocation, targets = plan.relocation(paths), {env.source: env.target for env in plan.environments}
    result = {name: value for name, value in variables.items() if name not in _DROPPED} | _SETTINGS
    for name in result.keys() & _PATH_VARIABLES:
        result[name] = os.pathsep.join(map(relocation.path, result[name].split(os.pathsep)))
    if (conda := result.get("CONDA_PREFIX")) and Path(conda).resolve() in targets:
        result["CONDA_PREFIX"] = str(targets[Path(conda).resolve()])
    if uv_environment := result.get("UV_PROJECT_ENVIRONMENT"):
        source = (paths.checkout / paths.project / uv_environment).resolve()
        if Path(uv_environment).is_absolute() or not source.is_relative_to(paths.checkout):
            default = paths.worktree / paths.project / ".venv"
            result["UV_PROJECT_ENVIRONMENT"] = str(targets.get(source, default))
    # Poetry prefers an active environment to a project's own.
    if venvs and all(venv == venvs[0] for venv in plan.poetry_venvs):
        result["VIRTUAL_ENV"] = str(venvs[0])
    search_path = [str(folder / "bin") for folder in (*venvs, paths.external)]
    for old in os.get_exec_path(variables):
        new = relocation.path(old)
        # A folder that git ignores, such as one with downloaded tools, is only in the checkout.
        search_path.append(new if Path(new).is_dir() or Path(new).parent in targets.values() else old)
    return result | {"PATH": os.pathsep.join(dict.fromkeys(search_path))}


def fallback_tools(
    variables: Mapping[str, str], plan: VenvPlan, paths: ProjectPaths, agents: Iterable[str]
) -> FolderContents:
    """Return the programs that come after the environment's own on PATH."""
    path, relocation = variables.get("PATH"), plan.relocation(paths)
    programs: FolderContents = {}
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
            programs[name] = TextFile(f"#!/bin/sh\nexport PYTHONDONTWRITEBYTECODE=1\n{command}\n", 0o755)
    return programs
