"""Printing a run's events as they happen. Ctrl-C detaches, and the run continues."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import typer

from taskplane.cli.context import say, say_aside
from taskplane.cli.terminal.live import can_be_live, live_view
from taskplane.cli.terminal.questions import QuestionPrompter
from taskplane.core.actions import SaveWork
from taskplane.core.events import TaskEvent, TaskHeld, TaskLanded, TaskSkipped
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.operations.runs import RunReader
from taskplane.views.narration import event_line
from taskplane.views.questions import QuestionEvent, unanswered_questions

_LEFT_RUNNING = (
    "The batch keeps running.\nFollow it with `taskplane orch-wait`, or `taskplane orch-abort` it."
)
_LEFT_WAITING = "The batch waits for you; see `taskplane orch-status`."


def follow_run(run: RunReader, after: int, *, quiet: bool) -> None:
    """Print the events after a mark, and take answers to questions, until the run is idle."""
    prompter, has_run = QuestionPrompter(run), run.is_engine_running()
    try:
        if has_run and not quiet:
            for asked in unanswered_questions(run.fresh_batch()).values():
                prompter.show(asked)
        while True:
            with nullcontext(time.sleep) if quiet else _between_polls(run, prompter) as pause:
                for event in run.tail(after, pause=pause):
                    has_run = True
                    if not quiet and isinstance(event, QuestionEvent):
                        prompter.show(event)
                    elif not quiet and (line := event_line(event)):
                        say(line)
            after = run.mark()
            if quiet or not has_run or not prompter.await_answer():
                return
    except KeyboardInterrupt:
        say_aside(f"\n{_LEFT_RUNNING if run.is_engine_running() else _LEFT_WAITING}")
        raise typer.Exit(130) from None


def follow_merge(run: RunReader, id: str, after: int, *, quiet: bool) -> None:
    """Follow a revert or a sync until it has left the merge queue and taken effect, or the run is idle."""
    has_left = False
    try:
        for event in run.tail(after):
            is_this_merge = isinstance(event, TaskEvent) and event.task_id == id
            has_left |= is_this_merge and isinstance(event, TaskLanded | TaskHeld | TaskSkipped)
            if has_left and _has_other_work(run.fresh_batch()):
                return
            if is_this_merge and not (quiet or has_left) and (line := event_line(event)):
                say(line)
    except KeyboardInterrupt:
        say_aside(f"\n{_LEFT_RUNNING}")
        raise typer.Exit(130) from None


@contextmanager
def _between_polls(run: RunReader, prompter: QuestionPrompter) -> Iterator[Callable[[float], None]]:
    """Yield what to do between two polls of the journal: listen for answers and, in a terminal, draw."""
    if not (can_be_live() and run.is_engine_running()):
        yield prompter.listen
        return
    # The view redraws when its own reader finds new events, so the prompter must not consume them.
    with live_view(RunReader(run.workspace, run.id), prompter.keyboard, prompter.prompt) as draw:

        def pause(seconds: float) -> None:
            draw()
            prompter.listen(seconds)

        yield pause


def _has_other_work(batch: BatchState) -> bool:
    """Whether the batch stays busy. If not, wait until it is idle, which the next command may need."""
    is_saving = any(isinstance(action, SaveWork) for action in wanted_actions(batch))
    return bool(batch.lanes or batch.queue.waiting) and not is_saving
