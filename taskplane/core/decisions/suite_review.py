"""A task that passes only by changing existing tests outside its scope needs a reviewer's approval."""

from collections.abc import Iterator
from dataclasses import replace

from taskplane.core import events as e
from taskplane.core.decisions.recovery import recover
from taskplane.core.models.check_results import Judgement, evaluate
from taskplane.core.models.reviews import Verdict
from taskplane.core.state.batch import BatchState
from taskplane.util.text import listed


def first_unproven(batch: BatchState, level: int) -> e.MergeCandidate | None:
    """The lowest task up to a green level that is not known to pass with the earlier tests."""
    for candidate in batch.queue.stack[: level + 1]:
        if candidate.unapproved and not ((old := _with_old_tests(batch, candidate)) and old.lands):
            return candidate
    return None


def request_review(batch: BatchState, candidate: e.MergeCandidate) -> Iterator[e.Event]:
    """Ask for the review once the task's own level is green. Until then, it may just need a later task."""
    if (judgement := _with_old_tests(batch, candidate)) and candidate.task_id in batch.queue.results:
        yield e.SuiteReviewRequested(
            task_id=candidate.task_id,
            repo=judgement.repo,
            edits=candidate.unapproved,
            reason=judgement.reason,
            output=judgement.output,
        )


def _with_old_tests(batch: BatchState, candidate: e.MergeCandidate) -> Judgement | None:
    """Judge the old tests against the green level, so that removing a test that failed before counts too."""
    if candidate.untestable:
        return Judgement("red", f"no check can show what the change to {listed(candidate.untestable)} hides")
    if (results := batch.queue.old_test_results.get(candidate.task_id)) is None:
        return None
    judgement = evaluate(results, batch.queue.first_results(), strict=False)
    return replace(judgement, reason=f"with those files as they were, {judgement.reason}")


def send_back(batch: BatchState, request: e.SuiteReviewRequested, verdict: Verdict) -> Iterator[e.Event]:
    id, files = request.task_id, listed(list(request.edits))
    reason = f"the reviewer did not approve its changes to {files}; {request.reason}"
    yield e.MergeRejected(
        task_id=id, repo=request.repo, reason=reason, output=request.output, verdict=verdict
    )
    evidence = f"{reason}\n{verdict}"
    yield from recover(batch, e.Trouble(task_id=id, place="work", symptom="red_merge", evidence=evidence))
