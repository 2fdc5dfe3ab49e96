"""Running one check command, and finding out which tests it failed."""

import re
from collections.abc import Mapping
from pathlib import Path

from taskplane.batch.checks import CheckResult
from taskplane.checks.junit import read_reports
from taskplane.settings.config import Config
from taskplane.worktrees.site import Site

# The flags of test runners, and what pytest says when its config has one.
_STOPS_EARLY = re.compile(r"--(exitfirst|maxfail|bail|fail-fast)\b|-failfast\b|stopping after \d+ failures?")


def run_check(
    site: Site, command: str, config: Config, log: Path, variables: Mapping[str, str]
) -> CheckResult:
    started = site.worktree.git_dir / "taskplane-check"  # File times come from a clock of their own.
    started.touch()
    try:
        run = site.run(command, "check", config, log, variables)
    finally:
        site.end("check")
    if (result := run.result(site.repo)).status != "failed":
        return result
    report = read_reports(site.worktree.path, command, started.stat().st_mtime_ns)
    cut_short = report.nothing_ran or bool(_STOPS_EARLY.search(f"{command}\n{run.output}"))
    return result.model_copy(
        update={"failed_tests": report.failed, "test_count": report.count, "cut_short": cut_short}
    )
