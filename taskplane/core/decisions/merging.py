"""What lands, what goes back to its worker, what needs the merger, and what waits for the operator."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.check_selection import unchecked_repos
from taskplane.core.decisions.recovery import conflict_trouble, recover
from taskplane.core.decisions.suite_review import first_unproven, request_review
from taskplane.core.models.check_results import CheckResults, Judgement, evaluate, failures_by_repo
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED, MergeItem, OperatorMergeState
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import listed
from taskplane_supervisor.symptoms import Symptom

_REASON_LINES = 12


def recover_unmerged(batch: BatchState, built: e.StackBuilt) -> Iterator[e.Event]:
    """Recover the work that could not be stacked."""
    for id, error in built.errors.items():
        yield from recover(batch, _in_queue(id, "merge_error", f"cannot be merged: {error}"))
    for id in built.outdated:
        reason = "its work no longer applies, as a task that it started on was redone"
        yield e.TaskRequeued(task_id=id, reason=reason, cost="nothing")
    for item in map(batch.merge_item, built.conflicts):
        if not item.merge.is_requested:
            yield from recover(batch, conflict_trouble(batch, item, "conflict"))


def mark_landed(batch: BatchState, landed: e.StackLanded) -> Iterator[e.Event]:
    for id in landed.task_ids:
        gap = _missing_checks(batch, id)
        yield e.TaskLanded(
            task_id=id,
            repos=batch.work_item(id).subject.repos,
            verified=landed.verified and not gap,
            reason=gap or landed.reason,
        )
    # What has landed may have made the checks work.
    for id, item in list(batch.task_index.started_unlanded.items()):
        if item.stage == "held" and item.hold == "checks":
            yield e.MergeRequeued(task_id=id)


def requeue_if_finished(batch: BatchState, id: str) -> Iterator[e.Event]:
    """A retry needs no worker if the work was held in the queue, and its dependencies are still landed."""
    item = batch.work_item(id)
    has_dependencies = all(needed.stage in SETTLED for needed in batch.dependencies(id))
    if isinstance(item, MergeItem) and item.merge.was_held and has_dependencies:
        yield e.MergeRequeued(task_id=id)


def advance(batch: BatchState) -> Iterator[e.Event]:
    """Act on what is known of the stack. A task is blamed only when all below it has landed."""
    queue = batch.queue
    if queue.intent or not queue.stack or not batch.may_merge:
        return
    if not batch.checks:
        yield _accept(batch, len(queue.stack) - 1, Judgement("unverified"))
        return
    for level, candidate in enumerate(queue.stack):
        if judgement := _judgement(batch, level):
            results = queue.results[candidate.task_id]
            # Where the checks do not work at all, bisecting would only wait for them again and again.
            unusable = any(result.status == "broken" for result in results)
            if judgement.lands and (doubtful := first_unproven(batch, level)):
                yield from request_review(batch, doubtful)
            elif judgement.lands:
                yield _accept(batch, level, judgement)
            elif judgement.kind == "inconclusive" and (unusable or level == 0):
                for each in queue.stack[: level + 1]:
                    yield e.TaskHeld(
                        task_id=each.task_id, cause="checks", reason=_explain(judgement, results)
                    )
            elif level == 0:
                yield from _blame(batch, batch.merge_item(candidate.task_id), judgement, results)
            return


def green_level(batch: BatchState) -> int | None:
    """The lowest level of the stack that has been checked, if its results let it land."""
    for level in range(len(batch.queue.stack)):
        if judgement := _judgement(batch, level):
            return level if judgement.lands else None
    return None


def _judgement(batch: BatchState, level: int) -> Judgement | None:
    queue, strict = batch.queue, batch.effective_config.is_strict
    results = queue.results.get(queue.stack[level].task_id)
    if results is None or queue.baseline is None:
        return None
    judgement, checks = evaluate(results, queue.baseline, strict=strict), batch.checks_up_to(level)
    if not judgement.lands:
        return judgement
    if sum(result.repo in checks for result in results) < sum(map(len, checks.values())):
        # They were stopped at a failure, which only a later baseline excuses.
        return Judgement("inconclusive", "not every check ran on it")
    gaps = (_missing_checks(batch, candidate.task_id) for candidate in queue.stack[: level + 1])
    if batch.config.requires_checks and (gap := next(filter(None, gaps), None)):
        return Judgement("inconclusive", f"{gap}, and verification.requireChecks is on")
    return judgement


def _missing_checks(batch: BatchState, task_id: str) -> str:
    """Say in which of the task's repositories no check is set, if other repositories have checks."""
    repos = unchecked_repos(batch.effective_config, batch.code_repos(task_id)) if batch.checks else []
    return f"no check is set{in_repo(listed(repos))}" if repos else ""


