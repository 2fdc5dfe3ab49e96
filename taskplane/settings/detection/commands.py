"""Detects the commands that build, lint and test a project, from the project's files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from taskplane.settings.files.documents import parse_json
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text

NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
PYTHON_LOCKS = {"uv.lock": "uv run", "poetry.lock": "poetry run"}
VENV_NAMES = (".venv", "venv")
_NODE_MARKERS = NODE_LOCKS | {"pnpm-workspace.yaml": "pnpm"}
_COMPILERS = {"Cargo.toml": "cargo build", "go.mod": "go build ./..."}
_GENERATORS = ("generate", "codegen", "gen")
# Vitest and others watch by default only in a terminal, which no check has.
_WATCHES = re.compile(
    r"--watch(All)?(=true)?(?![\w=-])|\b(vitest (watch|dev)|(react-scripts|craco|ng) test|nodemon)\b"
    r"|\b(vitest|mocha|ava|tsc)\b[^&;|]* -w\b"
)
_RUNS_ONCE = re.compile(r"--watch(All)?[= ]false|--no-watch|\bCI=(true|1)\b.*(react-scripts|craco)")
_NO_WATCH_FLAGS = {
    "jest": "--no-watch --no-watchAll",
    "react-scripts": "--watchAll=false",
    "craco": "--watchAll=false",
    "ng": "--watch=false",
    "vitest": "--run",
    "mocha": "--no-watch",
}


def detect_test_commands(root: Path) -> tuple[dict[str, str], list[Problem]]:
    """Return the test commands by name, and a warning for each file that could not be read."""
    commands: dict[str, str] = {}
    warnings = []
    for detect in (_make_tests, _node_tests, _python_tests, _compiler_tests):
        try:
            commands |= detect(root)
        except UserError as error:
            warnings.append(Problem(f"{error}; no test command was taken from it"))
        if "make" in commands:  # A project's `make test` runs its other tools in the way that it wants.
            break
    return commands, warnings


def generator_commands(root: Path, files: Sequence[str]) -> list[str]:
    """Return the project's commands that may generate `files`, or other sources that git ignores."""
    with suppress(UserError):
        recipes = make_recipes(root)
        targets = [name for name in (*files, *_GENERATORS, "build") if name in recipes]
        scripts = _script_commands(root, (*_GENERATORS, "build"))
        return [*(f"make {name}" for name in targets), *scripts.values()]
    return []


def detect_build(root: Path) -> list[str]:
    with suppress(UserError):  # The project's own tools will report a file that cannot be read.
        if "build" in make_recipes(root):
            return ["make build"]
        compilers = [command for file, command in _COMPILERS.items() if (root / file).is_file()]
        return [*_script_commands(root, ("build",)).values(), *compilers]
    return []


def detect_build_and_lint(root: Path) -> list[str]:
    """Return the project's own build and lint commands, or else the usual ones of its language."""
    with suppress(UserError):
        if targets := [f"make {name}" for name in ("build", "lint") if name in make_recipes(root)]:
            return targets
        commands = [*detect_build(root), *_script_commands(root, ("lint",)).values()]
        if any(root.glob("*ruff.toml")) or "[tool.ruff" in file_text(root, "pyproject.toml"):
            commands.append("ruff check .")
        if (root / "go.mod").is_file():
            commands.append("go vet ./...")
        return commands
    return []


def file_text(root: Path, name: str) -> str:
    return read_text(root / name) if (root / name).is_file() else ""


def _by_lock_file(root: Path, choices: dict[str, str], default: str) -> str:
    """Choose by the nearest lock file, up to the repository's root, where a monorepo keeps it."""
    folders = [root, *root.parents]
    top = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (choices[lock] for folder in folders[: top + 1] for lock in choices if (folder / lock).exists())
    return next(found, default)


def _makefile(root: Path) -> str:
    return file_text(root, "GNUmakefile") or file_text(root, "makefile") or file_text(root, "Makefile")


