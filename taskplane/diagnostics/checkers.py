"""The type checkers: which config asks for each, how it is run, and how its output reads."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal, TypeVar

from pydantic import ValidationError

from taskplane.diagnostics.codebase import Codebase, ToolError
from taskplane.diagnostics.findings import Diagnostic
from taskplane.files import read_text
from taskplane.model import Model

Answer = TypeVar("Answer", bound=Model)

_TSC_LINE = re.compile(
    r"^(?:(?P<file>\S.*?)\((?P<line>\d+),(?P<column>\d+)\): )?"
    r"(?P<severity>error|warning) (?P<code>TS\d+): (?P<message>.*(?:\n +.*)*)",
    re.MULTILINE,
)
_MYPY_LINE = re.compile(
    r"^(?P<file>[^:\n]+)(?::(?P<line>\d+))?(?::(?P<column>\d+))?: "
    r"(?P<severity>error|warning): (?P<message>.*?)(?:  \[(?P<code>[\w-]+)\])?$",
    re.MULTILINE,
)
_MYPY_FORMAT = ("--no-pretty", "--no-color-output", "--show-column-numbers", "--hide-error-end")


@dataclass(frozen=True)
class Checker:
    name: str
    configs: Mapping[str, str]  # By a file's name, a pattern for the line that makes it this tool's config.
    check: Callable[[Codebase, Path], list[Diagnostic]]

    def homes(self, codebase: Codebase) -> list[Path]:
        """The outermost folders with a config. One further in is its own to include, or a test's sample."""
        folders = {path.parent for path in codebase.files if self._is_config(path)}
        return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))

    def _is_config(self, path: Path) -> bool:
        pattern = self.configs.get(path.name)
        return pattern is not None and bool(re.search(pattern, read_text(path, "replace"), re.MULTILINE))


class _Reference(Model):
    path: str


class _TsConfig(Model):
    files: tuple[str, ...] = ()
    references: tuple[_Reference, ...] = ()


def _tsc(codebase: Codebase, home: Path) -> list[Diagnostic]:
    found = []
    for config in _ts_projects(codebase, home, home / "tsconfig.json", set()):
        # Even with --noEmit, an incremental project writes its build info.
        with tempfile.TemporaryDirectory() as scratch:
            options = ("--pretty", "false", "--incremental", "--tsBuildInfoFile", f"{scratch}/tsbuildinfo")
            done = codebase.run(home, "tsc", "--noEmit", "--project", str(config), *options)
        found += _read_lines(codebase, home, done, _TSC_LINE)
    return found


def _ts_projects(codebase: Codebase, home: Path, config: Path, seen: set[Path]) -> Iterator[Path]:
    """`config` and those that it refers to: alone, one that only lists others passes without a look."""
    seen.add(config)
    shown = codebase.run(home, "tsc", "--showConfig", "--project", str(config))
    project = _TsConfig() if shown.returncode else _read_json(shown, _TsConfig)  # The check names a fault.
    if project.files or not project.references:
        yield config
    for reference in project.references:
        target = (config.parent / reference.path).resolve()
        if (other := target / "tsconfig.json" if target.is_dir() else target) not in seen:
            yield from _ts_projects(codebase, home, other, seen)


def _mypy(codebase: Codebase, home: Path) -> list[Diagnostic]:
    done = codebase.run(home, "mypy", *_MYPY_FORMAT, "--show-error-codes")
    if "Missing target" in done.stderr:  # Its config names no files.
        done = codebase.run(home, *done.args, ".")
    return _read_lines(codebase, home, done, _MYPY_LINE)


class _Position(Model):
    line: int
    character: int


class _Range(Model):
    start: _Position


class _PyrightDiagnostic(Model):
    file: str
    severity: Literal["error", "warning", "information"]
    message: str
    range: _Range | None = None
    rule: str | None = None


class _PyrightReport(Model):
    general_diagnostics: tuple[_PyrightDiagnostic, ...]


def _pyright(codebase: Codebase, home: Path) -> list[Diagnostic]:
    done = codebase.run(home, "pyright", "--outputjson")
    found = [
        Diagnostic(
            file=codebase.shown(home / each.file),
            line=each.range.start.line + 1 if each.range else None,
            column=each.range.start.character + 1 if each.range else None,
            severity=each.severity,
            code=each.rule,
            message=each.message,
            tool="pyright",
        )
        for each in _read_json(done, _PyrightReport).general_diagnostics
        if each.severity != "information"
    ]
    return _explaining(done, found)


def _read_lines(
    codebase: Codebase, home: Path, done: CompletedProcess[str], line: re.Pattern[str]
) -> list[Diagnostic]:
    found = []
    for match in line.finditer(done.stdout):
        file = match["file"] and codebase.shown(home / match["file"])
        found.append(Diagnostic.model_validate({**match.groupdict(), "file": file, "tool": done.args[0]}))
    return _explaining(done, found)


def _read_json(done: CompletedProcess[str], model: type[Answer]) -> Answer:
    try:
        return model.model_validate_json(done.stdout)
    except ValidationError:
        raise _failure(done) from None


def _explaining(done: CompletedProcess[str], found: list[Diagnostic]) -> list[Diagnostic]:
    """A tool that fails and names no error has not checked the code."""
    if done.returncode and not any(each.severity == "error" for each in found):
        raise _failure(done)
    return found


def _failure(done: CompletedProcess[str]) -> ToolError:
    how = f"exited with status {done.returncode} and gave no report"
    return ToolError(done.args[0], how, done.stderr.strip() or done.stdout)


CHECKERS = (
    Checker("tsc", {"tsconfig.json": ""}, _tsc),
    Checker(
        "mypy",
        {
            "mypy.ini": "",
            ".mypy.ini": "",
            "pyproject.toml": r"^\s*\[+tool\.mypy\b",
            "setup.cfg": r"^\[mypy\]",
        },
        _mypy,
    ),
    Checker("pyright", {"pyrightconfig.json": "", "pyproject.toml": r"^\s*\[+tool\.pyright\b"}, _pyright),
)
