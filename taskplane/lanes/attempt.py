"""One attempt at a task: call the worker and commit what it leaves, until every box is ticked."""

import os
from collections.abc import Sequence

from taskplane.agents.prompts import render_prompt
from taskplane.batch.events import AttemptBegan, CallEnded, Commits, Outcome
from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.lanes.call import Call
from taskplane.lanes.endings import end_attempt
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.lanes.status_file import StatusFile
from taskplane.lanes.transcript import Transcript
from taskplane.packets.task import DONE_FILE, PROMPT_FILE, Step
from taskplane.text import counted


class Attempt:
    def __init__(self, lane: Lane, job: Job) -> None:
        self._lane, self._job = lane, job
        self._worktrees = lane.worktrees()
        self._task_dir = lane.task_dir(job)
        self._status = StatusFile(self._task_dir, job.task)
        self._transcript = Transcript(lane.logs / f"{job.task.id}.log")

    def run(self) -> None:
        task = self._job.task
        self._transcript.heading(f"{task.id}: {task.title} (attempt {self._job.attempt})")
        try:
            self._prepare()
            outcome, reason = self._work()
        except (UserError, OSError) as error:
            outcome, reason = "gave_up", str(error)
        self._transcript.note(reason or "Finished, and handed over for merging.")
        end_attempt(self._lane, self._job, outcome, reason)

    def _prepare(self) -> None:
        job = self._job
        for repo, worktree in self._worktrees.items():
            worktree.reset(job.saved.get(repo, job.tips[repo]), self._lane.branch)
        self._conflicts = [
            path
            for repo in job.saved
            for path in self._worktrees[repo].merge_if_clean(job.tips[repo], "Take in what has landed")
        ]
        (self._task_dir / DONE_FILE).unlink(missing_ok=True)
        if job.revised_prompt is not None:
            (self._task_dir / PROMPT_FILE).write_bytes(job.revised_prompt.encode())
        self._status.log("Task started", f"attempt {job.attempt}, lane {self._lane.number}")
        self._lane.report(job, AttemptBegan(task_id=job.task.id, attempt=job.attempt))

    def _work(self) -> tuple[Outcome, str]:
        task, limits = self._job.task, self._job.limits
        progress, heads, idle_calls = self._status.progress(), None, 0
        most_ticked = progress.ticked
        for iteration in range(1, limits.max_worker_iterations + 1):
            if (latest := self._lane.job()) and latest.wind_down:
                return "interrupted", "stopped before it finished"
            # Boxes that were all ticked already prove nothing, so the worker goes over the last step.
            steps = [step for step in task.steps if step.number in progress.unfinished] or task.steps[-1:]
            heads = heads or self._heads()
            call = self._call_worker(iteration, steps)
            if call.error:
                return "crashed", call.error
            progress = self._status.progress()
            if not progress.unfinished:
                self._status.complete()
                self._commit(f"{task.id}: {task.title}")
                return "finished", ""
            self._commit(f"{task.id}: checkpoint after call {iteration}")
            before, heads = heads, self._heads()
            moved = progress.ticked > most_ticked or self._changed_code(before, heads)
            idle_calls, most_ticked = 0 if moved else idle_calls + 1, max(most_ticked, progress.ticked)
            if idle_calls >= limits.no_progress_limit:
                return "gave_up", f"no progress in {counted(idle_calls, 'call')} (noProgressLimit)"
        calls = counted(limits.max_worker_iterations, "call")
        return "gave_up", f"step {progress.unfinished[0]} is unfinished after {calls} (maxWorkerIterations)"

    def _call_worker(self, iteration: int, steps: Sequence[Step]) -> CallEnded:
        job = self._job
        numbers = " ".join(str(step.number) for step in steps)
        self._status.begin_call(iteration, steps[0])
        self._transcript.note(f"Call {iteration} of {job.agent.name}, from {steps[0].heading}")
        prompt = render_prompt(
            "worker",
            task=job.task,
            steps=steps,
            workdir=self._lane.workdir(job),
            task_dir=self._task_dir,
            prompt=read_text(self._task_dir / PROMPT_FILE),
            port=int(os.environ["TASKPLANE_PORT"]),
            background=job.background if (self._lane.workdir(job) / job.background).is_file() else "",
            checks=job.checks,
            feedback=job.feedback,
            conflicts=self._conflicts,
            tip=job.tips[job.placement.repo],
        )
        call = Call(self._lane, job, self._transcript, "worker").run(prompt, {"TASKPLANE_STEPS": numbers})
        self._lane.report(job, call)
        (self._task_dir / DONE_FILE).unlink(missing_ok=True)  # A worker's own proves nothing.
        result = call.error.splitlines()[0] if call.error else f"done in {call.seconds:.0f}s"
        self._status.log(f"Worker iter {iteration}", f"{result}, tools: {call.tool_calls}")
        return call

    def _commit(self, message: str) -> None:
        for repo, worktree in self._worktrees.items():
            worktree.commit(message, self._job.forced_paths(repo))

    def _heads(self) -> Commits:
        return {repo: worktree.head() for repo, worktree in self._worktrees.items()}

    def _changed_code(self, before: Commits, after: Commits) -> bool:
        return any(
            not path.startswith(f"{self._job.folder}/")
            for repo, worktree in self._worktrees.items()
            for path in worktree.repository.changed_paths(before[repo], after[repo])
        )
