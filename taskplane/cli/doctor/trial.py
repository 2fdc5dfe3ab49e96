"""What setup and verification come to in a scratch lane."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from taskplane.checks.dry_run import DryRun
from taskplane.cli.context import say_aside
from taskplane.cli.doctor.basics import verification
from taskplane.cli.doctor.check import Check, Status, failure, set_to
from taskplane.cli.doctor.night import Night
from taskplane.cli.doctor.staff import staff
from taskplane.cli.interrupts import ignore_signals, interrupted_once
from taskplane.core.check_selection import checks_for, with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResult, judge
from taskplane.core.ref_names import RefNames
from taskplane.engine.client import make_runtime_folder
from taskplane.settings.files.names import shown_path
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import full_disk, try_lock
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import counted, duration
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.setup import setup_commands, warm_ups

Outcome = Literal["passed", "red", "broken", "none", "not_run"]

_NAME = (
    "doctor"  # In the place of a batch's ID. It is always the same, so the next run finds what a kill left.
)
_SLOWDOWN = 2  # Beside busy lanes, a command may take this many times as long.
_OUTPUT_LINES = 10


@dataclass(frozen=True, kw_only=True)
class CommandCheck(Check):
    repo: str
    outcome: Outcome
    commands: Sequence[str] = ()
    seconds: float | None = None
    timeout: float | None = None  # In seconds, for each command.

    def public(self) -> Check:
        return Check.public(replace(self, commands=list(map(redacted, self.commands))))


def trial(night: Night, commits: Commits) -> Iterator[Check]:
    workspace = night.workspace
    layout = RunPaths(workspace, RefNames("scratch", _NAME), night.config, night.placement)
    make_runtime_folder(workspace)
    if not (lock := try_lock(workspace.runtime / f"{_NAME}.lock")):
        raise UserError("another `taskplane doctor --overnight` has the scratch lane", hint="wait for it")
    lane = DryRun(layout, night.used_config, commits)
    mishaps = []
    with lock, interrupted_once():
        try:
            lane.open()
            yield from _Trial(night, layout, lane).checks()
        except UserError as error:
            mishaps.append(failure("lane", error))
        finally:
            ignore_signals()
            try:
                lane.close()
            except UserError as error:
                mishaps.append(replace(failure("teardown", error), status="warning"))
    yield from mishaps


def _announce(repo: str, commands: Sequence[str]) -> None:
    if commands and sys.stderr.isatty():
        say_aside(redacted(f"Running in the scratch lane{in_repo(repo)}: {'; '.join(commands)}"))


class _Trial:
    def __init__(self, night: Night, layout: RunPaths, lane: DryRun) -> None:
        self._night, self._config, self._layout, self._lane = night, night.used_config, layout, lane
        self._repos = with_needs(self._config, night.placement.roots)
        self._unready: set[str] = set()
        # Another repository's trouble stops none of these tasks.
        self._checked = {*night.worked_in, *checks_for(self._config, night.placement, night.worked_in)}
        self._used = with_needs(self._config, [*sorted(self._checked), night.placement.repo])

    def checks(self) -> Iterator[Check]:
        for repo in self._repos:
            workdir = self._lane.site(repo).workdir
            commands = [*setup_commands(self._config, repo, workdir), *warm_ups(self._config, repo)]
            yield self._weighed(self._prepare("setup", repo, commands, before=()))
        yield from staff(self._night, self._lane.site(self._first_repo))
        for repo in self._repos:
            yield from map(self._weighed, self._verify(repo))
        for repo in self._repos:  # Last, as the verifier's tree never has what these commands make.
            if before := self._config.worktrees_in(repo).before_task:
                yield self._weighed(self._prepare("beforeTask", repo, before, before))
        yield from self._room()

    @property
    def _first_repo(self) -> str:
        return next((task.repos[0] for task in self._night.tasks), self._night.placement.repo)

    def _task_variables(self) -> Mapping[str, str]:
        """Those of the first task."""
        placement, task = self._night.placement, next(iter(self._night.tasks), None)
        home = self._lane.site(placement.repo).worktree.path
        return {
            "TASKPLANE_TASK_ID": task.id if task else _NAME,
            "TASKPLANE_TASK_DIR": str(home / placement.folder_of(task) if task else home),
        }

    def _prepare(self, name: str, repo: str, commands: Sequence[str], before: Sequence[str]) -> CommandCheck:
        if skipped := self._skipped(name, repo):
            return skipped
        _announce(repo, commands)
        began = awake()
        if run := self._lane.prepare(repo, before, self._task_variables()):
            self._unready.add(repo)
            return self._trouble(name, run.setup_failure(repo), "no worker would start")
        if not commands:
            return CommandCheck(name, "ok", labelled(repo, "no commands"), repo=repo, outcome="none")
        return self._passed(name, repo, commands, awake() - began)

    def _verify(self, repo: str) -> Iterator[CommandCheck]:
        name, config = "verification", self._config
        if not (commands := config.checks_in(repo)):
            yield self._unchecked(repo)
        elif skipped := self._skipped(name, repo):
            yield skipped
        else:
            _announce(repo, commands)
            for each in self._lane.check(repo, commands):
                if each.status == "passed":
                    yield self._passed(name, repo, [each.command], each.seconds)
                else:
                    yield self._judged(each)

    def _unchecked(self, repo: str) -> CommandCheck:
        if repo not in self._night.worked_in:
            finding = labelled(repo, "no commands, and no pending task changes its code")
            return CommandCheck("verification", "ok", finding, repo=repo, outcome="none")
        lack = verification(self._config, repo)
        check = CommandCheck(lack.name, lack.status, lack.finding, lack.next, repo=repo, outcome="none")
        if self._config.requires_checks:
            return replace(check, status="failed", finding=f"{lack.finding}, which requireChecks refuses")
        return check

    def _skipped(self, name: str, repo: str) -> CommandCheck | None:
        if not self._unready & {*with_needs(self._config, [repo])}:
            return None
        finding = labelled(repo, "not run, as its setup or that of a repository that it needs has failed")
        return CommandCheck(name, "unknown", finding, repo=repo, outcome="not_run")

    def _judged(self, result: CheckResult) -> CommandCheck:
        """By what the queue would make of a task that changes nothing about it."""
        if self._config.is_strict:
            check = self._trouble("verification", result, "the batch would stop before its first task")
            if result.status == "broken":
                return check
            return replace(check, next=f"{check.next}. To run in spite of it, pass --allow-red-base")
        judgement = judge([result], [result], strict=False)
        if not judgement.lands:
            return self._trouble("verification", result, "every task would be held")
        if judgement.kind == "known_failures":
            effect = "tasks land unverified if they break no other test"
            return self._trouble("verification", result, effect, "warning")
        return self._trouble("verification", result, "tasks would land unverified", "warning")

    def _trouble(
        self, name: str, result: CheckResult, effect: str, status: Status = "failed"
    ) -> CommandCheck:
        outcome: Outcome = "red" if result.status == "failed" else "broken"
        first = f"{outcome}: {result}, after {self._times(result.seconds)}; {effect}"
        tail = [f"  {line}" for line in result.output.splitlines()[-_OUTPUT_LINES:]]
        return CommandCheck(
            name,
            status,
            "\n".join([first, *tail]),
            self._remedy(result),
            repo=result.repo,
            outcome=outcome,
            commands=[result.command],
            seconds=round(result.seconds, 1),
            timeout=self._timeout,
        )

    def _remedy(self, result: CheckResult) -> str:
        logs = f"see {shown_path(self._layout.workspace.root, self._layout.logs)}"
        if result.status == "broken" and result.seconds >= self._timeout:
            return f"{set_to('merge.timeoutMinutes', 'N')}; {logs}"
        return f"fix it and commit, or set `copyFiles` or `setup` if only your checkout can run it; {logs}"

    def _passed(self, name: str, repo: str, commands: Sequence[str], seconds: float) -> CommandCheck:
        shown = ", ".join(f"`{command}`" for command in commands)
        check = CommandCheck(
            name,
            "ok",
            labelled(repo, f"{shown} passed in {self._times(seconds)}"),
            repo=repo,
            outcome="passed",
            commands=commands,
            seconds=round(seconds, 1),
            timeout=self._timeout,
        )
        limits = {"merge.timeoutMinutes": self._timeout}
        if name == "verification":  # Workers run the checks too, and print nothing meanwhile.
            limits["stallTimeout"] = self._config.orchestrator.failure.stall_timeout * 60
        for key, limit in limits.items():
            if seconds * _SLOWDOWN > limit:
                finding = f"{check.finding}; beside busy lanes it may outlast {key}"
                return replace(check, status="warning", finding=finding, next=set_to(key, "N"))
        return check

    def _weighed(self, check: CommandCheck) -> CommandCheck:
        """A repository that the tasks only read is set up, but its checks do not run."""
        is_check = check.name == "verification"
        if check.status != "failed" or check.repo in (self._checked if is_check else self._used):
            return check
        unneeded = f"the checks of {check.repo}" if check.repo in self._used else check.repo
        return replace(check, status="warning", finding=f"{check.finding}\nno pending task needs {unneeded}")

    @property
    def _timeout(self) -> float:
        return self._config.orchestrator.merge.timeout_minutes * 60

    def _times(self, seconds: float) -> str:
        return f"{duration(seconds)} (limit {duration(self._timeout)})"

    def _room(self) -> Iterator[Check]:
        """Every lane will be as large as this one, whose room is left for the verifier's."""
        night, size = self._night, sum(map(self._lane.size, self._used))
        most = night.overrides.lanes or self._config.orchestrator.orchestrator.max_lanes
        lanes = min(most, len(night.tasks) or most)
        if full := full_disk(map(self._layout.worktree_folder, self._used), size * lanes):
            finding = f"{counted(lanes, 'lane')} of {size >> 20} MiB may not fit in {full.parent}"
            yield Check("disk", "warning", finding, f"make room, or {set_to('maxLanes', 'N')}")
