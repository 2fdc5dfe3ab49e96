"""Finds the user's Python environments, and plans where the worktree's version of each one goes."""

import os
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from taskplane.settings.detection.commands import VENV_NAMES
from taskplane.util.files import read_exactly
from taskplane.worktrees.python.contents import SYSTEM_SITE, ContentsBuilder
from taskplane.worktrees.python.interpreters import PROBE_SCRIPT, Interpreter, last_output_line
from taskplane.worktrees.python.relocation import Relocation

_LOCK_FILES = {"uv.lock", "poetry.lock", "pdm.lock"}  # Their tools look for `.venv` in the same folder.
_MANIFESTS = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt"}
_MANIFESTS |= {"Pipfile", "environment.yml", "pytest.ini", "tox.ini", "conftest.py", *_LOCK_FILES}
_DEPTH = 2


@dataclass(frozen=True)
class ProjectPaths:
    checkout: Path  # With symlinks resolved.
    worktree: Path
    project: Path  # Relative to the checkout or the worktree.
    external: Path  # A folder for the worktree's files that must stay out of the project.

    def external_target(self, source: Path) -> Path:
        return self.external / f"env-{zlib.crc32(bytes(source)):x}"


@dataclass(frozen=True)
class PlannedVenv:
    source: Path  # The user's environment, with symlinks resolved.
    target: Path
    is_copy: bool  # If False, the target is a venv on top of `python`.
    python: Interpreter | None = None  # A copy has one if it includes the system's packages.

    def sites(self) -> list[Path]:
        return self.python.site_folders() if self.python else list(self.source.glob("lib/*/site-packages"))


@dataclass(frozen=True)
class VenvPlan:
    environments: Sequence[PlannedVenv] = ()
    on_path: Sequence[Path] = ()  # Targets, and venvs that setup may create. The first to exist is active.
    poetry_venvs: Sequence[Path] = ()  # Where Poetry will look, if the user has no environment active.

    def relocation(self, paths: ProjectPaths) -> Relocation:
        moves = {env.source: env.target if env.is_copy else env.source for env in self.environments}
        return Relocation({**moves, paths.checkout: paths.worktree})


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def describe_environments(project: Path, link_files: Sequence[str]) -> str:
    """Describe the environments that each worktree would get, or return "" if the project has no Python."""
    project = project.resolve()
    planner = VenvPlanner(ProjectPaths(project, project, Path(), project / ".git"), os.environ)
    descriptions = []
    for env in planner.plan(link_files).environments:
        source = env.source.relative_to(project) if project in env.source.parents else env.source
        kind = "copy of" if env.is_copy else "venv on top of"
        descriptions.append(f"its own {kind} {source}")
    return "; ".join(descriptions)