def _accept(batch: BatchState, level: int, judgement: Judgement) -> e.StackAccepted:
    landing = batch.queue.stack[: level + 1]
    return e.StackAccepted(
        task_ids=tuple(candidate.task_id for candidate in landing),
        commits=landing[-1].commits,
        verified=judgement.kind == "verified",
        reason=judgement.reason,
    )


def _blame(
    batch: BatchState, item: MergeItem, judgement: Judgement, results: CheckResults
) -> Iterator[e.Event]:
    id, evidence = item.id, _explain(judgement, results)
    # The work itself may be at fault, and its worker can redo the merge, so it gets its retries first.
    may_retry = id in batch.tasks and item.retries < batch.config.orchestrator.failure.max_retries
    if item.merge.resolution and not may_retry:
        trouble = conflict_trouble(batch, item, "unresolved", f"the merger's resolution {evidence}")
        yield from recover(batch, trouble)
    elif isinstance(item, OperatorMergeState):
        yield e.TaskHeld(task_id=id, cause="error", reason=evidence)
    else:
        yield e.MergeRejected(
            task_id=id,
            repo=judgement.repo,
            reason=judgement.reason,
            output=judgement.output,
            log=judgement.log,
            log_start=judgement.log_start,
        )
        yield from recover(batch, e.Trouble(task_id=id, place="work", symptom="red_merge", evidence=evidence))


def _explain(judgement: Judgement, results: CheckResults) -> str:
    what = "breaks the merged tree" if judgement.kind == "red" else "cannot be verified"
    lines = [f"{what}: {judgement.reason}", *judgement.output.splitlines()[-_REASON_LINES:]]
    if len(found := failures_by_repo(results)) > 1:
        summaries = (labelled(repo, ", ".join(failed) or "passed") for repo, failed in found.items())
        lines.append(f"No branch has moved. {'; '.join(summaries)}")
    return "\n".join(lines)


def follow_git(batch: BatchState, moved: e.BranchesMoved) -> Iterator[e.Event]:
    branch = batch.names.orch_branch
    for id in moved.landed:
        if not batch.tasks[id].has_landed:
            reason = f"found on {branch}, with no record of checks"
            yield e.TaskLanded(task_id=id, repos=batch.tasks[id].task.repos, verified=False, reason=reason)
    for id, repo in moved.unlanded.items():
        if batch.tasks[id].stage == "succeeded":
            evidence = f"had landed, but is no longer on {branch}{in_repo(repo)}"
            yield from recover(batch, _in_queue(id, "unlanded", evidence))
    for id, repos in moved.reverted.items():
        if batch.tasks[id].stage == "succeeded":
            evidence = f"had landed, but is reverted on {branch}{in_repo(listed(repos))}"
            yield from recover(batch, _in_queue(id, "reverted", evidence))


def _in_queue(task_id: str, symptom: Symptom, evidence: str) -> e.Trouble:
    return e.Trouble(task_id=task_id, place="merge", symptom=symptom, evidence=evidence)
