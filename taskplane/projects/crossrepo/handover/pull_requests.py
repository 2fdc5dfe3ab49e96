"""A draft pull request for each child of a project, with links to all the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ProjectEnded
from taskplane.core.projects.request import Handover
from taskplane.delivery.github.client import GitHub, check_gh
from taskplane.delivery.pull_requests.publisher import (
    BodyWriter,
    PullRequestPublisher,
    as_title,
    draft_body,
    fetch_own_branch,
)
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.projects.steps import ProjectRun
from taskplane.util.errors import UserError, describe
from taskplane.views.crossrepo_status import assumptions
from taskplane.views.open_findings import open_findings
from taskplane.views.report.escaping import code, text
from taskplane.views.report.public import text_sanitizer


@dataclass(frozen=True)
class ChildPullRequests:
    run: ProjectRun
    ownership: ChangeOwnership
    ending: ProjectEnded

    def publish(
        self, child: Child, handover: Handover, below: Sequence[Handover], done: Mapping[str, Handover]
    ) -> Handover:
        """Push the child's branch, and publish its draft on top of the nearest draft `below`."""
        publisher, origin = self._publisher(child), self.run.batch.start.origins[child.repo]
        github, remarks = publisher.github, []
        assert origin.base_branch and handover.commit
        base = next((other.branch for other in below if other.url), origin.base_branch)
        if (base := github.usable_base(base)) != handover.base:
            why = "is in a fork" if github.is_fork else "has no pull request"
            remark = f"{handover.base} {why}, so this one is for {base}, and holds that work too."
            remarks.append(remark)
        if target := github.fetch(origin.base_branch):
            remarks += github.remarks(target, origin.base_commit, handover.commit)
        earlier = next((past for past in self.ownership.handovers(child) if past.url), None)
        request, handover = publisher.existing, handover.model_copy(update={"base": base})
        if request and not request.is_open and earlier and earlier.commit == handover.commit:
            handover = handover.model_copy(update={"url": request.url})
            return handover.with_remarks("Its pull request is closed or merged.")
        advice = f"give {child.name} another branch in spec.md"
        fetch_own_branch(github, self.ownership.extractor(child), advice)
        task = self.run.batch.crossrepo.children()[child.name][0].task
        title = as_title(text_sanitizer(self.run.paths)(task.title))
        body = self._body(child, {**done, child.name: handover})
        is_our_base = bool(earlier and request and earlier.base == request.base)
        url = publisher.publish(base, title, body, may_retarget=is_our_base)
        return handover.model_copy(update={"url": url}).with_remarks(*remarks)

    def link(self, handovers: Mapping[str, Handover]) -> Iterator[str]:
        """Add the other drafts' URLs to each draft, once they are all known. Yield the errors."""
        for name, handover in handovers.items():
            if handover.url:
                child = self.run.batch.crossrepo.spec.child(name)
                try:
                    self._publisher(child).update_body(self._body(child, handovers))
                except (UserError, OSError) as error:
                    yield f"{name}: its pull request may lack links to the others: {describe(error)}"

    def _publisher(self, child: Child) -> PullRequestPublisher:
        retry = f"run `taskplane autopilot {self.run.request.slug}`"
        repository = self.run.paths.repositories[child.repo]
        check_gh(repository.root, retry)
        if not (base := self.run.batch.start.origins[child.repo].base_branch):
            raise UserError(
                "its pull request has no base, as no branch was checked out when the run began",
                hint=f"push {child.branch} and open the pull request yourself",
            )
        return PullRequestPublisher(GitHub.of(repository, base, retry), child.branch)

    def _body(self, child: Child, handovers: Mapping[str, Handover]) -> BodyWriter:
        run, clean = self.run, text_sanitizer(self.run.paths)

        def escape(raw: str) -> str:
            return text(clean(raw))

        def link_to(other: Child) -> str:
            if other == child:
                return "this one"
            note = " (this one needs it)" if other.name in child.depends_on else ""
            if (handover := handovers.get(other.name)) and handover.url:
                return handover.url + note
            return ("no pull request" if self.ownership.is_finished(other) else "not finished") + note

        serious = (each for each in open_findings(run.batch) if each.finding.is_serious)
        sections = {
            "Open findings about the whole change": [f"- {escape(str(each))}" for each in serious],
            "The whole change": [
                f"- {code(other.name)}: {link_to(other)}" for other in self.ownership.children
            ],
            "Acceptance criteria": [f"- {escape(criterion)}" for criterion in child.criteria],
            "On this branch alone": [f"- {escape(result.gist)}" for result in handovers[child.name].results],
            "Contracts": [
                f"- {code(contract.name)}, version {contract.version}, produced by {code(contract.producer)}"
                for contract in run.batch.crossrepo.spec.contracts_of(child.name)
            ],
            "Assumed": [
                "- "
                + " The answer: ".join(escape(part) for part in (assumed.question, assumed.answer) if part)
                for assumed in assumptions(run.project)
            ],
        }
        intro = f"{escape(child.scope)}\n\nIt is a part of: {escape(run.request.idea)}"
        if any(state.failed_revision for state in run.batch.crossrepo.children()[child.name]):
            intro += "\n\n**A change to this part has failed, so it may not meet the criteria below.**"
        if self.ending.stop:
            intro += "\n\n**Not every part is finished, so the whole has passed neither QA nor validation.**"
        return draft_body(intro, sections)
