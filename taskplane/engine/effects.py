"""Performing the core's actions. Each ends in an event that says how it went, even if it raises.

Blocking work runs in threads, while the event loop keeps changing the batch. So a thread gets only the
action's own inputs or a snapshot, and this class keeps no reference to the live state.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from anyio import create_task_group, from_thread, sleep, to_thread

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import CheckJob
from taskplane.checks.passed_checks import PassedChecks
from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.check_results import evaluate
from taskplane.core.state.batch import BatchState
from taskplane.delivery.integrate.integration import Integration
from taskplane.engine.attempts import AttemptRunner, Feed
from taskplane.engine.batch_lock import LOCK_POLL_SECONDS, held_as
from taskplane.engine.health_monitor import HealthMonitor
from taskplane.engine.log import failure_reason
from taskplane.engine.notifier import notify
from taskplane.hosts.protocol import LaneHost
from taskplane.merge_queue.branch_repair import BranchAudit
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.early_bases import EarlyBases
from taskplane.merge_queue.landing import HalfLanded, Landing
from taskplane.merge_queue.stacking import Stacker
from taskplane.merge_queue.staging import add_folders
from taskplane.util.errors import UserError
from taskplane.util.files import try_lock
from taskplane.util.roots import in_repo
from taskplane.worktrees.run_paths import QUEUE_ROOM, RunPaths

_RETRY_SECONDS = (0.5, 2)
# Takes the next step of a planning or autopilot run. It may use the merge queue's clean room.
Workflow = Callable[[BatchState, RunPaths, CleanRoom], e.Event]


class Effects:
    def __init__(
        self, batch: BatchState, paths: RunPaths, host: LaneHost, feed: Feed, workflow: Workflow
    ) -> None:
        self._snapshot, self._paths, self._host = batch.snapshot, paths, host
        self._feed, self._workflow = feed, workflow
        self._branches = Branches(paths)
        self._clean_room = CleanRoom(paths, QUEUE_ROOM, from_thread.check_cancelled)
        self._passed = PassedChecks(paths)
        self._notify = partial(notify, batch, paths.workspace)
        self.monitor = HealthMonitor(batch, paths, feed)
        self.attempts = AttemptRunner(paths, batch, host, feed)

    async def perform(self, action: a.Action) -> e.Event:
        outcome = await self._try(action)
        for seconds in _RETRY_SECONDS:
            if not isinstance(outcome, e.ActionFailed) or outcome.symptom or self.monitor.disk_trouble():
                break
            await sleep(seconds)  # Git may fail only for a moment, as on a network drive.
            outcome = await self._try(action)
        # On a full disk a failure proves nothing. The action is repeated once there is free space.
        checked = e.BaselineChecked | e.StackChecked | e.OldTestsChecked | e.EvidenceGathered
        if isinstance(outcome, e.ActionFailed | e.StackBuilt | checked):
            return self.monitor.disk_trouble() or outcome
        return outcome

    async def _try(self, action: a.Action) -> e.Event:
        try:
            return await self._perform(action)
        except Exception as error:
            return await self._failure(action, error)

    async def _failure(self, action: a.Action, error: Exception) -> e.Event:
        batch = self._snapshot()
        reason = self.monitor.missing_repository() or failure_reason(error)
        # The core never stops wanting these two, so an `ActionFailed` would repeat them for ever.
        if isinstance(action, a.Notify):
            return e.Notified(through=action.after + len(batch.notifications.next_run()), error=reason)
        if isinstance(action, a.Rest) and "Rest" in batch.failed_actions:
            return e.BatchRested(phase=action.phase, leftovers=(reason,))
        symptom = None
        if isinstance(error, UserError | OSError) and not isinstance(action, a.Repair):
            with suppress(Exception):  # The first error is the one to report.
                symptom = await to_thread.run_sync(BranchAudit(self._paths, batch).symptom)
        name, is_half_done = type(action).__name__, isinstance(error, HalfLanded)
        return e.ActionFailed(action=name, reason=reason, symptom=symptom, half_done=is_half_done)

    async def _perform(self, action: a.Action) -> e.Event:
        match action:
            case a.CreateBranches():
                return await to_thread.run_sync(self._branches.create, action.origins)
            case a.AddFolders():
                return await self._after_audit(lambda batch: add_folders(self._paths, batch))
            case a.RunAttempt():
                ending = await self.attempts.run(action)
                if ending.outcome != "finished" and self.monitor.pause_if_incomplete():
                    # A missing repository is not the task's failure.
                    return ending.model_copy(update={"outcome": "stopped", "hold": None})
                return ending
            case a.MergeEarlyBase():
                return await to_thread.run_sync(self._merge_early_base, action)
            case a.SaveWork():
                return await to_thread.run_sync(self._branches.save, action.task_id, action.work)
            case a.BuildStack():
                return await to_thread.run_sync(self._build_stack, action)
            case a.Verify():
                return await to_thread.run_sync(self._verify, action)
            case a.VerifyOldTests():
                return await to_thread.run_sync(self._verify_old_tests, action)
            case a.Land():
                return await self._land(action)
            case a.Conduct():
                return await self._after_audit(
                    lambda batch: self._workflow(batch, self._paths, self._clean_room)
                )
            case a.Integrate():
                return await self._integrate()
            case a.Repair():
                return await self._repair()
            case a.AwaitRoom():
                return await self.monitor.wait_for_disk_space()
            case a.Notify():
                return await self._notify()
            case a.Rest():
                batch = self._snapshot()
                moved = await to_thread.run_sync(self._final_audit, batch)
                return moved or await self._stop_lanes(batch, action.phase)

    def _merge_early_base(self, action: a.MergeEarlyBase) -> e.EarlyBaseMerged:
        works = {id: dict(work) for id, work in action.works}
        base = EarlyBases(self._paths, action.config).merge(action.task_id, dict(action.onto), works)
        return e.EarlyBaseMerged(task_id=action.task_id, base=base)

    def _build_stack(self, action: a.BuildStack) -> e.StackBuilt:
        queued = [self._branches.with_added_commits(work) for work in action.queued]
        stacker = Stacker(self._paths, self._clean_room, action.config, action.tips)
        return stacker.build(queued, action.seniors, action.withdrawn)

    def _verify(self, action: a.Verify) -> e.BaselineChecked | e.StackChecked:
        commits, checks = dict(action.commits), dict(action.checks)
        job = CheckJob(commits, checks, action.config, base=action.tips, baseline=action.baseline)
        results = self._passed.run(job, self._clean_room)
        if action.task_id is None:
            return e.BaselineChecked(commits=commits, results=results, is_base=action.is_base)
        return e.StackChecked(task_id=action.task_id, commits=commits, results=results)

    def _verify_old_tests(self, action: a.VerifyOldTests) -> e.OldTestsChecked:
        for commits in action.trials:
            job = CheckJob(dict(commits), dict(action.checks), action.config, baseline=action.baseline)
            results = job.run(self._clean_room).results
            if not evaluate(results, action.baseline, strict=False).lands:
                break
        return e.OldTestsChecked(task_id=action.task_id, commits=dict(action.commits), results=results)

    async def _land(self, action: a.Land) -> e.Event:
        landing = Landing(self._paths, action.intent, action.tips)
        if landed := await to_thread.run_sync(landing.run, action.works):
            return landed
        moved = await to_thread.run_sync(BranchAudit(self._paths, self._snapshot()).moved)
        return moved or e.BranchesMoved(tips=action.tips)

    async def _integrate(self) -> e.Event:
        """The driver journals the outcome before the engine can read another request."""
        workspace = self._paths.workspace
        while not (lock := try_lock(workspace.batch_lock)):
            await sleep(LOCK_POLL_SECONDS)  # The holder may change the batch, which cancels this action.
        with held_as(lock, f"the automatic integration of batch {self._paths.names.batch_id}"):
            batch = self._snapshot()
            squash = batch.config.orchestrator.merge.squash
            integration = Integration(workspace, batch.names.orch_branch, batch, batch.config, squash=squash)
            return await to_thread.run_sync(integration.integrate_if_green)

    async def _repair(self) -> e.Repaired:
        audit = BranchAudit(self._paths, self._snapshot())
        repaired = await to_thread.run_sync(audit.repair)
        if moved := await to_thread.run_sync(audit.moved):
            self._feed(moved)
        return repaired

    async def _after_audit(self, work: Callable[[BatchState], e.Event]) -> e.Event:
        """Audit first, so that the work sees whatever the operator has fixed on the branch."""
        batch = self._snapshot()
        return await to_thread.run_sync(lambda: self._audit(batch) or work(batch))

    def _audit(self, batch: BatchState) -> e.BranchesMoved | None:
        """Return an event if someone else has moved an orch branch, and raise if one is gone."""
        audit = BranchAudit(self._paths, batch)
        if lost := audit.lost():
            raise UserError(f"the branch {batch.names.orch_branch}{in_repo(lost[0])} is gone")
        return audit.moved()

    def _final_audit(self, batch: BatchState) -> e.BranchesMoved | None:
        """No batch becomes idle while git contradicts its record of what has landed."""
        if batch.failed_actions or not batch.changed_since_idle:
            return None  # It has already said that something is wrong, or has nothing new to say.
        moved = self._audit(batch)
        return moved if moved and (moved.landed or moved.unlanded or moved.reverted) else None

    async def _stop_lanes(self, batch: BatchState, phase: e.Phase) -> e.BatchRested:
        """End every process. A paused batch keeps its worktrees, with whatever is installed in them."""
        config, lanes = batch.effective_config, sorted(batch.used_lanes)
        steps: list[Callable[[], Awaitable[None]]]
        if phase == "paused" and batch.tasks:
            steps = [partial(self._host.stop, lane) for lane in lanes]
            steps.append(partial(to_thread.run_sync, self._clean_room.stop))
        else:
            steps = [partial(self._host.dismantle, lane, config) for lane in lanes]
            steps.append(partial(to_thread.run_sync, self._clean_room.dismantle, config))
        failures: dict[int, str] = {}

        async def run_step(number: int) -> None:
            try:
                await steps[number]()
            except Exception as error:
                failures[number] = failure_reason(error)

        async with create_task_group() as group:
            for number in range(len(steps)):
                group.start_soon(run_step, number)
        leftovers = [failures[number] for number in sorted(failures)]
        for repo in self._paths.repositories:
            # Nothing may keep a batch from becoming idle, not even a repository that is gone.
            with suppress(UserError, OSError):
                leftovers += await to_thread.run_sync(self._stray_work, repo, lanes)
        self._paths.remove_empty_folders()
        return e.BatchRested(phase=phase, leftovers=tuple(leftovers))

    def _stray_work(self, repo: str, lanes: list[int]) -> list[str]:
        branches = self._paths.stray_branches(repo, lanes)
        folders = self._paths.worktree_folder(repo).glob("unsaved-*")
        return [
            *(f"changes found in a lane are on {name}{in_repo(repo)}" for name in branches),
            *(f"files that git could not commit are in {path}" for path in folders),
        ]
