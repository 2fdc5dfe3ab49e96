"""Which of the user's Python environments a worktree needs its own version of, and where that goes."""

import os
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.settings.detection.commands import VENV_NAMES
from taskplane.worktrees.python.contents import SYSTEM_SITE, Builder
from taskplane.worktrees.python.folders import read_exactly
from taskplane.worktrees.python.interpreters import Interpreter, Questions
from taskplane.worktrees.python.relocation import Relocation

_LOCKS = {"uv.lock", "poetry.lock", "pdm.lock"}  # Their tools look for `.venv` beside them.
_MANIFESTS = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt"}
_MANIFESTS |= {"Pipfile", "environment.yml", "pytest.ini", "tox.ini", "conftest.py", *_LOCKS}
_DEPTH = 2


@dataclass(frozen=True)
class Places:
    checkout: Path  # Its real path.
    worktree: Path
    project: Path  # Relative to either.
    aside: Path  # The worktree's folder for what has no place among the project's files.

    def aside_for(self, source: Path) -> Path:
        return self.aside / f"env-{zlib.crc32(bytes(source)):x}"


@dataclass(frozen=True)
class Environment:
    source: Path  # The real path of the user's.
    target: Path
    is_copy: bool  # Or else it is a venv on top of `python`.
    python: Interpreter | None = None  # Also for a copy, if that uses the system's packages.

    def sites(self) -> list[Path]:
        return self.python.site_folders() if self.python else list(self.source.glob("lib/*/site-packages"))


@dataclass(frozen=True)
class Plan:
    environments: Sequence[Environment] = ()
    on_path: Sequence[Path] = ()  # Targets, and venvs that setup may make. The first that exists is active.
    poetry_venvs: Sequence[Path] = ()  # Where Poetry is to look, because the user has no environment active.

    def relocation(self, places: Places) -> Relocation:
        moves = {each.source: each.target if each.is_copy else each.source for each in self.environments}
        return Relocation({**moves, places.checkout: places.worktree})


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def describe_environments(project: Path, link_files: Sequence[str]) -> str:
    """Returns what each worktree of the project would get, or nothing if it has no Python."""
    project = project.resolve()
    plan = Discovery(Places(project, project, Path(), project / ".git"), os.environ).plan(link_files)
    descriptions = []
    for each in plan.environments:
        source = each.source.relative_to(project) if project in each.source.parents else each.source
        descriptions.append(
            f"its own copy of {source}" if each.is_copy else f"its own venv on top of {source}"
        )
    return "; ".join(descriptions)


