"""Ending a project with children: delivering each finished child's work, and writing the summary."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from taskplane.checks.job import CheckJob
from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ChildHandedOver, ProjectEnded
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.projects.request import Handover
from taskplane.delivery.branch_extractor import ExtractedBranch
from taskplane.git.diffs import numstat
from taskplane.projects.crossrepo.extensions import run_extensions
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.projects.crossrepo.handover.pull_requests import ChildPullRequests
from taskplane.projects.crossrepo.handover.summary import Summary
from taskplane.projects.folder import SUMMARY
from taskplane.projects.steps import ProjectRun
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed


def finish_project(run: ProjectRun, ending: ProjectEnded) -> ProjectEnded:
    """Deliver the finished children and write summary.md. This is repeated whenever the project ends."""
    work_id = hashlib.sha256(" ".join(run.batch.tips.values()).encode()).hexdigest()[:12]
    run_extensions(run, "post-run", f"finish/{work_id}")  # With this key, they see the same work only once.
    ownership, handovers = ChangeOwnership(run.batch, run.paths), dict[str, Handover]()
    pushes = run.batch.crossrepo.spec.completion == "draft-pr" and not _is_in_doubt(run, ending)
    delivery = ChildDelivery(run, ownership, ChildPullRequests(run, ownership, ending) if pushes else None)

    def deliver(child: Child, key: str) -> ChildHandedOver:
        return ChildHandedOver(key=key, handover=delivery.deliver(child, handovers))

    for child in filter(ownership.is_finished, ownership.children):
        key = f"finish/{run.project.endings}/{work_id}/{child.name}"
        handovers[child.name] = run.once(key, ChildHandedOver, partial(deliver, child)).handover
    errors = [f"{name}: {handover.error}" for name, handover in handovers.items() if handover.error]
    skipped = "it has no branch, as its follow-up was skipped; `taskplane orch-retry` runs that"
    errors += [f"{child.name}: {skipped}" for child in ownership.children if ownership.is_stranded(child)]
    if delivery.drafts:
        errors += delivery.drafts.link(handovers)
    if errors and not ending.stop:
        outcome = f"{ending.outcome}; the delivery is not complete"
        ending = ending.model_copy(update={"stop": "NOT_DELIVERED", "outcome": outcome})
    left_out = ownership.unowned_files([name for name, handover in handovers.items() if handover.commit])
    summary = Summary(run, ending, handovers, errors, left_out, is_held_back=not pushes)
    run.folder.write(SUMMARY, summary.text())
    if left_out and not ending.stop:
        errors.append(f"Changes to {listed(left_out)} are on {run.batch.names.orch_branch} alone.")
    return ending.model_copy(update={"details": (*ending.details, *errors)})


def _is_in_doubt(run: ProjectRun, ending: ProjectEnded) -> bool:
    """Whether the landed work is suspect. A failed child does not make it so, but QA or validation may."""
    was_reviewed = any(visit.start.stage in ("qa", "validation") for visit in run.project.visits)
    return bool(ending.stop) and (was_reviewed or ending.stop != "PHASE3_BLOCKED")


@dataclass(frozen=True)
class ChildDelivery:
    run: ProjectRun
    ownership: ChangeOwnership
    drafts: ChildPullRequests | None  # None if nothing is to be pushed.

    def deliver(self, child: Child, done: Mapping[str, Handover]) -> Handover:
        """Give the child its branch, then its review worktree or draft. `done` has the earlier children."""
        origin = self.run.batch.start.origins[child.repo]
        base = origin.base_branch or origin.base_commit[:12]
        handover = Handover(child=child.name, branch=child.branch, base=base)
        try:
            below = self._branches_below(child, done)
            tips = [other.commit for other in below if other.commit]
            last = next((past.commit for past in self.ownership.handovers(child) if past.commit), None)
            branch = self.ownership.extractor(child).extract(self.ownership.changes_of(child), tips, last)
            if not branch:
                return handover.with_remarks("It has changed no file, so it has no branch.")
            handover = self._with_branch(child, handover, branch, below)
            handover = handover.model_copy(update={"results": self._check(child, branch.tip)})
            if self.drafts:
                return self.drafts.publish(child, handover, below, done)
            if self.run.batch.crossrepo.spec.completion == "staged":
                return self._stage(child, handover, branch)
            return handover
        except (UserError, OSError) as error:
            return handover.model_copy(update={"error": describe(error)})

    def _branches_below(self, child: Child, done: Mapping[str, Handover]) -> list[Handover]:
        """Return the deliveries of the children that this child's branch builds on, the nearest first."""
        names = [other.name for other in self.ownership.dependencies(child)]
        failed = {name for name, handover in done.items() if handover.error and not handover.commit}
        if lacking := [name for name in names if name not in done or name in failed]:
            raise UserError(f"it builds on {listed(lacking)}, which must get a branch first")
        return [done[name] for name in names if done[name].commit]

    def _with_branch(
        self, child: Child, handover: Handover, branch: ExtractedBranch, below: list[Handover]
    ) -> Handover:
        stats = numstat(self.run.paths.repositories[child.repo], branch.start, branch.tip)
        lines = [stat.lines for stat in stats if stat.lines]
        base, remarks = handover.base, list(branch.remarks)
        if below:  # A branch has only one base, but the child may depend on several.
            base, nearest = below[0].branch, self.run.batch.crossrepo.spec.child(below[0].child)
            in_base = {other.name for other in self.ownership.dependencies(nearest)}
            if others := [other.branch for other in below[1:] if other.child not in in_base]:
                remarks.append(f"Besides {base}, it builds on {listed(others)}, and so holds that work too.")
        update = {
            "base": base,
            "commit": branch.tip,
            "files": len(stats),
            "lines_added": sum(added for added, _ in lines),
            "lines_removed": sum(removed for _, removed in lines),
        }
        return handover.model_copy(update=update).with_remarks(*remarks)

    def _check(self, child: Child, tip: str) -> tuple[CheckResult, ...]:
        """Check the child's branch. The other repositories that it needs have all of their landed work."""
        for earlier in self.ownership.handovers(child):
            if earlier.commit == tip and earlier.results and not failures(earlier.results):
                return earlier.results
        batch = self.run.batch
        job = CheckJob(batch.tips | {child.repo: tip}, {child.repo: child.commands}, batch.effective_config)
        return job.run(self.run.room).results

    def _stage(self, child: Child, handover: Handover, branch: ExtractedBranch) -> Handover:
        review = self.ownership.review_worktree(child)
        remark = review.show(branch.start, branch.tip)
        folder = os.path.relpath(review.path, self.run.workspace.root)
        handover = handover.model_copy(update={"worktree": folder})
        return handover.with_remarks(remark) if remark else handover
