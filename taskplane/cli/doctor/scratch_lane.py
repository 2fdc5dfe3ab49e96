"""Runs setup and verification once in a scratch lane, and reports what the results mean for the batch."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from taskplane.checks.dry_run import CheckDryRun
from taskplane.cli.context import say_aside
from taskplane.cli.doctor.installation import verification_check
from taskplane.cli.doctor.logins import agent_checks
from taskplane.cli.doctor.results import Check, CheckStatus, config_hint, failed_check
from taskplane.cli.doctor.target_batch import TargetBatch
from taskplane.cli.terminal.interrupts import ignore_signals, interrupted_once
from taskplane.core.check_selection import checks_for, with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResult, evaluate
from taskplane.core.ref_names import RefNames
from taskplane.operations.engine_client import make_runtime_folder
from taskplane.settings.files.names import shown_path
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import full_disk, try_lock
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import counted, duration
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.shell import setup_commands, warm_up_commands

Outcome = Literal["passed", "red", "broken", "none", "not_run"]

# This takes the place of a batch ID. It never changes, so a run cleans up after one that was killed.
_RUN_ID = "doctor"
_SLOWDOWN = 2  # While other lanes are busy, a command may take this many times as long.
_OUTPUT_LINES = 10


@dataclass(frozen=True, kw_only=True)
class CommandCheck(Check):
    repo: str
    outcome: Outcome
    commands: Sequence[str] = ()
    seconds: float | None = None
    timeout: float | None = None  # In seconds, for each command.

    def redact(self) -> Check:
        return Check.redact(replace(self, commands=list(map(redacted, self.commands))))


def scratch_lane_checks(batch: TargetBatch, commits: Commits) -> Iterator[Check]:
    workspace = batch.workspace
    paths = RunPaths(workspace, RefNames("scratch", _RUN_ID), batch.config, batch.repo_layout)
    make_runtime_folder(workspace)
    if not (lock := try_lock(workspace.runtime / f"{_RUN_ID}.lock")):
        raise UserError("another `taskplane doctor --overnight` has the scratch lane", hint="wait for it")
    lane = CheckDryRun(paths, batch.effective_config, commits)
    errors = []
    with lock, interrupted_once():
        try:
            lane.open()
            yield from _ScratchRun(batch, paths, lane).checks()
        except UserError as error:
            errors.append(failed_check("lane", error))
        finally:
            ignore_signals()
            try:
                lane.close()
            except UserError as error:
                errors.append(replace(failed_check("teardown", error), status="warning"))
    yield from errors


def _announce(repo: str, commands: Sequence[str]) -> None:
    if commands and sys.stderr.isatty():
        say_aside(redacted(f"Running in the scratch lane{in_repo(repo)}: {'; '.join(commands)}"))


class _ScratchRun:
    def __init__(self, batch: TargetBatch, paths: RunPaths, lane: CheckDryRun) -> None:
        self._batch, self._config, self._paths, self._lane = batch, batch.effective_config, paths, lane
        self._repos = with_needs(self._config, batch.repo_layout.roots)
        self._failed_setups: set[str] = set()
        changed = batch.changed_repos
        # A failure outside these repositories stops none of the batch's tasks.
        self._checked_repos = {*changed, *checks_for(self._config, batch.repo_layout, changed)}
        self._used_repos = with_needs(self._config, [*sorted(self._checked_repos), batch.repo_layout.repo])

    def checks(self) -> Iterator[Check]:
        for repo in self._repos:
            workdir = self._lane.shell(repo).workdir
            commands = [*setup_commands(self._config, repo, workdir), *warm_up_commands(self._config, repo)]
            yield self._downgrade(self._prepare("setup", repo, commands, before=()))
        first_repo = self._batch.tasks[0].repos[0] if self._batch.tasks else self._batch.repo_layout.repo
        yield from agent_checks(self._batch, self._lane.shell(first_repo))
        for repo in self._repos:
            yield from map(self._downgrade, self._verify(repo))
        for repo in self._repos:  # These run last, because the verifier's tree never has their output.
            if before := self._config.worktrees_in(repo).before_task:
                yield self._downgrade(self._prepare("beforeTask", repo, before, before))
        yield from self._disk_space()

    def _task_variables(self) -> Mapping[str, str]:
        """Return the environment variables that the first task would get."""
        layout, task = self._batch.repo_layout, next(iter(self._batch.tasks), None)
        worktree = self._lane.shell(layout.repo).worktree.path
        return {
            "TASKPLANE_TASK_ID": task.id if task else _RUN_ID,
            "TASKPLANE_TASK_DIR": str(worktree / layout.folder_of(task) if task else worktree),
        }

    def _prepare(self, name: str, repo: str, commands: Sequence[str], before: Sequence[str]) -> CommandCheck:
        if skipped := self._skipped(name, repo):
            return skipped
        _announce(repo, commands)
        started = awake()
        if run := self._lane.prepare(repo, before, self._task_variables()):
            self._failed_setups.add(repo)
            return self._failed(name, run.setup_failure(repo), "no worker would start")
        if not commands:
            return CommandCheck(name, "ok", labelled(repo, "no commands"), repo=repo, outcome="none")
        return self._passed(name, repo, commands, awake() - started)

    def _verify(self, repo: str) -> Iterator[CommandCheck]:
        name, config = "verification", self._config
        if not (commands := config.checks_in(repo)):
            yield self._without_commands(repo)
        elif skipped := self._skipped(name, repo):
            yield skipped
        else:
            _announce(repo, commands)
            for result in self._lane.check(repo, commands):
                if result.status == "passed":
                    yield self._passed(name, repo, [result.command], result.seconds)
                else:
                    yield self._failed_verification(result)

    def _without_commands(self, repo: str) -> CommandCheck:
        if repo not in self._batch.changed_repos:
            finding = labelled(repo, "no commands, and no pending task changes its code")
            return CommandCheck("verification", "ok", finding, repo=repo, outcome="none")
        basic = verification_check(self._config, repo)
        check = CommandCheck(**vars(basic), repo=repo, outcome="none")
        if self._config.requires_checks:
            return replace(check, status="failed", finding=f"{basic.finding}, which requireChecks refuses")
        return check

    def _skipped(self, name: str, repo: str) -> CommandCheck | None:
        if not self._failed_setups & {*with_needs(self._config, [repo])}:
            return None
        finding = labelled(repo, "not run, as its setup or that of a repository that it needs has failed")
        return CommandCheck(name, "unknown", finding, repo=repo, outcome="not_run")

    def _failed_verification(self, result: CheckResult) -> CommandCheck:
        """Report a failed check by how the merge queue would treat a task that leaves it failing."""
        if self._config.is_strict:
            check = self._failed("verification", result, "the batch would stop before its first task")
            if result.status == "broken":
                return check
            return replace(check, next=f"{check.next}. To run in spite of it, pass --allow-red-base")
        judgement = evaluate([result], [result], strict=False)
        if not judgement.lands:
            return self._failed("verification", result, "every task would be held")
        if judgement.kind == "known_failures":
            effect = "tasks land unverified if they break no other test"
            return self._failed("verification", result, effect, "warning")
        return self._failed("verification", result, "tasks would land unverified", "warning")

    def _failed(
        self, name: str, result: CheckResult, effect: str, status: CheckStatus = "failed"
    ) -> CommandCheck:
        outcome: Outcome = "red" if result.status == "failed" else "broken"
        first = f"{outcome}: {result}, after {self._format_time(result.seconds)}; {effect}"
        tail = [f"  {line}" for line in result.output.splitlines()[-_OUTPUT_LINES:]]
        check = Check(name, status, "\n".join([first, *tail]), self._hint(result))
        return self._timed(check, result.repo, outcome, [result.command], result.seconds)

    def _timed(
        self, check: Check, repo: str, outcome: Outcome, commands: Sequence[str], seconds: float
    ) -> CommandCheck:
        untimed = CommandCheck(**vars(check), repo=repo, outcome=outcome, commands=commands)
        return replace(untimed, seconds=round(seconds, 1), timeout=self._timeout)

    def _hint(self, result: CheckResult) -> str:
        logs = f"see {shown_path(self._paths.workspace.root, self._paths.logs)}"
        if result.status == "broken" and result.seconds >= self._timeout:
            return f"{config_hint('merge.timeoutMinutes', 'N')}; {logs}"
        return f"fix it and commit, or set `copyFiles` or `setup` if only your checkout can run it; {logs}"

    def _passed(self, name: str, repo: str, commands: Sequence[str], seconds: float) -> CommandCheck:
        shown = ", ".join(f"`{command}`" for command in commands)
        finding = labelled(repo, f"{shown} passed in {self._format_time(seconds)}")
        check = self._timed(Check(name, "ok", finding), repo, "passed", commands, seconds)
        limits = {"merge.timeoutMinutes": self._timeout}
        if name == "verification":  # Workers run the checks too, and print nothing meanwhile.
            limits["stallTimeout"] = self._config.orchestrator.failure.stall_timeout * 60
        for key, limit in limits.items():
            if seconds * _SLOWDOWN > limit:
                finding = f"{check.finding}; while lanes are busy it may exceed {key}"
                return replace(check, status="warning", finding=finding, next=config_hint(key, "N"))
        return check

    def _downgrade(self, check: CommandCheck) -> CommandCheck:
        """Make a failure a warning if no task depends on it. A read-only repository needs only its setup."""
        is_check = check.name == "verification"
        if check.status != "failed" or check.repo in (self._checked_repos if is_check else self._used_repos):
            return check
        unneeded = f"the checks of {check.repo}" if check.repo in self._used_repos else check.repo
        return replace(check, status="warning", finding=f"{check.finding}\nno pending task needs {unneeded}")

    @property
    def _timeout(self) -> float:
        return self._config.orchestrator.merge.timeout_minutes * 60

    def _format_time(self, seconds: float) -> str:
        return f"{duration(seconds)} (limit {duration(self._timeout)})"

    def _disk_space(self) -> Iterator[Check]:
        """Warn if lanes of this size may not fit. The scratch lane's own space is left for the verifier."""
        batch, size = self._batch, sum(map(self._lane.size, self._used_repos))
        max_lanes = batch.overrides.lanes or self._config.orchestrator.orchestrator.max_lanes
        lanes = min(max_lanes, len(batch.tasks) or max_lanes)
        if full := full_disk(map(self._paths.worktree_folder, self._used_repos), size * lanes):
            finding = f"{counted(lanes, 'lane')} of {size >> 20} MiB may not fit in {full.parent}"
            yield Check("disk", "warning", finding, f"make room, or {config_hint('maxLanes', 'N')}")
