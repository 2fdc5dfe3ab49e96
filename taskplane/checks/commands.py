"""Running one check command, and finding out which tests it failed."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.checks.excerpt import excerpt
from taskplane.checks.junit import read_reports
from taskplane.checks.report import TestReport, merge_reports, number_duplicates
from taskplane.checks.runners.output import read_output
from taskplane.checks.unreached_commands import skips_later_steps
from taskplane.core.models.check_results import CheckResult
from taskplane.sandbox.refusals import with_explanation
from taskplane.settings.models.config import Config
from taskplane.util.files import write_anew
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened, with_newlines
from taskplane.worktrees.shell import Variables, WorktreeShell

MAX_OUTPUT_BYTES = 8 * 1024 * 1024
_MAX_LINE_LENGTH = 1000  # Some patterns take quadratic time.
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
class _ParsedRun:
    result: CheckResult
    tests: TestReport
    lines: list[str]


def run_check(
    shell: WorktreeShell, command: str, config: Config, log: Path, variables: Variables
) -> CheckResult:
    """Run a check. The first run decides the status; a rerun without fail-fast can only name more tests."""
    first = most_complete = _run(shell, command, config, log, variables)
    if first.result.status != "failed":
        return first.result
    if first.tests.cut_short or not first.tests.failed:
        second_command, second_variables = _without_fail_fast(shell, command, variables, first)
        if (second_command, second_variables) != (command, variables):
            log_heading(log, "Rerun without stopping at the first failure, to name every failing test")
            second = _run(shell, second_command, config, log, second_variables)
            # Not every command works twice in one tree.
            if second.tests.failed and set(first.tests.failed) <= set(second.tests.failed):
                most_complete = second
    tests, lines = most_complete.tests, most_complete.lines
    cut_short = tests.cut_short or skips_later_steps(command, lines, shell.workdir)
    details = {"failed_tests": tests.failed, "test_count": tests.count, "cut_short": cut_short}
    output = with_explanation(shell.worktree.sandbox, excerpt(lines), first.result.output)
    return first.result.model_copy(update={**details, "output": output})


def log_heading(log: Path, text: str) -> None:
    with log.open("a", encoding="utf-8") as file:
        file.write(f"\n== {text}\n")


def _without_fail_fast(
    shell: WorktreeShell, command: str, variables: Variables, first: _ParsedRun
) -> tuple[str, Variables]:
    """Return the command and variables that make the test runner continue after a failure, if it can."""
    extra_options = []
    if any(map(_COLLECTION_ERROR.match, first.lines)):
        extra_options.append("--continue-on-collection-errors")
    if not first.tests.failed and any(map(_PYTEST_FAILED.match, first.lines)):
        extra_options.append("-rfE")  # The project's options leave the failures out of the summary.
    if extra_options:
        options = {**shell.full_environment(), **variables}.get("PYTEST_ADDOPTS", "")
        variables = {**variables, "PYTEST_ADDOPTS": " ".join([options, *extra_options])}
    if first.tests.cut_short:
        for runner, flag in _CONTINUE_FLAGS:
            command = re.sub(runner, rf"\g<0> {flag}", command)
    return command, variables


def _run(shell: WorktreeShell, command: str, config: Config, log: Path, variables: Variables) -> _ParsedRun:
    started = shell.worktree.git_dir / "taskplane-check"  # File times can lag behind the system clock.
    write_anew(started, "")
    try:
        run = shell.run(command, "check", config, log, variables)
    finally:
        shell.end_background_processes("check")
    if (result := run.result(shell.repo)).status != "failed":
        return _ParsedRun(result, TestReport(), [])
    tree = shell.worktree.path
    text, is_whole = read_log(run.log, run.offset)
    lines = [
        shortened(line.rstrip(), _MAX_LINE_LENGTH) for line in _strip_folder(text, tree).rstrip().split("\n")
    ]
    written = read_reports(tree, shell.worktree.sandbox.report_files(command), started.stat().st_mtime_ns)
    written = replace(written, failed=tuple(_strip_folder(redacted(name), tree) for name in written.failed))
    tests = merge_reports(written, read_output(lines))
    names = number_duplicates(_ADDRESS.sub("0x", name) for name in tests.failed)
    cut_short = tests.cut_short or not (is_whole or written.count)
    return _ParsedRun(result, TestReport(names, tests.count, cut_short), lines)


def read_log(file: Path, offset: int) -> tuple[str, bool]:
    """Return the redacted output from `offset` on, or its end if it is too long, and whether it is whole."""
    with file.open("rb") as log:
        start = max(offset, log.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES)
        log.seek(start)
        text = log.read(MAX_OUTPUT_BYTES).decode(errors="replace")
    return redacted(with_newlines(text)), start == offset


def _strip_folder(text: str, tree: Path) -> str:
    """Strip the worktree's folder from paths, so that a test has the same name wherever it runs."""
    for folder in sorted({str(tree), str(tree.resolve())}, key=len, reverse=True):
        text = text.replace(f"file://{folder}/", "").replace(f"{folder}/", "")
    return text
