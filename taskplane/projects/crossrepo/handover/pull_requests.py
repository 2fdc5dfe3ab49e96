"""A draft pull request for each child. Each names all the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskplane.core.events import ProjectEnded
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.projects.request import Handover
from taskplane.delivery.github.client import GitHub, check_gh
from taskplane.delivery.pull_requests.publisher import DraftPullRequest, sections
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.projects.steps import ProjectRun
from taskplane.util.errors import UserError, describe
from taskplane.views.children import assumptions
from taskplane.views.report.escaping import code, text
from taskplane.views.report.public import cleaner


@dataclass(frozen=True)
class ChildPullRequests:
    run: ProjectRun
    shares: ChangeOwnership
    ending: ProjectEnded

    def publish(
        self, child: Child, handover: Handover, below: Sequence[Handover], done: Mapping[str, Handover]
    ) -> Handover:
        draft, origin = self._draft(child), self.run.batch.start.origins[child.repo]
        github = draft.github
        assert origin.base_branch and handover.commit
        base = next((each.branch for each in below if each.url), origin.base_branch)
        remarks = [f"{handover.base} has no draft, so this one is for {base}, and holds that work too."]
        remarks *= base != handover.base
        if target := github.fetch(origin.base_branch):
            remarks += github.extras(target, origin.base_commit, handover.commit)
        earlier = next((each for each in self.shares.handovers(child) if each.url), None)
        request, proposed = draft.request, handover.model_copy(update={"base": base})
        if request and not request.is_open and earlier and earlier.commit == handover.commit:
            return proposed.model_copy(update={"url": request.url}).remarking(
                "Its draft is closed or merged."
            )
        url = draft.publish(
            base,
            cleaner(self.run.layout)(self.run.batch.children()[child.name][0].task.title),
            self._text(child, {**done, child.name: proposed}),
            may_retarget=bool(earlier and request and earlier.base == request.base),
        )
        return proposed.model_copy(update={"url": url}).remarking(*remarks)

    def link(self, handovers: Mapping[str, Handover]) -> Iterator[str]:
        """Once all have their URLs. Yields what goes wrong."""
        for handover in (each for each in handovers.values() if each.url):
            child = self.run.batch.outline.child(handover.child)
            try:
                self._draft(child).rewrite(self._text(child, handovers))
            except (UserError, OSError) as error:
                yield f"{child.name}: its draft may lack links to the others: {describe(error)}"

    def _draft(self, child: Child) -> DraftPullRequest:
        again = f"run `taskplane autopilot {self.run.commission.slug}`"
        repository = self.run.layout.repositories[child.repo]
        check_gh(repository.root, again)
        if not (base := self.run.batch.start.origins[child.repo].base_branch):
            raise UserError(
                "its draft has no base, as no branch was checked out when the run began",
                hint=f"push {child.branch} and open the pull request yourself",
            )
        remedy = f"give {child.name} another branch in spec.md"
        return DraftPullRequest(GitHub.of(repository, base, again), self.shares.cutter(child), remedy)

    def _text(self, child: Child, handovers: Mapping[str, Handover]) -> str:
        return "\n".join(self._lines(child, handovers))

    def _lines(self, child: Child, handovers: Mapping[str, Handover]) -> Iterator[str]:
        run, own, clean = self.run, handovers[child.name], cleaner(self.run.layout)

        def said(words: str) -> str:
            return text(clean(words))

        def where(other: Child) -> str:
            if other == child:
                return "this one"
            if (handover := handovers.get(other.name)) and handover.url:
                return handover.url
            return "no pull request" if self.shares.is_finished(other) else "not finished"

        lists = {
            "The whole change": [
                f"{code(each.name)}: {where(each)}" + " (this one needs it)" * (each.name in child.depends_on)
                for each in self.shares.children
            ],
            "Acceptance criteria": list(map(said, child.criteria)),
            "On this branch alone": [said(each.gist) for each in own.results],
            "Contracts": [
                f"{code(each.name)}, version {each.version}, produced by {code(each.producer)}"
                for each in run.batch.outline.contracts_of(child.name)
            ],
            "Assumed": [
                " The answer: ".join(said(words) for words in (each.question, each.answer) if words)
                for each in assumptions(run.project)
            ],
        }
        yield from (said(child.scope), "", f"It is a part of: {said(run.commission.idea)}")
        if self.ending.stop:
            yield from (
                "",
                "**Not every part is finished, so the whole has passed neither QA nor validation.**",
            )
        yield from sections({name: [f"- {each}" for each in entries] for name, entries in lists.items()})
