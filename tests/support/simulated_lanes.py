"""A lane host with no runner: it turns each job into the reports that a runner would write.

What only a runner does is left out: worktrees, reviews of steps, a child's commands and its copies of
contracts, and asking again after a bad answer. Real tests cover those.
"""

import json
import posixpath
from functools import partial

from support.autopilot_project import APPROVE
from support.crossrepo_project import about
from support.turns import NO_ANSWER, WORK
from taskplane.agents.answers import InvalidAnswer, parse_answer
from taskplane.agents.prompts import render_prompt
from taskplane.agents.roles import ROLES, extension_role
from taskplane.core import events as e
from taskplane.core.crossrepo.spec import contract_versions
from taskplane.core.models.reviews import Advice, Review, Verdict
from taskplane.git.command import git
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import project_facts
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE
from taskplane.util.roots import qualified, unqualified


def usual_files(job):
    """Return the files that `work` writes in a real test or, for a child, `implement`."""
    if not job.project.child:
        return {qualified(repo, f"out/{job.id}"): f"{job.id}\n" for repo in job.subject.repos}
    examples = (contract.files.get("greeting.example.json") for contract in job.orders.contracts)
    path = posixpath.join(job.project.child.repo, job.project.child.folder, "greeting.txt")
    return {path: next(examples, "Hi\n")}


class SimulatedLanes:
    def __init__(self, layout, scripts):
        self._layout, self._scripts = layout, scripts

    async def _nothing(self, *_):
        """There is no process to start or stop."""

    start = send = stop = dismantle = _nothing

    async def events(self, job, offset):
        report = partial(_report, job)
        act = {"consultant": self._consult, "worker": self._work, "supervisor": self._advise}[job.role]
        commits = {repo: job.saved.get(repo, job.tips[repo]) for repo in job.repos}
        yield report(e.AttemptBegan, commits=dict(commits))
        try:
            for event in act(job, report, commits):
                yield event
        except AttemptAborted as aborted:
            yield report(
                e.AttemptEnded,
                outcome=aborted.outcome,
                reason=str(aborted),
                question=aborted.question,
                commits=commits,
            )
        else:
            yield report(e.AttemptEnded, outcome="finished", commits=commits)

    def _consult(self, job, report, _commits):
        asked = job.consultation
        role = extension_role(asked.role) if asked.is_extension else ROLES[asked.role]
        agent = job.seats[role.name].agent
        yield report(e.CallStarted, role=role.name, agent=agent.name, model=agent.model, steerable=False)
        goal = about(asked.goal, asked.child) if asked.child else asked.goal
        answer = self._scripts.take(role.name, goal, self._consultants_prompt(job, role), APPROVE)
        yield report(e.AnswerGiven, answer=_parsed(role.answer, answer))

    def _advise(self, job, report, _commits):
        advice = self._scripts.take("supervisor", job.id, "", NO_ANSWER)
        yield report(e.AdviceGiven, advice=_parsed(Advice, advice))

    def _work(self, job, report, commits):
        """Update `commits` in place, so that a failed acceptance test still reports the work."""
        files = self._scripts.take("worker", job.id, self._workers_prompt(job), WORK)
        done = {qualified(job.placement.repo, f"{job.folder}/{DONE_FILE}"): "Completed\n"}
        commits |= self._commit(job, commits, (usual_files(job) if files is WORK else files) | done)
        for message in job.orders.messages:
            if not message.delivered_at:
                yield report(e.MessageDelivered, number=message.number)
        if job.project.child:
            yield from self._test(job, report, commits)

    def _test(self, job, report, commits):
        verdict = _parsed(Verdict, self._scripts.take("tester", job.id, "", APPROVE))
        review = Review(
            kind="acceptance",
            step=None,
            repo=job.project.child.repo,
            commits=commits,
            file="review.md",
            verdict=verdict,
            passed=verdict.verdict == "APPROVE",
            contracts=contract_versions(job.orders.contracts),
        )
        yield report(e.ReviewEnded, review=review)
        if not review.passed:
            raise AttemptAborted("test_failed", str(verdict))

    def _commit(self, job, parents, files):
        """`files` has the text of each path, or None to delete it. In a workspace, a path names its repo."""
        commits = {}
        for repo, parent in parents.items():
            repository = self._layout.repositories[repo]
            if paths := unqualified(repo, list(files)):
                entries = [_entry(repository, path, files[qualified(repo, path)]) for path in paths]
                tree = repository.tree_with_entries(parent, entries)
                commits[repo] = repository.commit_tree(tree, [parent], f"{job.id}\n", sign=False)
                repository.set_ref(job.pin, commits[repo])
        return commits

    def _consultants_prompt(self, job, role):
        """Render the real prompt, but without the patch, which is read from a worktree."""
        lane, repo = LaneManager(self._layout).lane(job.lane), job.subject.repos[0]
        ctx = AttemptContext(lane, job, lane.worktree_shells(job))
        return render_prompt(
            role,
            "consultation",
            job.consultation.unused_fields,
            asked=job.consultation,
            roster=job.roster,
            guidance=job.seats[role.name].guidance,
            workdir=ctx.shells[repo].workdir,
            here=ctx.path_rewriter.redirect,
            **dict.fromkeys(("resumed", "complaint", "result_file", "base", "patch", "patch_file")),
            **project_facts(ctx, repo),
        )

    def _workers_prompt(self, job):
        """Return the parts of a worker's prompt that depend on its run."""
        home = job.placement.repo
        task = git(
            self._layout.repositories[home].root, "show", f"{job.tips[home]}:{job.folder}/{PROMPT_FILE}"
        )
        messages = (message.text for message in job.orders.messages)
        return "\n".join([job.project.spec, *job.project.settled, *job.notepad.lines, task.stdout, *messages])


def _report(job, kind, /, **fields):
    return kind(task_id=job.id, attempt=job.attempt, **fields)


def _parsed(shape, answer):
    try:
        return parse_answer(shape, json.dumps(answer))
    except InvalidAnswer as error:
        raise AttemptAborted("gave_up", str(error)) from None


def _entry(repository, path, text):
    if text is None:
        return f"0 {'0' * 40}\t{path}"
    return f"100644 {git(repository.root, 'hash-object', '-w', '--stdin', stdin=text).line}\t{path}"
