"""Running one check command, and finding out which tests it failed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.checks.excerpt import excerpt
from taskplane.checks.junit import read_reports
from taskplane.checks.later_steps import skips_later_steps
from taskplane.checks.report import TestReport, merged, numbered
from taskplane.checks.runners.output import read_output
from taskplane.core.models.check_results import CheckResult
from taskplane.settings.models.config import Config
from taskplane.util.redaction import redacted
from taskplane.util.text import with_newlines
from taskplane.worktrees.shell import CommandRun, WorktreeShell

MAX_OUTPUT_BYTES = 8 * 1024 * 1024
_LONGEST_LINE = 1000  # Some patterns take quadratic time.
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")  # In the default `repr` of a test's parameter.
_COLLECTION_ERROR = re.compile(r"!+ Interrupted: \d+ errors? during collection")
_PYTEST_FAILED = re.compile(r"(=+ )?\d+ failed\b.* in [\d.]+s")
# A runner that stops early by default, and the flag that makes it continue. It fails all the same.
_CONTINUE_FLAGS = (
    (r"\bcargo (\+\S+ )?(test|nextest run)(?!\S)(?!.*(fail-fast|--max-fail))", "--no-fail-fast"),
    (r"(?<![\w.-])mvnw?(?= )(?!.* (-fae|-ff|--fail-))(?!.*\b(install|deploy)\b)", "--fail-at-end"),
    (r"\bpnpm (-r|--recursive)(?= (run )?test\b)(?!.*bail)", "--no-bail"),
)


@dataclass(frozen=True)
class _Reading:
    result: CheckResult
    tests: TestReport
    lines: list[str]


def run_check(
    site: WorktreeShell, command: str, config: Config, log: Path, variables: Mapping[str, str]
) -> CheckResult:
    """Only the command as it is written decides the status. A second run can only name more tests."""
    first = fullest = _run(site, command, config, log, variables)
    if first.result.status != "failed":
        return first.result
    if first.tests.cut_short or not first.tests.failed:
        second_command, second_variables = _continuing(site, command, variables, first)
        if (second_command, second_variables) != (command, variables):
            second = _run(site, second_command, config, log, second_variables)
            # Not every command works twice in one tree.
            if second.tests.failed and set(first.tests.failed) <= set(second.tests.failed):
                fullest = second
    return first.result.model_copy(
        update={
            "failed_tests": fullest.tests.failed,
            "test_count": fullest.tests.count,
            "cut_short": fullest.tests.cut_short or skips_later_steps(command, fullest.lines, site.workdir),
            "output": excerpt(fullest.lines),
        }
    )


def _continuing(
    site: WorktreeShell, command: str, variables: Mapping[str, str], first: _Reading
) -> tuple[str, Mapping[str, str]]:
    """The command and variables with which the runner continues after a failure, as far as there are any."""
    more = []
    if any(map(_COLLECTION_ERROR.match, first.lines)):
        more.append("--continue-on-collection-errors")
    if not first.tests.failed and any(map(_PYTEST_FAILED.match, first.lines)):
        more.append("-rfE")  # The project's options leave the failures out of the summary.
    if more:
        options = {**site.environment(), **variables}.get("PYTEST_ADDOPTS", "")
        variables = {**variables, "PYTEST_ADDOPTS": " ".join([options, *more])}
    for runner, flag in _CONTINUE_FLAGS if first.tests.cut_short else ():
        command = re.sub(runner, rf"\g<0> {flag}", command)
    return command, variables


def _run(
    site: WorktreeShell, command: str, config: Config, log: Path, variables: Mapping[str, str]
) -> _Reading:
    started = site.worktree.git_dir / "taskplane-check"  # File times come from a clock of their own.
    started.touch()
    try:
        run = site.run(command, "check", config, log, variables)
    finally:
        site.end("check")
    if (result := run.result(site.repo)).status != "failed":
        return _Reading(result, TestReport(), [])
    tree = site.worktree.path
    text, is_whole = _output(run)
    lines = [line[:_LONGEST_LINE].rstrip() for line in _relative(text, tree).rstrip().split("\n")]
    written = read_reports(tree, command, started.stat().st_mtime_ns)
    written = replace(written, failed=tuple(_relative(redacted(name), tree) for name in written.failed))
    tests = merged(written, read_output(lines))
    names = numbered(_ADDRESS.sub("0x", name) for name in tests.failed)
    cut_short = tests.cut_short or not (is_whole or written.count)
    return _Reading(result, TestReport(names, tests.count, cut_short), lines)


def _output(run: CommandRun) -> tuple[str, bool]:
    """The redacted output, or its end if it is too long, and whether that is all of it."""
    with run.log.open("rb") as log:
        start = max(run.offset, log.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES)
        log.seek(start)
        text = log.read(MAX_OUTPUT_BYTES).decode(errors="replace")
    return redacted(with_newlines(text)), start == run.offset


def _relative(text: str, tree: Path) -> str:
    """A test must have the same name in whichever folder it runs."""
    for folder in sorted({str(tree), str(tree.resolve())}, key=len, reverse=True):
        text = text.replace(f"file://{folder}/", "").replace(f"{folder}/", "")
    return text
