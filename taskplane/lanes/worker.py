"""A worker's attempt: call it and commit what it leaves, until every box is ticked."""

import glob
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import PurePath

from taskplane.files import read_text
from taskplane.git.worktree import before_rescue
from taskplane.lanes.bench import Bench, Setback
from taskplane.lanes.status_file import StatusFile
from taskplane.packets.prompt import read_prompt
from taskplane.packets.task import DONE_FILE, PROMPT_FILE, Step
from taskplane.text import counted, listed


def work(bench: Bench) -> str:
    job = bench.job
    conflicts = _check_out(bench)
    status = StatusFile(bench.task_dir, job.task)
    outdated = _take_revision(bench)
    bench.provision()
    (bench.task_dir / DONE_FILE).unlink(missing_ok=True)
    if not bench.saved and not status.progress().unfinished:
        outdated = job.task.steps  # Ticked before any work, as in a copy of a finished task.
    if outdated:
        status.reopen(outdated)
    status.log("Task started", f"attempt {job.attempt}, lane {job.lane}")
    if job.rejection:
        bench.transcript.note(f"Sent back by the merge queue: {job.rejection.reason}")
    bench.begin()
    _loop(bench, status, conflicts)
    status.complete()
    bench.commit("finish the task")
    _drop_false_markers(bench)
    return ""


def _check_out(bench: Bench) -> tuple[str, ...]:
    """The saved work on top of the orch tip, or else the paths in which the two conflict.

    What was rescued comes back uncommitted, so that it still has to pass the hooks and the signer.
    """
    worktree, repository, tip, saved = bench.worktree, bench.worktree.repository, bench.tip, bench.saved
    head = before_rescue(repository, saved) if saved else tip
    bench.reset(head)
    if not saved:
        return ()
    if repository.contains(head, tip):
        worktree.restore(saved)
        return ()
    committed, everything = bench.merge(head, tip), bench.merge(saved, tip)
    if conflicts := everything.conflicts or committed.conflicts:
        worktree.restore(saved)
        return conflicts
    if repository.contains(tip, head):
        bench.reset(tip)
    else:
        message = "Take in what has landed\n"
        bench.reset(
            repository.commit_tree(committed.tree, [head, tip], message, sign=bench.job.config.may_sign)
        )
    worktree.restore(everything.tree)
    return ()


def _take_revision(bench: Bench) -> Sequence[Step]:
    """Bring in the operator's edits. Returns the steps from the first that they change."""
    task, revision = bench.job.task, bench.job.revision
    if not revision or not revision.paths:
        return ()
    before = read_prompt(read_text(bench.task_dir / PROMPT_FILE), task.folder).task.steps
    bench.worktree.git("checkout", revision.tree, "--", *(f":(literal){path}" for path in revision.paths))
    return list(dropwhile(lambda step: step in before, task.steps))


def _loop(bench: Bench, status: StatusFile, conflicts: Sequence[str]) -> None:
    task, limits = bench.job.task, bench.job.config.task_runner.context
    progress, head, idle_calls = status.progress(), bench.start, 0
    most_ticked = progress.ticked
    for iteration in range(1, limits.max_worker_iterations + 1):
        bench.stop_if_asked()
        # Boxes that were all ticked already prove nothing, so the worker goes over the last step.
        steps = [step for step in task.steps if step.number in progress.unfinished] or task.steps[-1:]
        _call(bench, status, iteration, steps, conflicts)
        progress = status.progress()
        if not progress.unfinished:
            return
        bench.commit(f"checkpoint after call {iteration}")
        changed = bench.worktree.repository.changed_paths(head, head := bench.worktree.head())
        moved = progress.ticked > most_ticked or any(
            not path.startswith(f"{bench.job.folder}/") for path in changed
        )
        idle_calls, most_ticked = 0 if moved else idle_calls + 1, max(most_ticked, progress.ticked)
        if idle_calls >= limits.no_progress_limit:
            raise Setback("gave_up", f"no progress in {counted(idle_calls, 'call')} (noProgressLimit)")
    calls = counted(limits.max_worker_iterations, "call")
    raise Setback(
        "gave_up", f"step {progress.unfinished[0]} is unfinished after {calls} (maxWorkerIterations)"
    )


def _call(
    bench: Bench, status: StatusFile, iteration: int, steps: Sequence[Step], conflicts: Sequence[str]
) -> None:
    job = bench.job
    status.begin_call(iteration, steps[0])
    bench.transcript.note(f"Call {iteration} of {job.agent.name}, from {steps[0].heading}")
    facts = {
        "steps": steps,
        "task_dir": bench.task_dir,
        "prompt": read_text(bench.task_dir / PROMPT_FILE),
        "background": _background(bench),
        "supplied": listed(bench.worktree.supplied.files()),
        "crash": job.crash,
        "rejection": job.rejection,
        "conflicts": conflicts,
        "tip": bench.tip,
    }
    call = bench.call(facts, {"TASKPLANE_STEPS": " ".join(str(step.number) for step in steps)})
    _put_folder_back(bench)
    (bench.task_dir / DONE_FILE).unlink(missing_ok=True)  # A worker's own proves nothing.
    result = call.error.splitlines()[0] if call.error else f"done in {call.seconds:.0f}s"
    status.log(f"Worker iter {iteration}", f"{result}, tools: {call.tool_calls}")
    if call.error:
        raise Setback("crashed", call.error)


def _put_folder_back(bench: Bench) -> None:
    """Older prompts end by archiving the task's own folder, where the runner still needs it."""
    folder = bench.task_dir
    if not (folder / PROMPT_FILE).exists():
        bench.transcript.note("The worker moved or deleted its PROMPT.md, which is put back.")
        if not folder.exists() and (
            archived := next(folder.parent.glob(f"*/{glob.escape(folder.name)}"), None)
        ):
            archived.rename(folder)
        else:
            bench.worktree.git("checkout", bench.tip, "--", f":(literal){bench.job.folder}/{PROMPT_FILE}")


def _drop_false_markers(bench: Bench) -> None:
    """A `.DONE` that this worker gave another task would make that look finished."""
    job, worktree = bench.job, bench.worktree
    areas = {PurePath(job.placement.path, area.path) for area in job.config.task_runner.task_areas.values()}
    # Against the orch branch as it is now, which the worker may have merged.
    new = (
        "diff",
        "-z",
        "--name-only",
        "--no-renames",
        "--no-relative",
        "--diff-filter=A",
        f"{job.orch_branch}...HEAD",
        "--",
    )
    false = [
        path
        for path in map(PurePath, worktree.git(*new, accept=(0, 128)).fields)
        if path.name == DONE_FILE and path.parent.parent in areas and path.parent != PurePath(job.folder)
    ]
    for path in false:
        (worktree.path / path).unlink(missing_ok=True)
    if false:
        bench.commit(f"remove other tasks' {DONE_FILE} files")


def _background(bench: Bench) -> str | None:
    """The context file of the task's area."""
    areas, home = bench.job.config.task_runner.task_areas.values(), PurePath(bench.job.task.folder).parent
    files = (area.context for area in areas if PurePath(area.path) == home)
    return next((file for file in files if (bench.site.workdir / file).is_file()), None)
