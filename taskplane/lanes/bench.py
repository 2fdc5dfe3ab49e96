"""What a worker's and a merger's attempt both need."""

from collections.abc import Mapping

from taskplane.agents.prompts import render_prompt
from taskplane.batch.events import AttemptBegan, CallEnded, Outcome
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.strays import expect_work, keep_strays
from taskplane.git.worktree import CommitPolicy, CommitRefused
from taskplane.lanes.call import Call
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.lanes.site import Site
from taskplane.lanes.transcript import Transcript


class Setback(Exception):
    """Ends an attempt short of its goal."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Bench:
    def __init__(self, lane: Lane, job: Job, site: Site) -> None:
        self.lane, self.job, self.site, self.worktree = lane, job, site, site.worktree
        self.tip, self.saved = job.tips[job.placement.repo], job.saved.get(job.placement.repo)
        self.start = self.tip  # The commit that the worktree was last reset to.
        self.task_dir = lane.task_dir(job)
        self._log = lane.logs / f"{job.task.id}.log"
        self.transcript = Transcript(self._log)
        self._variables = {"TASKPLANE_TASK_ID": job.task.id, "TASKPLANE_TASK_DIR": str(self.task_dir)}

    def merge(self, ours: str, theirs: str) -> MergedTree:
        return merge_trees(self.worktree.path, ours, theirs, self.job.config.orchestrator.merge.union_files)

    def reset(self, commit: str) -> None:
        keep_strays(self.worktree, self.lane.strays)
        self.worktree.reset(commit, self.lane.branch)
        self.start = commit

    def provision(self) -> None:
        config = self.job.config
        if failure := self.site.prepare(
            config, config.orchestrator.worktrees.before_task, self._log, self._variables
        ):
            raise Setback("crashed", f"setup failed, so no agent was started: {failure}")
        if self.site.was_touched:
            self.worktree.undo_unstaged()  # What setup changed is no part of the task.

    def begin(self) -> None:
        expect_work(self.worktree)
        self.lane.report(self.job, AttemptBegan(task_id=self.job.task.id, attempt=self.job.attempt))

    def stop_if_asked(self) -> None:
        if (latest := self.lane.job()) and latest.wind_down:
            raise Setback("interrupted", "stopped before it finished")

    def call(
        self, facts: Mapping[str, object], variables: Mapping[str, str], minutes: float | None = None
    ) -> CallEnded:
        job, environment = self.job, self.site.environment()
        prompt = render_prompt(
            job.role,
            task=job.task,
            workdir=self.site.workdir,
            port=int(environment["TASKPLANE_PORT"]),
            checks=job.config.verify_commands,
            known_failures=job.known_failures,
            **facts,
        )
        ended = Call(self.lane, job, self.transcript).run(
            prompt, {**environment, **self._variables, **variables}, minutes
        )
        self.lane.report(job, ended)
        return ended

    def commit(self, what: str) -> None:
        task = self.job.task
        message = f"chore({task.id}): {what}\n\n{task.title}\n"  # The form that most message hooks ask for.
        settings = self.job.config.orchestrator
        policy = CommitPolicy(
            hooks=not settings.worktrees.skip_hooks,
            sign=self.job.config.may_sign and self.worktree.repository.signs_commits,
            seconds=settings.merge.timeout_minutes * 60,
            bookkeeping=self.job.bookkeeping,
        )
        try:
            self.worktree.commit(message, self.job.forced_paths(self.job.placement.repo), policy)
        except CommitRefused as refusal:
            raise Setback("crashed", str(refusal)) from None  # The next worker can mend what a hook names.