def make_recipes(root: Path) -> dict[str, str]:
    """Map each target of the Makefile to the text of its prerequisites and commands."""
    rules = re.findall(r"^([\w./\- ]++):(?!:*=)(.*(?:\n\t.*)*)", _makefile(root), re.MULTILINE)
    recipes = dict[str, str]()
    for targets, recipe in rules:
        recipes |= {target: recipes.get(target, "") + recipe for target in targets.split()}
    return recipes


def makefile_uses(root: Path, folder: str) -> bool:
    """Whether the Makefile runs programs from `folder`, or assigns it to a variable."""
    name = re.escape(folder)
    return bool(re.search(rf"(?<![\w.-]){name}/bin\b|=\s*(\S*/)?{name}/?\s*$", _makefile(root), re.MULTILINE))


def _make_tests(root: Path) -> dict[str, str]:
    return {"make": "make test"} if "test" in make_recipes(root) else {}


def _node_tests(root: Path) -> dict[str, str]:
    commands, scripts = _script_commands(root, ("build", "test")), node_scripts(root)
    if _watches(scripts.get("build", "")):
        del commands["build"]
    if _watches(scripts.get("test", "")):
        commands["test"] = _single_run(root, scripts)
    return commands


def _watches(script: str) -> bool:
    return bool(_WATCHES.search(script)) and not _RUNS_ONCE.search(script)


def _single_run(root: Path, scripts: dict[str, str]) -> str:
    """Return a command that runs the tests once, for a project whose test script watches for changes."""
    manager = node_manager(root)
    for name in ("test:ci", "test:run", "test:once", "test-ci"):
        if name in scripts and not _watches(scripts[name]):
            return f"{manager} run {name}"
    last = re.split("&&|;", scripts["test"])[-1]
    for program, flags in _NO_WATCH_FLAGS.items():
        if re.search(rf"\b{program}\b", last):
            return f"{manager} run test {'-- ' if manager == 'npm' else ''}{flags}"
    raise UserError("package.json: its test script watches for changes, and so would never end")


def node_scripts(root: Path) -> dict[str, str]:
    scripts = _package_json(root).get("scripts")
    if not isinstance(scripts, dict):
        return {}
    # `npm init` writes a test script that only fails.
    return {name: str(text) for name, text in scripts.items() if text and "no test" not in str(text)}


def node_manager(root: Path) -> str:
    named = str(_package_json(root).get("packageManager")).partition("@")[0]
    return _by_lock_file(root, _NODE_MARKERS, named if named in NODE_LOCKS.values() else "npm")


def _package_json(root: Path) -> dict[str, Any]:
    return parse_json(file_text(root, "package.json"), "package.json").data


def _script_commands(root: Path, wanted: tuple[str, ...]) -> dict[str, str]:
    scripts = node_scripts(root)
    return {name: f"{node_manager(root)} run {name}" for name in wanted if name in scripts}


def uses_pytest(root: Path) -> bool:
    manifests = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
    markers = ("pytest.ini", "conftest.py", "tests/conftest.py", "tests/**/test_*.py", "test_*.py")
    return any(any(root.glob(marker)) for marker in markers) or any(
        "pytest" in file_text(root, name) for name in manifests
    )


def python_runner(root: Path) -> str:
    """Return the prefix that runs a command in the project's environment, such as `uv run`, or "" for pip."""
    return _by_lock_file(root, PYTHON_LOCKS, "")


def _python_tests(root: Path) -> dict[str, str]:
    if not uses_pytest(root):
        return {}
    if runner := python_runner(root):
        return {"pytest": f"{runner} pytest"}
    pythons = (f"{name}/bin/python" for name in VENV_NAMES if (root / name / "bin/pytest").exists())
    return {"pytest": f"{next(pythons, 'python3')} -m pytest"}


def _compiler_tests(root: Path) -> dict[str, str]:
    tests = (("Cargo.toml", "cargo", "cargo test"), ("go.mod", "go", "go test ./..."))
    return {name: command for file, name, command in tests if (root / file).is_file()}
