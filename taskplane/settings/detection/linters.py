"""Detects the linters and type checkers that a project configures, as commands that change no file."""

import re
from contextlib import suppress
from pathlib import Path

from taskplane.settings.detection import commands
from taskplane.settings.detection.commands import file_text
from taskplane.util.errors import UserError

_LINT_SCRIPTS = ("lint", "typecheck", "type-check", "check-types", "types")
_NODE_RUNNERS = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bun run"}
# A command that fixes what it finds passes on code that is committed without the fix.
_FIXES_OR_WATCHES = re.compile(r"--(fix|write|apply|watch)\b")
# A Markdown linter passes the trial, which has no task folders, but would fail on them in a batch.
_READS_MARKDOWN = re.compile(r"markdownlint|prettier\b[^&|;]*(\s\.(\s|$)|\bmd\b)")


def detect_linters(root: Path) -> dict[str, str]:
    """Return lint commands by name, without the tools that the test or lint scripts already run."""
    with suppress(UserError):  # Detecting the tests has warned of a file that cannot be read.
        manager = commands.node_manager(root)
        scripted: dict[str, str] = {}
        covered = ""  # The text of every script that will run.
        runners = {"make": commands.make_recipes(root), f"{manager} run": commands.node_scripts(root)}
        for runner, scripts in runners.items():
            tests = scripts.get("pretest", "") + " " + scripts.get("test", "")
            covered += f" {tests}"
            for name in _LINT_SCRIPTS:
                if name not in scripts or name in scripted:
                    continue
                text = _with_called_scripts(name, scripts)
                if _mentions(tests, name):
                    covered += f" {text}"
                elif not (_FIXES_OR_WATCHES.search(text) or _READS_MARKDOWN.search(text)):
                    scripted[name] = f"{runner} {name}"
                    covered += f" {text}"
        tools = _python_tools(root) | _other_tools(root, _NODE_RUNNERS[manager])
        return scripted | {name: command for name, command in tools.items() if not _mentions(covered, name)}
    return {}


def _mentions(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w:-]){re.escape(word)}(?![\w:-])", text))


def _with_called_scripts(name: str, scripts: dict[str, str]) -> str:
    called = (other for other in scripts if other == name or _mentions(scripts[name], other))
    return " ".join(scripts[other] for other in called)


def _python_tools(root: Path) -> dict[str, str]:
    settings = "\n".join(file_text(root, name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))

    def is_configured(section: str, files: str) -> bool:
        return bool(re.search(rf"^\[(tool\.)?{section}\b", settings, re.MULTILINE)) or any(root.glob(files))

    has_targets = re.search(
        r"^\[(tool\.)?mypy\]\n(?:(?!\[).*\n)*?(files|packages|modules) *=",
        f"{settings}\n{file_text(root, 'mypy.ini')}\n{file_text(root, '.mypy.ini')}",
        re.MULTILINE,
    )
    sources = "src" if (root / "src").is_dir() else "."
    tools = {
        "ruff": ("ruff check --no-fix .", "*ruff.toml"),
        "flake8": ("flake8", ".flake8"),
        "mypy": ("mypy" if has_targets else f"mypy {sources}", "*mypy.ini"),
        "pyright": ("pyright", "pyrightconfig.json"),
    }
    return {
        name: f"{commands.python_runner(root)} {command}".strip()
        for name, (command, files) in tools.items()
        if is_configured(name, files)
    }


def _other_tools(root: Path, node_runner: str) -> dict[str, str]:
    tools = {}
    if any(root.glob("eslint.config.*")) or any(root.glob(".eslintrc*")):
        tools["eslint"] = f"{node_runner} eslint ."
    if (root / "tsconfig.json").is_file():
        tools["tsc"] = f"{node_runner} tsc --noEmit"
    if (root / "Cargo.toml").is_file():
        tools["clippy"] = "cargo clippy -- -D warnings"  # By default, clippy exits 0 on a warning.
    if (root / "go.mod").is_file():
        tools["vet"] = "go vet ./..."
    return tools
