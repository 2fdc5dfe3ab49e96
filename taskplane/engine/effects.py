"""Performing the core's actions. Each ends in the event that says how it went."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from anyio import create_task_group, from_thread, sleep, to_thread

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import CheckJob
from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.check_results import judge
from taskplane.core.state.batch import BatchState
from taskplane.delivery.integrate.integration import Integration
from taskplane.engine.attempts import AttemptRunner
from taskplane.engine.batch_lock import LOCK_POLL_SECONDS, named
from taskplane.engine.health_monitor import HealthMonitor
from taskplane.engine.notifier import Notifier
from taskplane.hosts.protocol import LaneHost
from taskplane.merge_queue.added_tasks import add_folders
from taskplane.merge_queue.audit import BranchAudit
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.landing import HalfLanded, Landing
from taskplane.merge_queue.stacking import Stacker
from taskplane.util.errors import UserError, describe
from taskplane.util.files import try_lock
from taskplane.util.roots import in_repo
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.symptoms import Symptom

_RETRY_SECONDS = (0.5, 2)

# Makes a project's next move. It runs in a thread, and may use the merge queue's clean room.
Conductor = Callable[[BatchState, RunPaths, CleanRoom], e.Event]


class Effects:
    def __init__(
        self,
        batch: BatchState,
        layout: RunPaths,
        host: LaneHost,
        feed: Callable[[e.Event], None],
        conductor: Conductor,
    ) -> None:
        self._conductor = conductor
        self._batch, self._layout, self._host, self._feed = batch, layout, host, feed
        self._branches, self._audit = Branches(layout), BranchAudit(layout, batch)
        self.patrol = HealthMonitor(batch, layout, feed)
        self.attempts = AttemptRunner(layout, batch, host, feed)
        self._room = CleanRoom(layout, "merge", from_thread.check_cancelled)

    async def perform(self, action: a.Action) -> e.Event:
        outcome = await self._try(action)
        for seconds in _RETRY_SECONDS:
            if not isinstance(outcome, e.ActionFailed) or outcome.symptom or self.patrol.disk_trouble():
                break
            await sleep(seconds)  # Git may fail for a moment only, as on a network drive.
            outcome = await self._try(action)
        # On a full disk, a failure says nothing. The action is done again once there is room.
        checked = e.BaselineChecked | e.StackChecked | e.OldTestsChecked | e.EvidenceGathered
        doubtful = isinstance(outcome, e.ActionFailed | e.StackBuilt | checked)
        return (doubtful and self.patrol.disk_trouble()) or outcome

    async def _try(self, action: a.Action) -> e.Event:
        try:
            return await self._perform(action)
        except (UserError, OSError) as error:
            return e.ActionFailed(
                action=type(action).__name__,
                reason=self.patrol.absence() or describe(error),
                symptom=None if isinstance(action, a.Repair) else await to_thread.run_sync(self._symptom),
                half_done=isinstance(error, HalfLanded),
            )

    def _symptom(self) -> Symptom | None:
        with suppress(UserError, OSError):
            return self._audit.symptom()
        return None

    async def _perform(self, action: a.Action) -> e.Event:
        batch, branches = self._batch, self._branches
        match action:
            case a.CreateBranches():
                return await to_thread.run_sync(branches.create, batch.start.origins)
            case a.AddFolders():
                return await to_thread.run_sync(self._add_folders)
            case a.RunAttempt():
                ending = await self.attempts.run(action)
                is_blameless = ending.outcome != "finished" and self.patrol.pause_if_incomplete()
                return (
                    ending.model_copy(update={"outcome": "stopped", "hold": None}) if is_blameless else ending
                )
            case a.SaveWork():
                return await to_thread.run_sync(
                    branches.save, action.task_id, batch.state_of(action.task_id).work
                )
            case a.BuildStack():
                return await to_thread.run_sync(
                    self._build_stack, batch.stackable(), set(batch.queue.seniors)
                )
            case a.Verify():
                return await to_thread.run_sync(self._verify, action)
            case a.VerifyOldTests():
                return await to_thread.run_sync(self._verify_old_tests, action)
            case a.Land():
                return await to_thread.run_sync(self._land)
            case a.Conduct():
                return await to_thread.run_sync(self._conduct)
            case a.Integrate():
                return await self._integrate()
            case a.Repair():
                repaired = await to_thread.run_sync(self._audit.mend)
                if moved := await to_thread.run_sync(self._audit.moved):
                    self._feed(moved)
                return repaired
            case a.AwaitRoom():
                return await self.patrol.await_room()
            case a.Notify():
                return await to_thread.run_sync(Notifier(batch, self._layout).run)
            case a.Rest():
                return await to_thread.run_sync(self._last_look) or await self._rest(action.phase)

    async def _integrate(self) -> e.Event:
        """The driver journals the outcome before the engine can read another request."""
        batch, workspace = self._batch, self._layout.workspace
        while not (lock := try_lock(workspace.batch_lock)):
            await sleep(LOCK_POLL_SECONDS)  # The holder may change the batch, which cancels this.
        with named(lock, f"the automatic integration of batch {batch.id}"):
            delivery = Integration(workspace, batch.names.orch_branch, batch, batch.config)
            return await to_thread.run_sync(delivery.integrate_if_green)

    def _land(self) -> e.Event:
        batch, intent = self._batch, self._batch.queue.intent
        assert intent
        landed = Landing(self._layout, intent, batch.tips).run(list(map(batch.state_of, intent.task_ids)))
        return landed or self._audit.moved() or e.BranchesMoved(tips=batch.tips)

    def _add_folders(self) -> e.Event:
        self._check_branch()
        return self._audit.moved() or add_folders(self._layout, self._batch)

    def _conduct(self) -> e.Event:
        """It judges the branch as it is, with whatever the operator has mended there."""
        self._check_branch()
        return self._audit.moved() or self._conductor(self._batch, self._layout, self._room)

    def _check_branch(self) -> None:
        for repo in self._audit.lost():
            raise UserError(f"the branch {self._batch.names.orch_branch}{in_repo(repo)} is gone")

    def _last_look(self) -> e.BranchesMoved | None:
        """No batch rests on an account of what has landed that git contradicts."""
        if self._batch.faults or not self._batch.has_news:
            return None  # It has said already that something is wrong, or has nothing new to say.
        self._check_branch()
        moved = self._audit.moved()
        return moved if moved and (moved.landed or moved.unlanded or moved.reverted) else None

    def _build_stack(self, ids: list[str], seniors: set[str]) -> e.StackBuilt:
        batch = self._batch
        finished = [self._branches.finished(batch, batch.state_of(id)) for id in ids]
        return Stacker(self._layout, self._room, batch.config, batch.tips).build(
            finished, seniors, batch.withdrawn
        )

    def _verify(self, action: a.Verify) -> e.BaselineChecked | e.StackChecked:
        batch, commits = self._batch, dict(action.commits)
        job = CheckJob(commits, dict(action.checks), batch.used_config)
        if action.task_id is None:
            results = job.run(self._room).results
            return e.BaselineChecked(commits=commits, results=results, is_base=not batch.has_landed)
        results = replace(job, base=batch.tips, baseline=batch.queue.baseline or ()).run(self._room).results
        return e.StackChecked(task_id=action.task_id, commits=commits, results=results)

    def _verify_old_tests(self, action: a.VerifyOldTests) -> e.OldTestsChecked:
        config, green = self._batch.used_config, self._batch.queue.first_results()
        for commits in action.trials:
            results = (
                CheckJob(dict(commits), dict(action.checks), config, baseline=green).run(self._room).results
            )
            if not judge(results, green, strict=False).lands:
                break
        return e.OldTestsChecked(task_id=action.task_id, commits=dict(action.commits), results=results)

    async def _rest(self, phase: e.Phase) -> e.BatchRested:
        """End every process. A paused batch keeps its worktrees, with whatever is installed in them."""
        config, lanes = self._batch.used_config, sorted(self._batch.used_lanes)
        steps: list[Callable[[], Awaitable[None]]]
        if phase == "paused" and self._batch.tasks:
            steps = [partial(self._host.stop, lane) for lane in lanes]
            steps.append(partial(to_thread.run_sync, self._room.stop))
        else:
            steps = [partial(self._host.dismantle, lane, config) for lane in lanes]
            steps.append(partial(to_thread.run_sync, self._room.dismantle, config))
        failures: dict[int, str] = {}

        async def take(number: int) -> None:
            try:
                await steps[number]()
            except (UserError, OSError) as error:
                failures[number] = describe(error)

        async with create_task_group() as group:
            for number in range(len(steps)):
                group.start_soon(take, number)
        leftovers = [failures[number] for number in sorted(failures)]
        for repo in self._layout.repositories:
            # Nothing may keep a batch from resting, not even a repository that is gone.
            with suppress(UserError, OSError):
                leftovers += await to_thread.run_sync(self._strays, repo, lanes)
        self._layout.remove_empty_folders()
        return e.BatchRested(phase=phase, leftovers=tuple(leftovers))

    def _strays(self, repo: str, lanes: list[int]) -> list[str]:
        branches = self._layout.stray_branches(repo, lanes)
        folders = self._layout.worktree_folder(repo).glob("unsaved-*")
        return [
            *(f"changes found in a lane are on {name}{in_repo(repo)}" for name in branches),
            *(f"files that git could not commit are in {path}" for path in folders),
        ]
