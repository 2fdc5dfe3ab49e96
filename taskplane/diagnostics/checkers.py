"""The type checkers: which config files enable each, how to run it, and how to parse its output."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal, TypeVar

from pydantic import AliasPath, Field, ValidationError

from taskplane.diagnostics.codebase import Codebase, ToolError
from taskplane.diagnostics.findings import Diagnostic, Findings
from taskplane.util.files import read_text
from taskplane.util.model import Model

_Report = TypeVar("_Report", bound=Model)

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
_MYPY_CONFIGS = {
    "mypy.ini": "",
    ".mypy.ini": "",
    "pyproject.toml": r"^\s*\[+tool\.mypy\b",
    "setup.cfg": r"^\[mypy\]",
}
_PYRIGHT_CONFIGS = {"pyrightconfig.json": "", "pyproject.toml": r"^\s*\[+tool\.pyright\b"}
_ERROR_STATUSES = (1, 2)  # Any other exit status means a crash or an unreadable config.


@dataclass(frozen=True)
class _Checker:
    name: str
    configs: Mapping[str, str]  # Maps a file name to a pattern that the file must match to be a config.
    check: Callable[[Codebase, Path], Findings]

    def outermost_configs(self, codebase: Codebase) -> list[Path]:
        """Return one config per folder, except nested ones: those are included from above, or are samples."""
        configs = {path.parent: path for path in codebase.files if self._is_config(path)}
        return [config for folder, config in configs.items() if configs.keys().isdisjoint(folder.parents)]

    def _is_config(self, path: Path) -> bool:
        pattern = self.configs.get(path.name)
        return pattern is not None and bool(re.search(pattern, read_text(path, "replace"), re.MULTILINE))


def run_checkers(codebase: Codebase) -> Findings:
    """Run each installed type checker that the codebase has a config for."""
    found = Findings()
    for checker in _CHECKERS:
        for config in checker.outermost_configs(codebase):
            if codebase.find(checker.name, config.parent):
                found.add(checker.check(codebase, config.parent))
            else:
                shown = codebase.display_path(config)
                found.unchecked.append(f"{checker.name} is not installed, but {shown} asks for it")
    return found


class _Reference(Model):
    path: str


class _TsProject(Model):
    files: tuple[str, ...] = ()
    references: tuple[_Reference, ...] = ()


def _run_tsc(codebase: Codebase, folder: Path) -> Findings:
    projects, found = _ts_projects(codebase, folder), []
    for config, project in projects.items():
        if project.files or not project.references:
            # Even with --noEmit, an incremental project writes its build info.
            with codebase.sandbox.scratch_folder() as scratch:
                options = ("--pretty", "false", "--incremental", "--tsBuildInfoFile", f"{scratch}/info")
                result = codebase.run(folder, "tsc", "--noEmit", "--project", str(config), *options)
            found += _parse_lines(codebase, folder, result, _TSC_LINE)
    files = [(path.parent / name).resolve() for path, project in projects.items() for name in project.files]
    if not (files or found):
        raise ToolError("tsc", f"found no file to check in {codebase.display_path(folder / _TSCONFIG)}")
    covered = {parent for file in files for parent in file.parents}
    inner = [path for path in codebase.files if path.name == _TSCONFIG and folder in path.parent.parents]
    unchecked = [
        f"{codebase.display_path(config)} is left out by {codebase.display_path(folder / _TSCONFIG)}"
        for config in inner
        if config.parent.resolve() not in covered
    ]
    unbuilt = [item.file for item in found if item.code == _NOT_BUILT]
    unchecked += [f"{file} imports from a project that is not built" for file in unbuilt]
    return Findings(["tsc"], [item for item in found if item.code != _NOT_BUILT], unchecked)


def _ts_projects(codebase: Codebase, folder: Path) -> dict[Path, _TsProject]:
    """Return the TypeScript project in `folder` and all the projects that it references.

    Checked alone, a project that only lists references passes without any file being read.
    """
    projects, queue = {}, [folder.resolve() / _TSCONFIG]
    while queue:
        if (config := queue.pop()) not in projects:
            result = codebase.run(folder, "tsc", "--showConfig", "--project", str(config))
            # If the config is invalid, the check itself reports why.
            projects[config] = _TsProject() if result.returncode else _parse_json(result, _TsProject)
            targets = [(config.parent / other.path).resolve() for other in projects[config].references]
            queue += [target / _TSCONFIG if target.is_dir() else target for target in targets]
    return projects


def _run_mypy(codebase: Codebase, folder: Path) -> Findings:
    result = codebase.run(folder, "mypy", *_MYPY_OPTIONS)
    if "Missing target" in result.stderr:  # Its config names no files.
        result = codebase.run(folder, "mypy", *_MYPY_OPTIONS, ".")
    return Findings(["mypy"], _parse_lines(codebase, folder, result, _MYPY_LINE))


class _PyrightDiagnostic(Model):
    file: str
    severity: Literal["error", "warning", "information"]
    message: str
    line: int | None = Field(None, validation_alias=AliasPath("range", "start", "line"))
    character: int | None = Field(None, validation_alias=AliasPath("range", "start", "character"))
    rule: str | None = None


class _PyrightReport(Model):
    general_diagnostics: tuple[_PyrightDiagnostic, ...]
    files_analyzed: int = Field(validation_alias=AliasPath("summary", "filesAnalyzed"))


def _run_pyright(codebase: Codebase, folder: Path) -> Findings:
    result = codebase.run(folder, "pyright", "--outputjson")
    report = _parse_json(result, _PyrightReport)
    if not report.files_analyzed:
        raise ToolError("pyright", "found no file to check", result.stderr)
    found = [
        Diagnostic(
            file=codebase.display_path(folder / item.file),
            line=None if item.line is None else item.line + 1,
            column=None if item.character is None else item.character + 1,
            severity=item.severity,
            code=item.rule,
            message=item.message,
            tool="pyright",
        )
        for item in report.general_diagnostics
        if item.severity != "information"
    ]
    return Findings(["pyright"], _require_complete(result, found))


def _parse_lines(
    codebase: Codebase, folder: Path, result: CompletedProcess[str], line: re.Pattern[str]
) -> list[Diagnostic]:
    found = []
    for match in line.finditer(result.stdout):
        file = codebase.display_path(folder / match["file"]) if match["file"] else None
        found.append(Diagnostic.model_validate({**match.groupdict(), "file": file, "tool": result.args[0]}))
    return _require_complete(result, found)


def _parse_json(result: CompletedProcess[str], model: type[_Report]) -> _Report:
    try:
        return model.model_validate_json(result.stdout)
    except ValidationError:
        raise _tool_error(result) from None


def _require_complete(result: CompletedProcess[str], found: list[Diagnostic]) -> list[Diagnostic]:
    """Return `found`, or raise ToolError if the tool failed without reporting an error in the code."""
    explained = result.returncode in _ERROR_STATUSES and any(item.severity == "error" for item in found)
    if result.returncode and not explained:
        raise _tool_error(result)
    return found


def _tool_error(result: CompletedProcess[str]) -> ToolError:
    reason = f"exited with status {result.returncode} and gave no full report"
    return ToolError(result.args[0], reason, result.stderr.strip() or result.stdout)


_CHECKERS = (
    _Checker("tsc", {_TSCONFIG: ""}, _run_tsc),
    _Checker("mypy", _MYPY_CONFIGS, _run_mypy),
    _Checker("pyright", _PYRIGHT_CONFIGS, _run_pyright),
)
