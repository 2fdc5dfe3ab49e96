"""A task that passes only by changing existing tests outside its scope needs a reviewer's approval."""

from collections.abc import Iterator

from taskplane.batch import events as e
from taskplane.batch.checks import judge
from taskplane.batch.recovery import treat
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane.batch.verdicts import Verdict
from taskplane.text import listed


def unproven(batch: Batch, level: int) -> e.Candidate | None:
    """The lowest task up to a green level that is not known to pass with the earlier tests."""
    queue = batch.queue
    for candidate in queue.stack[: level + 1]:
        if candidate.with_old_tests and (
            candidate.task_id not in queue.old_test_results or request_review(batch, candidate)
        ):
            return candidate
    return None


def request_review(batch: Batch, candidate: e.Candidate) -> e.SuiteReviewRequested | None:
    """If the earlier tests have run, and have a failure that the green level has not."""
    queue = batch.queue
    if (results := queue.old_test_results.get(candidate.task_id)) is None:
        return None
    judgement = judge(results, queue.first_results(), strict=False)
    if judgement.lands:
        return None
    return e.SuiteReviewRequested(
        task_id=candidate.task_id,
        repo=judgement.repo,
        edits=candidate.unapproved,
        reason=judgement.reason,
        output=judgement.output,
    )


def send_back(
    batch: Batch, state: TaskState, request: e.SuiteReviewRequested, verdict: Verdict
) -> Iterator[e.Event]:
    id, files = state.task.id, listed(list(request.edits))
    reason = f"the reviewer did not approve its changes to {files}, without which {request.reason}"
    yield e.MergeRejected(
        task_id=id, repo=request.repo, reason=reason, output=request.output, verdict=verdict
    )
    evidence = f"{reason}\n{verdict}"
    yield from treat(batch, e.Trouble(task_id=id, place="work", symptom="red_merge", evidence=evidence))
