"""The linters and type checkers that a project configures, as commands that change no file."""

import re
from contextlib import suppress
from pathlib import Path

from taskplane.settings.detection.commands import (
    file_text,
    make_recipes,
    node_manager,
    node_scripts,
    python_runner,
)
from taskplane.util.errors import UserError

_OWN_NAMES = ("lint", "typecheck", "type-check", "check-types", "types")
_NODE_RUNNERS = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bun run"}
# A command that fixes what it finds passes on code that is committed without the fix.
_UNFIT = re.compile(r"--(fix|write|apply|watch)\b")
# Task folders are Markdown, and would fail these although the trial, which has none, passes.
_READS_MARKDOWN = re.compile(r"markdownlint|prettier\b[^&|;]*(\s\.(\s|$)|\bmd\b)")


def detect_linters(root: Path) -> dict[str, str]:
    """Commands by name. A tool is left out if the project's tests or its own lint command run it."""
    with suppress(UserError):  # Detecting the tests has warned of a file that cannot be read.
        manager, recipes = node_manager(root), make_recipes(root)
        own, covered = dict[str, str](), ""
        for start, texts in (("make", recipes), (f"{manager} run", node_scripts(root))):
            tests = texts.get("pretest", "") + " " + texts.get("test", "")
            covered += f" {tests}"
            for name in (each for each in _OWN_NAMES if each in texts and each not in own):
                text = _with_what_it_calls(name, texts)
                if _names(tests, name):
                    covered += f" {text}"
                elif not (_UNFIT.search(text) or _READS_MARKDOWN.search(text)):
                    own[name], covered = f"{start} {name}", f"{covered} {text}"
        tools = _python_tools(root) | _node_tools(root, _NODE_RUNNERS[manager]) | _compiler_tools(root)
        return own | {name: command for name, command in tools.items() if not _names(covered, name)}
    return {}


def _names(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w:-]){re.escape(word)}(?![\w:-])", text))


def _with_what_it_calls(name: str, texts: dict[str, str]) -> str:
    return " ".join(text for other, text in texts.items() if other == name or _names(texts[name], other))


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
        name: f"{python_runner(root)} {command}".strip()
        for name, (command, files) in tools.items()
        if is_configured(name, files)
    }


def _node_tools(root: Path, runner: str) -> dict[str, str]:
    tools = {}
    if any(root.glob("eslint.config.*")) or any(root.glob(".eslintrc*")):
        tools["eslint"] = f"{runner} eslint ."
    if (root / "tsconfig.json").is_file():
        tools["tsc"] = f"{runner} tsc --noEmit"
    return tools


def _compiler_tools(root: Path) -> dict[str, str]:
    tools = {}
    if (root / "Cargo.toml").is_file():
        tools["clippy"] = "cargo clippy -- -D warnings"  # Without that, a warning passes.
    if (root / "go.mod").is_file():
        tools["vet"] = "go vet ./..."
    return tools
