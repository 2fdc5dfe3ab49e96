"""Giving one finished child its branch, and then its review worktree or its draft."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from taskplane.checks.job import CheckJob
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.projects.request import Handover
from taskplane.delivery.branch_extractor import ExtractedBranch
from taskplane.git.diffs import numstat
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.projects.crossrepo.handover.pull_requests import ChildPullRequests
from taskplane.projects.steps import ProjectRun
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed


@dataclass(frozen=True)
class ChildDelivery:
    run: ProjectRun
    shares: ChangeOwnership
    drafts: ChildPullRequests | None  # Without them, nothing is pushed.

    def hand_over(self, child: Child, done: Mapping[str, Handover]) -> Handover:
        """As far as it gets. `done` has the children before it."""
        origin = self.run.batch.start.origins[child.repo]
        base = origin.base_branch or origin.base_commit[:12]
        handover = Handover(child=child.name, branch=child.branch, base=base)
        try:
            below = self._below(child, done)
            tips = [each.commit for each in below if each.commit]
            last = next((each.commit for each in self.shares.handovers(child) if each.commit), None)
            if not (piece := self.shares.cutter(child).cut(self.shares.changes_of(child), tips, last)):
                return handover.remarking("It has changed no file, so it has no branch.")
            handover = self._on_branch(child, handover, piece, below)
            handover = handover.model_copy(update={"results": self._results(child, piece.tip)})
            if self.drafts:
                return self.drafts.publish(child, handover, below, done)
            if self.run.batch.outline.completion == "staged":
                return self._staged(child, handover, piece)
            return handover
        except (UserError, OSError) as error:
            return handover.model_copy(update={"error": describe(error)})

    def _below(self, child: Child, done: Mapping[str, Handover]) -> list[Handover]:
        """Of the children on whose branches its own is built, the nearest first."""
        names = [each.name for each in self.shares.below(child)]
        if lacking := [
            name for name in names if name not in done or (done[name].error and not done[name].commit)
        ]:
            raise UserError(f"it builds on {listed(lacking)}, which must get a branch first")
        return [done[name] for name in names if done[name].commit]

    def _on_branch(
        self, child: Child, handover: Handover, piece: ExtractedBranch, below: list[Handover]
    ) -> Handover:
        stats = numstat(self.run.layout.repositories[child.repo], piece.start, piece.tip)
        lines = [each.lines for each in stats if each.lines]
        facts = {
            "base": below[0].branch if below else handover.base,
            "commit": piece.tip,
            "files": len(stats),
            "lines_added": sum(added for added, _ in lines),
            "lines_removed": sum(removed for _, removed in lines),
        }
        return handover.model_copy(update=facts).remarking(*piece.remarks, *self._beside(below))

    def _beside(self, below: list[Handover]) -> Iterator[str]:
        """A branch is meant for one base, and may need several."""
        if below:
            held = {each.name for each in self.shares.below(self.run.batch.outline.child(below[0].child))}
            if others := [each.branch for each in below[1:] if each.child not in held]:
                yield f"Besides {below[0].branch}, it builds on {listed(others)}, and so holds that work too."

    def _results(self, child: Child, tip: str) -> tuple[CheckResult, ...]:
        """The repositories that its own needs are there with all of their work."""
        for earlier in self.shares.handovers(child):
            if earlier.commit == tip and earlier.results and not failures(earlier.results):
                return earlier.results
        batch = self.run.batch
        job = CheckJob(batch.tips | {child.repo: tip}, {child.repo: child.commands}, batch.used_config)
        return job.run(self.run.room).results

    def _staged(self, child: Child, handover: Handover, piece: ExtractedBranch) -> Handover:
        review = self.shares.review(child)
        remark = review.show(piece.start, piece.tip)
        place = os.path.relpath(review.path, self.run.workspace.root)
        return handover.model_copy(update={"worktree": place}).remarking(*filter(None, [remark]))
