"""The merge queue's runs of the checks: which tasks were checked together, and who was at fault."""

from collections.abc import Iterable
from dataclasses import dataclass

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResults, failures


@dataclass
class CheckRound:
    time: int
    task_ids: list[str]  # Each is merged onto the one before.
    commits: e.Commits
    results: CheckResults
    purpose: str  # Why the checks ran again. It is empty for the first run on a merge.
    at_fault: str | None = None
    has_landed: bool = False


def check_rounds(events: Iterable[e.Event]) -> list[CheckRound]:
    rounds, on_this_stack = list[CheckRound](), list[CheckRound]()
    stack, checked_before = list[str](), set[str]()
    for event in events:
        match event:
            case e.StackBuilt():
                checked_before.update(id for earlier in on_this_stack for id in earlier.task_ids)
                stack, on_this_stack = [candidate.task_id for candidate in event.candidates], []
            case e.StackChecked() | e.OldTestsChecked() if event.task_id in stack:
                ids = stack[: stack.index(event.task_id) + 1]
                purpose = _purpose(event, on_this_stack, is_new_merge=not checked_before.isdisjoint(ids))
                rounds.append(CheckRound(event.time, ids, event.commits, event.results, purpose))
                on_this_stack.append(rounds[-1])
            case e.StackLanded():
                stack = stack[len(event.task_ids) :]
                for earlier in on_this_stack:
                    earlier.has_landed |= earlier.commits == event.commits
            case _ if (blamed := _blamed(event)) and stack[:1] == [blamed]:
                for earlier in on_this_stack:
                    if blamed in earlier.task_ids and failures(earlier.results):
                        earlier.at_fault = blamed
    return rounds


def _purpose(
    event: e.StackChecked | e.OldTestsChecked, earlier: list[CheckRound], *, is_new_merge: bool
) -> str:
    if isinstance(event, e.OldTestsChecked):
        return f"Rerun with the tests as they were before {event.task_id} changed them"
    if any(failures(each.results) for each in earlier):
        return "Rerun with fewer tasks, to find the one that fails"
    return "Rerun on a new merge" if is_new_merge else ""


def _blamed(event: e.Event) -> str | None:
    """The queue blames only the task at the bottom of its stack, with one of these events."""
    match event:
        case e.MergeRejected() | e.TaskHeld(cause="error" | "conflict"):
            return event.task_id
        case e.RemedyChosen(symptom="unresolved"):
            return event.task_id
    return None
