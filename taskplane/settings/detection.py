"""How a project is built, linted and tested, as far as its files tell."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from taskplane.errors import Problem, UserError
from taskplane.files import read_text
from taskplane.git.repository import Repository
from taskplane.roots import RepoRoot
from taskplane.settings.documents import parse_json

NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
PYTHON_LOCKS = {"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest"}
VENV_NAMES = (".venv", "venv")


def detect_test_commands(root: Path) -> tuple[dict[str, str], list[Problem]]:
    """Commands by name, and a warning for each file that could not be read."""
    commands: dict[str, str] = {}
    warnings = []
    for detect in DETECTORS:
        try:
            commands |= detect(root)
        except UserError as error:
            warnings.append(Problem(f"{error}; no test command was taken from it"))
        if "make" in commands:  # A project's `make test` runs its other tools in the way that it wants.
            break
    return commands, warnings


def generated_version_files(root: Path) -> list[str]:
    """Returns gitignore patterns for those that setuptools-scm or hatch-vcs wrote, which packages import."""
    found = (path for depth in ("*", "*/*", "*/*/*") for path in root.glob(f"{depth}/*version*.py"))
    paths = [str(path.relative_to(root)) for path in found if re.fullmatch(r"_*version_*", path.stem)]
    inits = {path: str(Path(path).with_name("__init__.py")) for path in paths}
    with suppress(UserError):  # There may be no repository yet.
        ignored = Repository(RepoRoot(root)).ignored([*paths, *inits.values()]) if paths else set()
        return [f"/{path}" for path in sorted(paths) if path in ignored and inits[path] not in ignored]
    return []


def detect_build(root: Path) -> list[str]:
    with suppress(UserError):  # The project's own tools will say what is wrong with such a file.
        if "build" in _targets(root):
            return ["make build"]
        compilers = [*["cargo build"] * bool(_rust(root)), *["go build ./..."] * bool(_go(root))]
        return [*_scripts(root, ("build",)).values(), *compilers]
    return []


def detect_build_and_lint(root: Path) -> list[str]:
    """What the project's own files name for these, or else what its language has."""
    with suppress(UserError):
        if own := [f"make {name}" for name in ("build", "lint") if name in _targets(root)]:
            return own
        has_ruff = any(root.glob("*ruff.toml")) or "[tool.ruff" in _text(root, "pyproject.toml")
        return [
            *detect_build(root),
            *_scripts(root, ("lint",)).values(),
            *["ruff check ."] * has_ruff,
            *["go vet ./..."] * bool(_go(root)),
        ]
    return []


def _text(root: Path, name: str) -> str:
    return read_text(root / name) if (root / name).is_file() else ""


def _by_lock_file(root: Path, choices: dict[str, str], default: str) -> str:
    """The packages of a monorepo share the one at its top."""
    folders = [root, *root.parents]
    top = next((index for index, each in enumerate(folders) if (each / ".git").exists()), 0)
    found = (
        choice for each in folders[: top + 1] for lock, choice in choices.items() if (each / lock).exists()
    )
    return next(found, default)


def _targets(root: Path) -> set[str]:
    text = _text(root, "GNUmakefile") or _text(root, "makefile") or _text(root, "Makefile")
    rules = re.findall(r"^([\w.\- ]++):(?!:*=)", text, re.MULTILINE)
    return {target for targets in rules for target in targets.split()}


def _make(root: Path) -> dict[str, str]:
    return {"make": "make test"} if "test" in _targets(root) else {}


def _node(root: Path) -> dict[str, str]:
    return _scripts(root, ("build", "test"))


def _scripts(root: Path, wanted: tuple[str, ...]) -> dict[str, str]:
    manifest = parse_json(_text(root, "package.json"), "package.json").data
    if not isinstance(scripts := manifest.get("scripts"), dict):
        return {}
    named = str(manifest.get("packageManager")).partition("@")[0]
    manager = _by_lock_file(root, NODE_LOCKS, named if named in NODE_LOCKS.values() else "npm")
    # `npm init` writes a test script that only fails.
    names = [name for name in wanted if scripts.get(name) and "no test" not in str(scripts[name])]
    return {name: f"{manager} run {name}" for name in names}


def _python(root: Path) -> dict[str, str]:
    manifests = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
    markers = ("pytest.ini", "conftest.py", "tests/conftest.py", "tests/**/test_*.py", "test_*.py")
    if any(any(root.glob(marker)) for marker in markers) or any(
        "pytest" in _text(root, name) for name in manifests
    ):
        pythons = (f"{name}/bin/python" for name in VENV_NAMES if (root / name / "bin/pytest").exists())
        return {"pytest": _by_lock_file(root, PYTHON_LOCKS, f"{next(pythons, 'python3')} -m pytest")}
    return {}


def _rust(root: Path) -> dict[str, str]:
    return {"cargo": "cargo test"} if (root / "Cargo.toml").is_file() else {}


def _go(root: Path) -> dict[str, str]:
    return {"go": "go test ./..."} if (root / "go.mod").is_file() else {}


DETECTORS: tuple[Callable[[Path], dict[str, str]], ...] = (_make, _node, _python, _rust, _go)
