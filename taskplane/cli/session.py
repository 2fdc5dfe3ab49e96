"""A command's view of the project's batch: reading it, asking for changes, and following it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import typer

from taskplane.base_branch.merged_detection import merged_result
from taskplane.cli.context import current_workspace, say, say_aside, say_json, warn
from taskplane.cli.terminal.live import can_be_live, live_view
from taskplane.cli.terminal.questions import Asker
from taskplane.core.actions import SaveWork
from taskplane.core.events import (
    BatchAborted,
    BatchIntegrated,
    BatchPaused,
    BatchResumed,
    Event,
    TaskEvent,
    TaskHeld,
    TaskLanded,
    TaskRetried,
    TaskSkipped,
    TasksRequested,
)
from taskplane.core.request_validation import check_request
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine import client
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.config_reload import config_news
from taskplane.engine.consistency_check import find_mismatches, repair_request
from taskplane.engine.run_reader import RunReader
from taskplane.hosts.ray.preflight import check_token
from taskplane.hosts.required_programs import check_tmux
from taskplane.journal.store import Journal, Replay
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.files import is_locked
from taskplane.views.narration import event_line
from taskplane.views.new_tasks import new_folders
from taskplane.views.next_steps import awaits_integration, engine_died, obstacle
from taskplane.views.project_status import project_status
from taskplane.views.questions import Asked, unanswered
from taskplane.views.status import IDLE, BatchStatus, batch_status
from taskplane.views.summary import summary
from taskplane.views.typescript_state import refuse_foreign_batch
from taskplane.worktrees.run_paths import RunPaths

LOOK_SECONDS = 0.05
_MOST_EARLIER = 20
DETACHED = "Follow it with `taskplane orch-wait`, or look with `taskplane orch-status`."
_UNDER_WAY = ("pending", "running", "merging")
_EXIT_CODES = {"completed": 0, "paused": 3}
_LEFT_RUNNING = "The batch goes on.\nFollow it with `taskplane orch-wait`, or `taskplane orch-abort` it."
_LEFT_WAITING = "The batch waits for you; see `taskplane orch-status`."


class NoBatch(UserError):
    pass


def report_idle(as_json: bool, words: str) -> None:
    if as_json:
        say_json(IDLE)
    else:
        say(words)


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    batch_id: str

    @classmethod
    def latest(cls) -> "Session":
        workspace = current_workspace()
        with Journal.open(workspace.journal) as journal:
            if id := journal.current_id():
                return cls(workspace, id)
        refuse_foreign_batch(workspace)
        raise NoBatch(f"no batch has run in {workspace.root}", hint="start one with `taskplane orch all`")

    @classmethod
    def having(cls, find: Callable[[BatchState, str], object], name: str) -> "Session":
        """The run that has that task or question: plannings go on beside the batch, and others wait."""
        latest = cls.latest()
        with latest.journal() as journal:
            others = [*journal.open_ids(), *reversed(journal.unintegrated_ids()[-_MOST_EARLIER:])]
        for session in (latest, *(cls(latest.workspace, id) for id in others if id != latest.batch_id)):
            with suppress(UserError):
                find(session.batch(), name)
                return session
        return latest

    def other_plannings(self) -> Iterator[str]:
        """A line for each that is not finished."""
        with self.journal() as journal:
            others = [journal.batch(id) for id in journal.open_ids() if id != self.batch_id]
        for batch in others:
            if batch.is_unfinished and (project := project_status(batch, self.workspace.root)):
                state = "waits for you" if batch.rest else "is not finished"
                yield f"The planning of {project.slug} {state}; `{project.command}` takes it up."

    def journal(self) -> AbstractContextManager[Journal]:
        return Journal.open(self.workspace.journal)

    def batch(self) -> BatchState:
        """Always the same object, brought up to date."""
        with self.journal() as journal:
            self._replay.catch_up(journal)
        return self._replay.batch

    @cached_property
    def _replay(self) -> Replay:
        with self.journal() as journal:
            return journal.replay(self.batch_id)

    @cached_property
    def layout(self) -> RunPaths:
        return RunPaths.of(self.workspace, self._replay.batch)

    def is_latest_batch(self) -> bool:
        with self.journal() as journal:
            return self.batch_id in journal.batch_ids()[-1:]

    def status(self) -> BatchStatus:
        pid = client.engine_pid(self.workspace)  # First, or an engine that ends in between would seem dead.
        batch = self.batch()
        status = batch_status(batch, self.layout, pid or client.engine_pid(self.workspace))
        outside = {
            "merged": merged_result(self.workspace, batch),
            "new_task_folders": new_folders(self.workspace, batch) or None,
        }
        return status.model_copy(update=outside)

    def mirror(self) -> RunReader:
        return RunReader(self.workspace, self.batch_id)

    def engine_runs(self) -> bool:
        return is_locked(self.workspace.engine_lock)

    def mark(self) -> int:
        """The place in the journal from which `tail` shows what is new."""
        with self.journal() as journal:
            return journal.last_seq()

    def request(self, *events: Event, resumes: bool = False) -> None:
        """With a request that may start work goes the config as it is now, which no engine may have seen."""

        batch = self.batch()
        for event in events:
            check_request(batch, event)  # Here too, so that a refusal starts no engine.
            if isinstance(event, BatchResumed | TaskRetried | TasksRequested) and not self.engine_runs():
                check_tmux()  # A new engine gets this PATH, and would use up each task's retries.
        if batch.integration or any(isinstance(event, BatchAborted | BatchPaused) for event in events):
            news = None
        else:
            news = config_news(self.workspace, batch, deliberate=resumes)
        if news or events:
            client.send(self.workspace, self.batch_id, *filter(None, [news]), *events)
        warn(map(Problem, self.batch().supervision.warnings) if news else ())

    def resume(self, *events: Event) -> None:
        """With whatever repairs a kill has made necessary."""

        if (address := self.batch().cluster) and not self.engine_runs() and events:
            check_token(address)
        if not self.is_latest_batch():  # A planning has nothing in git.
            self.request(*events, resumes=True)
            return
        with batch_lock(self.workspace, "`taskplane orch-resume`"):
            self.batch()  # It may have changed while this waited.
            mismatches = find_mismatches(self.workspace, self._replay)
            self.request(*repair_request(mismatches), *events, resumes=True)
            for mismatch in mismatches:
                say_aside(str(mismatch.mend()))

    def _goes_on(self, journal: Journal) -> bool:
        """The engine's end is waited for, unless another run keeps it."""
        restless = journal.restless_ids()
        return self.engine_runs() and (self.batch_id in restless or not restless)

    def tail(
        self, after: int, *, follow: bool = True, pause: Callable[[float], None] = time.sleep
    ) -> Iterator[Event]:
        """The batch's events, until its engine has ended."""
        with self.journal() as journal:
            while True:
                goes_on = follow and self._goes_on(journal)
                for seq, event in journal.events(self.batch_id, after, outdated=True):
                    after = seq
                    yield event
                if not goes_on:
                    return
                pause(LOOK_SECONDS)

    def transcript(self, task_id: str, *, follow: bool) -> Iterator[str]:
        """The task's transcript, until nothing more can come of it."""
        path, offset = self.layout.transcript(task_id), 0
        while True:
            goes_on = follow and self.engine_runs() and _is_under_way(self.batch(), task_id)
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if line.endswith(b"\n") or not goes_on:
                        offset += len(line)
                        yield line.decode(errors="replace").removesuffix("\n")
            if not goes_on:
                return
            time.sleep(5 * LOOK_SECONDS)

    def follow(self, after: int, *, quiet: bool) -> None:
        asker, has_run = Asker(self), self.engine_runs()
        try:
            for asked in unanswered(self.batch()).values() if has_run and not quiet else ():
                asker.show(asked)
            while True:
                with nullcontext(time.sleep) if quiet else self._pause(asker) as pause:
                    for event in self.tail(after, pause=pause):
                        has_run = True
                        if not quiet and isinstance(event, Asked):
                            asker.show(event)
                        elif not quiet and (line := event_line(event)):
                            say(line)
                after = self.mark()
                if quiet or not has_run or not asker.await_answer():
                    return
        except KeyboardInterrupt:
            say_aside(f"\n{_LEFT_RUNNING if self.engine_runs() else _LEFT_WAITING}")
            raise typer.Exit(130) from None

    def follow_errand(self, id: str, after: int, *, quiet: bool) -> None:
        """Until it has left the merge queue and its consequences are drawn, or until nothing moves."""
        has_left = False
        try:
            for event in self.tail(after):
                is_own = isinstance(event, TaskEvent) and event.task_id == id
                has_left |= is_own and isinstance(event, TaskLanded | TaskHeld | TaskSkipped)
                if has_left and _has_other_work(self.batch()):
                    return
                if is_own and not (quiet or has_left) and (line := event_line(event)):
                    say(line)
        except KeyboardInterrupt:
            say_aside(f"\n{_LEFT_RUNNING}")
            raise typer.Exit(130) from None

    @contextmanager
    def _pause(self, asker: Asker) -> Iterator[Callable[[float], None]]:
        """Gives what to do between two looks at the journal: listen and, in a terminal, draw."""
        if not (can_be_live() and self.engine_runs()):
            yield asker.listen
            return
        with live_view(self.mirror(), asker.keyboard, asker.prompt) as draw:

            def pause(seconds: float) -> None:
                draw()
                asker.listen(seconds)

            yield pause

    def close(self, integration: BatchIntegrated) -> None:
        """Returns once the batch is tidied away. The engine itself may go on, for a later batch."""
        client.send(self.workspace, self.batch_id, integration)
        with self.journal() as journal:
            while self._goes_on(journal):
                time.sleep(LOOK_SECONDS)

    def show(self, as_json: bool, *, every_task: bool = False) -> None:
        self._show(self.status(), as_json, every_task=every_task)

    def _show(self, status: BatchStatus, as_json: bool, *, every_task: bool) -> None:
        if as_json:
            say_json(status.model_dump())
        else:
            say(summary(status, every_task=every_task, has_branch=self.layout.has_branch(status.orch_branch)))

    def acknowledge(self, as_json: bool, words: str, hint: str = "") -> None:
        """The `hint` is for a terminal alone."""
        if as_json:
            say_json({**self.status().model_dump(), "message": words})
        else:
            say(f"{words} {hint}".strip())

    def acknowledge_work(self, as_json: bool, words: str) -> None:
        """For a request that leaves work to do, which the batch may be in no state to start."""
        if wait := obstacle(self.batch()):
            self.acknowledge(as_json, f"{words} {wait}")
        else:
            self.acknowledge(as_json, words, "Follow the batch with `taskplane orch-wait`.")

    def follow_and_exit(self, after: int, as_json: bool) -> NoReturn:
        self.follow(after, quiet=as_json)
        self.conclude(as_json)

    def conclude(self, as_json: bool) -> NoReturn:
        status = self.status()
        if status.project and (successor := status.project.handed_to):
            Session(self.workspace, successor).follow_and_exit(0, as_json)
        self._show(status, as_json, every_task=False)
        if status.phase == "completed" and not (as_json or status.project):
            self._offer_integration(status)
        raise typer.Exit(1 if engine_died(status) else _EXIT_CODES.get(status.phase, 1))

    def _offer_integration(self, status: BatchStatus) -> None:
        supervised = self.batch().config.orchestrator.orchestrator.integration == "supervised"
        can_ask = sys.stdin.isatty() and sys.stdout.isatty()
        if supervised and can_ask and awaits_integration(status):
            try:
                if typer.confirm(
                    f"Integrate {status.orch_branch} into {status.base_branch or 'your branch'} now?"
                ):
                    from taskplane.cli.integrate import orch_integrate  # noqa: PLC0415

                    orch_integrate(status.orch_branch, merge=True)
            except typer.Abort:
                say()
            except UserError as error:  # The exit code is the batch's.
                say_aside(f"Not integrated: {describe(error)}")


def _has_other_work(batch: BatchState) -> bool:
    """Otherwise it is about to rest, and the operator's next command may need that."""

    is_saving = any(isinstance(action, SaveWork) for action in wanted_actions(batch))
    return bool(batch.lanes or batch.queue.waiting) and not is_saving


def _is_under_way(batch: BatchState, id: str) -> bool:
    return (batch.statuses().get(id) or batch.state_of(id).stage) in _UNDER_WAY