class Discovery:
    def __init__(self, places: Places, variables: Mapping[str, str]) -> None:
        self._places, self._variables = places, variables
        self._original, self._workdir = places.checkout / places.project, places.worktree / places.project
        self._questions = Questions(self._original)

    def plan(self, link_files: Sequence[str]) -> Plan:
        """It is empty, and no process starts, if the project has no Python and no environment is active."""
        checkout, worktree = self._places.checkout, self._places.worktree
        # In the worktree: a task may have added Python, and a node's mirror has no files.
        folders = dict(entry for top in {self._workdir, worktree} for entry in _listings(top, _DEPTH))
        homes = list(dict.fromkeys([self._workdir, worktree]))
        linked = [path for pattern in link_files for path in sorted(self._original.glob(pattern))]
        usual = [home / name for home in homes for name in VENV_NAMES]
        main = [*(worktree / path.relative_to(checkout) for path in linked), *usual]
        nested = [folder / name for folder in sorted(folders) for name in VENV_NAMES]
        sources = {target: checkout / target.relative_to(worktree) for target in [*main, *nested]}
        sources = {target: source for target, source in sources.items() if is_environment(source)}
        active, names = self._activated(), {name for names in folders.values() for name in names}
        if not (sources or names & _MANIFESTS or active):
            return Plan()

        poetry = [folder / ".venv" for folder in sorted(folders) if "poetry.lock" in folders[folder]]
        locked = next((home / ".venv" for home in homes if _LOCKS & folders.get(home, set())), None)
        if named := self._variables.get("UV_PROJECT_ENVIRONMENT"):
            main.insert(0, self._place(self._original / named, sources, locked))
        for target in poetry:
            if not active and target not in sources:
                sources |= self._poetrys(target)
        first = [self._place(active, sources, locked)] if active else []
        found = [each for target, source in sources.items() if (each := self._environment(source, target))]
        on_path = [*first, *(target for target in main if target in sources or target in usual)]
        if not active and (shell := self._shell(found)):
            own, is_used = [each for each in found if each.target in on_path], self._has_project(shell)
            if is_used or not own:
                is_first = is_used and own and not locked and not any(map(self._has_project, own))
                on_path.insert(0 if is_first else len(on_path), shell.target)
                found.append(shell)
        return Plan(found, list(dict.fromkeys(on_path)), [] if active else poetry)

    def _activated(self) -> Path | None:
        """Conda activates its base environment in every shell, so that says nothing about the project."""
        folders = [self._variables.get("VIRTUAL_ENV")]
        if self._variables.get("CONDA_DEFAULT_ENV") != "base":
            folders.append(self._variables.get("CONDA_PREFIX"))
        return next((Path(each) for each in folders if each and is_environment(Path(each))), None)

    def _place(self, source: Path, sources: dict[Path, Path], locked: Path | None) -> Path:
        """Returns the target for `source`, and adds both to `sources`."""
        checkout, real = self._places.checkout, source.resolve()
        if known := next((target for target in sources if sources[target].resolve() == real), None):
            return known
        if real.is_relative_to(checkout) and real != checkout:
            target = self._places.worktree / real.relative_to(checkout)
        elif locked and locked not in sources and (real / "pyvenv.cfg").exists():
            target = locked
        else:  # Among the project's files, `flake8 .` would report on it.
            target = self._places.aside_for(real)
        sources[target] = source
        return target

    def _poetrys(self, target: Path) -> dict[Path, Path]:
        """By default, Poetry keeps a project's environment in its cache."""
        project = self._places.checkout / target.parent.relative_to(self._places.worktree)
        source = self._questions.poetrys_environment(project) if (project / "poetry.lock").exists() else None
        return {target: source} if source and (source / "pyvenv.cfg").exists() else {}

    def _environment(self, source: Path, target: Path) -> Environment | None:
        source = source.resolve()
        if (source / "pyvenv.cfg").exists():
            uses_system = SYSTEM_SITE.search(read_exactly(source / "pyvenv.cfg"))
            python = self._questions.interpreter(source / "bin/python") if uses_system else None
            return Environment(source, target, is_copy=True, python=python)
        python = self._questions.interpreter(source / "bin/python")
        return Environment(source, target, is_copy=False, python=python) if python else None

    def _shell(self, found: Sequence[Environment]) -> Environment | None:
        """Returns one for the Python on PATH, unless it is among those `found`."""
        path = self._variables.get("PATH")
        program = shutil.which("python3", path=path) or shutil.which("python", path=path)
        python = self._questions.interpreter(program) if program else None
        if not python or python.prefix.resolve() in (each.source for each in found):
            return None
        source = python.prefix.resolve()
        return Environment(source, self._places.aside_for(source), is_copy=False, python=python)

    def _has_project(self, environment: Environment) -> bool:
        checkout, source = self._places.checkout, environment.source
        relocation = Relocation({source: source, checkout: self._places.aside})  # Any other folder will do.
        builder = Builder(environment.target, checkout, self._original, relocation)
        return builder.has_project(environment.sites())


def _listings(folder: Path, depth: int) -> Iterator[tuple[Path, set[str]]]:
    """Yields the project's folders down to `depth`, each with the names in it."""
    with suppress(OSError), os.scandir(folder) as scan:
        entries = [each for each in scan if not each.name.startswith(".") and each.name != "node_modules"]
        if "pyvenv.cfg" not in (names := {each.name for each in entries}):
            yield folder, names
            for entry in entries if depth else ():
                if entry.is_dir(follow_symlinks=False):
                    yield from _listings(Path(entry.path), depth - 1)