class VenvPlanner:
    def __init__(self, paths: ProjectPaths, variables: Mapping[str, str]) -> None:
        self._paths, self._variables = paths, variables
        self._project, self._workdir = paths.checkout / paths.project, paths.worktree / paths.project
        self._query = cache(last_output_line)

    def plan(self, link_files: Sequence[str]) -> VenvPlan:
        """Return the plan. With no Python project and no active environment, it is empty and runs nothing."""
        checkout, worktree = self._paths.checkout, self._paths.worktree
        # Search the worktree, since a task may have added Python, and a node's mirror has no files.
        folders = dict(entry for top in {self._workdir, worktree} for entry in _list_folders(top, _DEPTH))
        roots = list(dict.fromkeys([self._workdir, worktree]))
        linked = [path for pattern in link_files for path in sorted(self._project.glob(pattern))]
        usual = [root / name for root in roots for name in VENV_NAMES]
        main = [*(worktree / path.relative_to(checkout) for path in linked), *usual]
        nested = [folder / name for folder in sorted(folders) for name in VENV_NAMES]
        sources = {target: checkout / target.relative_to(worktree) for target in [*main, *nested]}
        sources = {target: source for target, source in sources.items() if is_environment(source)}
        active, names = self._active_environment(), {name for names in folders.values() for name in names}
        if not (sources or names & _MANIFESTS or active):
            return VenvPlan()

        poetry = [folder / ".venv" for folder in sorted(folders) if "poetry.lock" in folders[folder]]
        locked_venv = next((root / ".venv" for root in roots if _LOCK_FILES & folders.get(root, set())), None)
        if uv_environment := self._variables.get("UV_PROJECT_ENVIRONMENT"):
            main.insert(0, self._add_target(self._project / uv_environment, sources, locked_venv))
        for target in poetry:
            if not active and target not in sources:
                sources |= self._poetry_source(target)
        first = [self._add_target(active, sources, locked_venv)] if active else []
        found = [env for target, source in sources.items() if (env := self._environment(source, target))]
        on_path = [*first, *(target for target in main if target in sources or target in usual)]
        if not active and (shell := self._shell_environment(found)):
            own = [env for env in found if env.target in on_path]
            if self._has_project(shell) or not own:
                # The shell's Python comes first only if the project is installed there and nowhere else.
                is_first = own and not locked_venv and not any(map(self._has_project, own))
                on_path.insert(0 if is_first else len(on_path), shell.target)
                found.append(shell)
        return VenvPlan(found, list(dict.fromkeys(on_path)), [] if active else poetry)

    def _active_environment(self) -> Path | None:
        """Return the active environment. Conda's base does not count, as every shell activates it."""
        folders = [self._variables.get("VIRTUAL_ENV")]
        if self._variables.get("CONDA_DEFAULT_ENV") != "base":
            folders.append(self._variables.get("CONDA_PREFIX"))
        return next((Path(folder) for folder in folders if folder and is_environment(Path(folder))), None)

    def _add_target(self, source: Path, sources: dict[Path, Path], locked_venv: Path | None) -> Path:
        """Choose the target for `source`, and add the pair to `sources`."""
        checkout, real = self._paths.checkout, source.resolve()
        if known := next((target for target in sources if sources[target].resolve() == real), None):
            return known
        if real.is_relative_to(checkout) and real != checkout:
            target = self._paths.worktree / real.relative_to(checkout)
        elif locked_venv and locked_venv not in sources and (real / "pyvenv.cfg").exists():
            target = locked_venv
        else:  # Inside the project, `flake8 .` would check the environment's files.
            target = self._paths.external_target(real)
        sources[target] = source
        return target

    def _poetry_source(self, target: Path) -> dict[Path, Path]:
        """Map `target` to the environment in Poetry's cache, where Poetry keeps it by default."""
        project = self._paths.checkout / target.parent.relative_to(self._paths.worktree)
        if not (project / "poetry.lock").exists():
            return {}
        source = Path(self._query(("poetry", "env", "info", "--path"), project))
        return {target: source} if source.is_absolute() and (source / "pyvenv.cfg").exists() else {}

    def _interpreter(self, python: Path | str) -> Interpreter | None:
        """Ask the Python from the project's folder, as a version manager chooses by the working directory."""
        command = (str(python), "-Bc", PROBE_SCRIPT)  # With -B, no bytecode gets into the user's environment.
        with suppress(ValidationError):
            return Interpreter.model_validate_json(self._query(command, self._project))
        return None

    def _environment(self, source: Path, target: Path) -> PlannedVenv | None:
        source = source.resolve()
        if (source / "pyvenv.cfg").exists():
            uses_system = SYSTEM_SITE.search(read_exactly(source / "pyvenv.cfg"))
            python = self._interpreter(source / "bin/python") if uses_system else None
            return PlannedVenv(source, target, is_copy=True, python=python)
        python = self._interpreter(source / "bin/python")
        return PlannedVenv(source, target, is_copy=False, python=python) if python else None

    def _shell_environment(self, found: Sequence[PlannedVenv]) -> PlannedVenv | None:
        """Plan a venv on top of the Python on PATH, unless that Python is among those `found`."""
        path = self._variables.get("PATH")
        program = shutil.which("python3", path=path) or shutil.which("python", path=path)
        python = self._interpreter(program) if program else None
        if not python or python.prefix.resolve() in (env.source for env in found):
            return None
        source = python.prefix.resolve()
        return PlannedVenv(source, self._paths.external_target(source), is_copy=False, python=python)

    def _has_project(self, environment: PlannedVenv) -> bool:
        checkout, source = self._paths.checkout, environment.source
        relocation = Relocation({source: source, checkout: self._paths.external})  # Any other folder will do.
        builder = ContentsBuilder(environment.target, checkout, self._project, relocation)
        return builder.has_project(environment.sites())


def _list_folders(folder: Path, depth: int) -> Iterator[tuple[Path, set[str]]]:
    """Yield the project's folders down to `depth`, each with the names of its entries."""
    with suppress(OSError), os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".") and entry.name != "node_modules"]
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names:
            return
        yield folder, names
        for entry in entries:
            if depth and entry.is_dir(follow_symlinks=False):
                yield from _list_folders(Path(entry.path), depth - 1)
