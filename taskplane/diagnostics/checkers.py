"""The type checkers: which config asks for each, how it is run, and how its output reads."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal, TypeVar

from pydantic import ValidationError

from taskplane.diagnostics.codebase import Codebase, ToolError
from taskplane.diagnostics.findings import Diagnostic, Findings
from taskplane.util.files import read_text
from taskplane.util.model import Model

Answer = TypeVar("Answer", bound=Model)

_TSCONFIG = "tsconfig.json"
_TSC_LINE = re.compile(
    r"^(?:(?P<file>\S.*?)\((?P<line>\d+),(?P<column>\d+)\): )?"
    r"(?P<severity>error|warning) (?P<code>TS\d+): (?P<message>.*(?:\n +.*)*)",
    re.MULTILINE,
)
_NOT_BUILT = "TS6305"  # An import from a referenced project, whose declarations only a build writes.
_MYPY_LINE = re.compile(
    r"^(?P<file>[^:\n]+)(?::(?P<line>\d+))?(?::(?P<column>\d+))?: "
    r"(?P<severity>error|warning): (?P<message>.*?)(?:  \[(?P<code>[\w-]+)\])?$",
    re.MULTILINE,
)
_MYPY_OPTIONS = (
    f"--cache-dir={os.devnull}",
    "--no-pretty",
    "--no-color-output",
    "--show-column-numbers",
    "--show-error-codes",
    "--hide-error-end",
)
_FOUND_ERRORS = (1, 2)  # Any other status is that of a crash, or of a config that cannot be read.


@dataclass(frozen=True)
class _Checker:
    name: str
    configs: Mapping[str, str]  # By a file's name, a pattern for the line that makes it this tool's config.
    check: Callable[[Codebase, Path], Findings]

    def outermost_configs(self, codebase: Codebase) -> list[Path]:
        """One for each folder. A config further in is for the outer one to include, or a test's sample."""
        configs = {path.parent: path for path in codebase.files if self._is_config(path)}
        return [config for home, config in configs.items() if configs.keys().isdisjoint(home.parents)]

    def _is_config(self, path: Path) -> bool:
        pattern = self.configs.get(path.name)
        return pattern is not None and bool(re.search(pattern, read_text(path, "replace"), re.MULTILINE))


def run_checkers(codebase: Codebase) -> Findings:
    found = Findings()
    for checker in _CHECKERS:
        for config in checker.outermost_configs(codebase):
            if codebase.find(checker.name, config.parent):
                found.add(checker.check(codebase, config.parent))
            else:
                found.unchecked.append(
                    f"{checker.name} is not installed, but {codebase.shown(config)} asks for it"
                )
    return found


class _Reference(Model):
    path: str


class _TsProject(Model):
    files: tuple[str, ...] = ()
    references: tuple[_Reference, ...] = ()


def _tsc(codebase: Codebase, home: Path) -> Findings:
    projects, found = _ts_projects(codebase, home), []
    for config, project in projects.items():
        if project.files or not project.references:
            # Even with --noEmit, an incremental project writes its build info.
            with tempfile.TemporaryDirectory() as scratch:
                options = ("--pretty", "false", "--incremental", "--tsBuildInfoFile", f"{scratch}/info")
                done = codebase.run(home, "tsc", "--noEmit", "--project", str(config), *options)
            found += _read_lines(codebase, home, done, _TSC_LINE)
    files = [(config.parent / name).resolve() for config, each in projects.items() for name in each.files]
    if not (files or found):
        raise ToolError("tsc", f"found no file to check in {codebase.shown(home / _TSCONFIG)}")
    reached = {folder for file in files for folder in file.parents}
    inner = [path for path in codebase.files if path.name == _TSCONFIG and home in path.parent.parents]
    unchecked = [
        f"{codebase.shown(config)} is left out by {codebase.shown(home / _TSCONFIG)}"
        for config in inner
        if config.parent.resolve() not in reached
    ]
    unchecked += [
        f"{each.file} imports from a project that is not built" for each in found if each.code == _NOT_BUILT
    ]
    return Findings(["tsc"], [each for each in found if each.code != _NOT_BUILT], unchecked)


def _ts_projects(codebase: Codebase, home: Path) -> dict[Path, _TsProject]:
    """Its own, and those that it refers to: alone, one that only lists others passes without a look."""
    projects, waiting = {}, [home.resolve() / _TSCONFIG]
    while waiting:
        if (config := waiting.pop()) not in projects:
            shown = codebase.run(home, "tsc", "--showConfig", "--project", str(config))
            # If the config is faulty, the check says how.
            projects[config] = _TsProject() if shown.returncode else _read_json(shown, _TsProject)
            targets = [(config.parent / each.path).resolve() for each in projects[config].references]
            waiting += [target / _TSCONFIG if target.is_dir() else target for target in targets]
    return projects


def _mypy(codebase: Codebase, home: Path) -> Findings:
    done = codebase.run(home, "mypy", *_MYPY_OPTIONS)
    if "Missing target" in done.stderr:  # Its config names no files.
        done = codebase.run(home, "mypy", *_MYPY_OPTIONS, ".")
    return Findings(["mypy"], _read_lines(codebase, home, done, _MYPY_LINE))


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


class _PyrightSummary(Model):
    files_analyzed: int


class _PyrightReport(Model):
    general_diagnostics: tuple[_PyrightDiagnostic, ...]
    summary: _PyrightSummary


def _pyright(codebase: Codebase, home: Path) -> Findings:
    done = codebase.run(home, "pyright", "--outputjson")
    report = _read_json(done, _PyrightReport)
    if not report.summary.files_analyzed:
        raise ToolError("pyright", "found no file to check", done.stderr)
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
        for each in report.general_diagnostics
        if each.severity != "information"
    ]
    return Findings(["pyright"], _if_complete(done, found))


def _read_lines(
    codebase: Codebase, home: Path, done: CompletedProcess[str], line: re.Pattern[str]
) -> list[Diagnostic]:
    found = []
    for match in line.finditer(done.stdout):
        file = match["file"] and codebase.shown(home / match["file"])
        found.append(Diagnostic.model_validate({**match.groupdict(), "file": file, "tool": done.args[0]}))
    return _if_complete(done, found)


def _read_json(done: CompletedProcess[str], model: type[Answer]) -> Answer:
    try:
        return model.model_validate_json(done.stdout)
    except ValidationError:
        raise _failure(done) from None


def _if_complete(done: CompletedProcess[str], found: list[Diagnostic]) -> list[Diagnostic]:
    """A tool that fails, and names no error as the cause, has not checked the code."""
    is_explained = done.returncode in _FOUND_ERRORS and any(each.severity == "error" for each in found)
    if done.returncode and not is_explained:
        raise _failure(done)
    return found


def _failure(done: CompletedProcess[str]) -> ToolError:
    how = f"exited with status {done.returncode} and gave no full report"
    return ToolError(done.args[0], how, done.stderr.strip() or done.stdout)


_CHECKERS = (
    _Checker("tsc", {_TSCONFIG: ""}, _tsc),
    _Checker(
        "mypy",
        {
            "mypy.ini": "",
            ".mypy.ini": "",
            "pyproject.toml": r"^\s*\[+tool\.mypy\b",
            "setup.cfg": r"^\[mypy\]",
        },
        _mypy,
    ),
    _Checker("pyright", {"pyrightconfig.json": "", "pyproject.toml": r"^\s*\[+tool\.pyright\b"}, _pyright),
)
