"""What lands, what goes back to its worker, what needs the merger, and what waits for the operator."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.check_selection import unchecked
from taskplane.core.decisions.after_attempt import in_conflict
from taskplane.core.decisions.recovery import treat
from taskplane.core.decisions.suite_review import request_review, unproven
from taskplane.core.models.check_results import CheckResults, Judgement, by_repo, judge
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import SETTLED, TaskState
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import listed
from taskplane_supervisor.symptoms import Symptom

_REASON_LINES = 12


def react(batch: BatchState, event: e.Event) -> Iterator[e.Event]:
    match event:
        case e.StackBuilt():
            for id, error in event.errors.items():
                yield from treat(batch, _in_queue(id, "merge_error", f"cannot be merged: {error}"))
            for id in event.conflicts:
                if not (state := batch.state_of(id)).merge_wanted:
                    yield from treat(batch, in_conflict(batch, state, "conflict"))
        case e.BranchesMoved():
            yield from _believe_git(batch, event)
        case e.StackLanded():
            yield from (_landing(batch, id, event) for id in event.task_ids)
            yield from _checks_may_work_now(batch)
        case e.TaskRetried(fresh=False, revision=None) if _only_needs_merging(batch, event.task_id):
            yield e.MergeRequeued(task_id=event.task_id)


def _only_needs_merging(batch: BatchState, task_id: str) -> bool:
    """Its worker had finished, and no task that it builds on has been taken off the branch since."""
    state = batch.state_of(task_id)
    return state.held_in_queue and all(each.stage in SETTLED for each in batch.dependencies(state))


def advance(batch: BatchState) -> Iterator[e.Event]:
    """Act on what is known of the stack. A task is blamed only when all below it has landed."""
    queue = batch.queue
    if queue.intent or not queue.stack or not batch.merges:
        return
    if not batch.checks:
        yield _accept(batch, len(queue.stack) - 1, Judgement("unverified"))
        return
    for level, candidate in enumerate(queue.stack):
        if judgement := _judgement(batch, level):
            results = queue.results[candidate.task_id]
            # Where the checks do not work at all, bisecting would only wait for them again and again.
            unusable = any(result.status == "broken" for result in results)
            if judgement.lands and (doubtful := unproven(batch, level)):
                yield from request_review(batch, doubtful)
            elif judgement.lands:
                yield _accept(batch, level, judgement)
            elif judgement.kind == "inconclusive" and (unusable or level == 0):
                for each in queue.stack[: level + 1]:
                    yield e.TaskHeld(
                        task_id=each.task_id, cause="checks", reason=_explain(judgement, results)
                    )
            elif level == 0:
                yield from _blame(batch, batch.state_of(candidate.task_id), judgement, results)
            return


def green_level(batch: BatchState) -> int | None:
    """The lowest level that has been checked, if its results let it land."""
    judged = ((level, _judgement(batch, level)) for level in range(len(batch.queue.stack)))
    return next((level if judgement.lands else None for level, judgement in judged if judgement), None)


def _judgement(batch: BatchState, level: int) -> Judgement | None:
    queue, strict = batch.queue, batch.used_config.is_strict
    results = queue.results.get(queue.stack[level].task_id)
    if results is None or queue.baseline is None:
        return None
    judgement, checks = judge(results, queue.baseline, strict=strict), batch.checks_up_to(level)
    if not judgement.lands:
        return judgement
    if sum(result.repo in checks for result in results) < sum(map(len, checks.values())):
        # They were stopped at a failure, which only a later baseline excuses.
        return Judgement("inconclusive", "not every check ran on it")
    gaps = (_gap(batch, each.task_id) for each in queue.stack[: level + 1])
    if batch.config.requires_checks and (gap := next(filter(None, gaps), None)):
        return Judgement("inconclusive", f"{gap}, and verification.requireChecks is on")
    return judgement


def _gap(batch: BatchState, task_id: str) -> str:
    """Where other repositories' checks say nothing of the task."""
    repos = unchecked(batch.used_config, batch.code_repos(task_id)) if batch.checks else []
    return f"no check is set{in_repo(listed(repos))}" if repos else ""


def _landing(batch: BatchState, task_id: str, landed: e.StackLanded) -> e.TaskLanded:
    gap = _gap(batch, task_id)
    return e.TaskLanded(
        task_id=task_id,
        repos=batch.state_of(task_id).task.repos,
        verified=landed.verified and not gap,
        reason=gap or landed.reason,
    )


def _accept(batch: BatchState, level: int, judgement: Judgement) -> e.StackAccepted:
    landing = batch.queue.stack[: level + 1]
    return e.StackAccepted(
        task_ids=tuple(each.task_id for each in landing),
        commits=landing[-1].commits,
        verified=judgement.kind == "verified",
        reason=judgement.reason,
    )


def _blame(
    batch: BatchState, state: TaskState, judgement: Judgement, results: CheckResults
) -> Iterator[e.Event]:
    id, evidence = state.task.id, _explain(judgement, results)
    if state.resolution:
        yield from treat(
            batch, in_conflict(batch, state, "unresolved", f"the merger's resolution {evidence}")
        )
    elif state.errand:
        yield e.TaskHeld(task_id=id, cause="error", reason=evidence)
    else:
        yield e.MergeRejected(
            task_id=id, repo=judgement.repo, reason=judgement.reason, output=judgement.output
        )
        yield from treat(batch, e.Trouble(task_id=id, place="work", symptom="red_merge", evidence=evidence))


def _explain(judgement: Judgement, results: CheckResults) -> str:
    what = "breaks the merged tree" if judgement.kind == "red" else "cannot be verified"
    lines = [f"{what}: {judgement.reason}", *judgement.output.splitlines()[-_REASON_LINES:]]
    if len(found := by_repo(results)) > 1:
        each = (labelled(repo, ", ".join(failed) or "passed") for repo, failed in found.items())
        lines.append(f"No branch has moved. {'; '.join(each)}")
    return "\n".join(lines)


def _believe_git(batch: BatchState, moved: e.BranchesMoved) -> Iterator[e.Event]:
    branch = batch.names.orch_branch
    for id in moved.landed:
        if batch.tasks[id].stage != "succeeded":
            yield e.TaskLanded(
                task_id=id,
                repos=batch.tasks[id].task.repos,
                verified=False,
                reason=f"found on {branch}, with no record of checks",
            )
    for id, repo in moved.unlanded.items():
        if batch.tasks[id].stage == "succeeded":
            evidence = f"had landed, but is no longer on {branch}{in_repo(repo)}"
            yield from treat(batch, _in_queue(id, "unlanded", evidence))
    for id, repos in moved.reverted.items():
        if batch.tasks[id].stage == "succeeded":
            evidence = f"had landed, but is reverted on {branch}{in_repo(listed(repos))}"
            yield from treat(batch, _in_queue(id, "reverted", evidence))


def _in_queue(task_id: str, symptom: Symptom, evidence: str) -> e.Trouble:
    return e.Trouble(task_id=task_id, place="merge", symptom=symptom, evidence=evidence)


def _checks_may_work_now(batch: BatchState) -> Iterator[e.Event]:
    for id, state in list(batch.frontier.stirred.items()):
        if state.stage == "held" and state.hold == "checks":
            yield e.MergeRequeued(task_id=id)
