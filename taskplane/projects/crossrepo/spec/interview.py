"""The first phase in a workspace. It is the only time that the operator is asked anything."""

from dataclasses import replace
from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ANALYST
from taskplane.core.crossrepo.spec import NONE, Child, CrossRepoSpec
from taskplane.core.events import OperatorAnswered, SpecDrafted, SpecReviewed, WorkspaceSurveyed
from taskplane.core.projects.plan_answers import Analysis
from taskplane.projects.crossrepo.extensions import advise
from taskplane.projects.crossrepo.repositories import ProjectRepos, survey
from taskplane.projects.crossrepo.spec.contract_folder import write_contracts
from taskplane.projects.crossrepo.spec.existing_copies import with_versions
from taskplane.projects.crossrepo.spec.interview_rounds import ROUNDS, Round, SpecDraft, commands_of, overview
from taskplane.projects.crossrepo.spec.spec_check import machine_faults, outline_faults, with_branches
from taskplane.projects.crossrepo.spec.spec_file import SpecFile
from taskplane.projects.folder import OF_THE_SPEC, SPEC, SPEC_DRAFT
from taskplane.projects.phases.intake import MOST_QUESTIONS, refuse_ambiguity, talk_matter
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun, bulleted
from taskplane.util.text import counted

_IN_A_ROUND = {"accept": "go on with this", "change": "the analyst revises it by your words"}
_AT_THE_END = _IN_A_ROUND | {"accept": "the work starts, and nothing more is asked"}
_COMPLETIONS = {
    "staged": "each child's changes are staged in a worktree for your review, and nothing is pushed",
    "draft-pr": "each child's branch is pushed, and gets a draft pull request",
}


def interview(run: ProjectRun) -> str:
    return _Interview(run).hold()


class _Interview:
    def __init__(self, run: ProjectRun) -> None:
        self._run, self._sheet = run, run.commission.sheet
        self._ground = ProjectRepos(run.layout.repositories, run.batch.commits)
        self._asks = not self._sheet and run.commission.mode != "direct"
        self._survey = run.once("survey", WorkspaceSurveyed, lambda key: survey(run, key))
        self._advice = [each for each in advise(run, "pre-spec", "extension") if not each.has_failed]
        self._talk, self._calls = list(run.commission.answers), count(1)
        self._sketch = self._analyse({})

    def hold(self) -> str:
        if self._asks:
            self._fill_gaps()
            for round in ROUNDS:
                self._go_through(round)
            self._choose_completion()
        elif self._run.commission.mode != "direct":
            refuse_ambiguity(self._run, self._sketch.analysis, lambda: self._write_draft(0))
        spec = self._review()
        self._run.folder.write(SPEC, spec.text)
        (self._run.folder.path / SPEC_DRAFT).unlink(missing_ok=True)
        names = ", ".join(child.name for child in spec.outline.children)
        return f"a spec for {names}, with {counted(len(spec.outline.contracts), 'contract')}"

    def _fill_gaps(self) -> None:
        for number in range(1, MOST_QUESTIONS + 1):
            analysis = self._sketch.analysis
            if not (question := analysis.question) or question in dict(self._talk):
                return
            options = {"answer": "the analyst gets your answer", "ready": "leave the rest to the analyst"}
            if recommended := (analysis.recommended or "").strip().removesuffix("."):
                options = {"accept": f"take the recommended answer, which is: {recommended}"} | options
            reply = self._run.ask_operator(
                f"gap/{number}", question, options, wordy="answer", has_default=bool(analysis.recommended)
            )
            if reply.choice == "ready":
                return
            self._take(question, reply.text or analysis.recommended or "")

    def _go_through(self, round: Round) -> None:
        for number in count(1) if round.is_due(self._sketch) else ():
            details = "\n".join(round.lines(self._sketch)) or "None."
            reply = self._ask(f"{round.name}/{number}", round.question, _IN_A_ROUND, details)
            if reply.choice == "accept":
                return
            self._take(round.question, reply.text)

    def _choose_completion(self) -> None:
        outline = self._sketch.outline
        options = {outline.completion: _COMPLETIONS[outline.completion], **_COMPLETIONS}
        reply = self._run.ask_operator("completion", "How should the work end?", options, has_default=True)
        self._sketch = replace(self._sketch, outline=outline.model_copy(update={"completion": reply.choice}))

    def _review(self) -> SpecReviewed:
        run, may_ask = self._run, self._asks or bool(self._sheet and self._sheet.review == "ask")
        question = f"The spec is in {run.folder.shown(SPEC_DRAFT)}, and you may edit it. Is it right?"
        outline, faults = self._sketch.outline, self._write_draft(0)
        for number in count(1):
            step, wish = f"review/{number}", ""
            if may_ask:
                details = [*overview(outline), *(f"To be mended first: {fault}" for fault in faults)]
                reply = self._ask(step, question, _AT_THE_END, "\n".join(details))
                wish = reply.text if reply.choice == "change" else ""
            elif faults:
                run.stop("PHASE1_AMBIGUOUS", f"the spec has {counted(len(faults), 'fault')}", faults)
            spec = self._read_draft(step, confirms=not wish, is_seen=may_ask)
            outline, faults = spec.outline, spec.faults
            if wish:
                self._sketch = replace(self._sketch, outline=outline)
                self._sheet = None  # The operator's words are newer.
                self._take("Is the spec right?", wish, {"The spec, as the operator left it": spec.text})
                outline, faults = self._sketch.outline, self._write_draft(number)
            elif not faults:
                break
        return spec

    def _write_draft(self, number: int) -> tuple[str, ...]:
        """Returns its faults. What it replaces is kept, as the operator may have written that."""
        run, sketch = self._run, self._sketch

        def write(key: str) -> SpecDrafted:
            run.folder.set_aside(OF_THE_SPEC, f"{run.batch.id}-draft-{number}")
            write_contracts(run.folder, sketch.outline.contracts)
            facts = {"analysis": sketch.analysis, "outline": sketch.outline, "talk": self._talk}
            run.folder.write(SPEC_DRAFT, render_document("fleet-spec", commission=run.commission, **facts))
            faults = (*self._faults(sketch.outline), *machine_faults(sketch.outline, self._ground))
            return SpecDrafted(key=key, faults=faults)

        return run.once(f"draft/{number}", SpecDrafted, write).faults

    def _read_draft(self, step: str, *, confirms: bool, is_seen: bool) -> SpecReviewed:
        def read(key: str) -> SpecReviewed:
            spec = SpecFile.read(self._run.folder, self._ground, SPEC_DRAFT)
            faults = (*spec.faults, *machine_faults(spec.outline, self._ground))
            given = self._sheet.commands if self._sheet else {}
            confirmed = tuple(each for each in spec.outline.children if is_seen or each.name in given)
            return SpecReviewed(
                key=key,
                text=spec.text,
                outline=spec.outline,
                faults=faults,
                confirmed=confirmed if confirms and not faults else (),
            )

        return self._run.once(f"{step}/read", SpecReviewed, read)

    def _ask(self, step: str, question: str, options: dict[str, str], details: str) -> OperatorAnswered:
        return self._run.ask_operator(
            step, question, options, wordy="change", details=details, has_default=True
        )

    def _take(self, question: str, answer: str, more: Matter | None = None) -> None:
        self._talk.append((question, answer))
        self._sketch = self._analyse(_as_matter(self._sketch) | (more or {}))

    def _analyse(self, revising: Matter) -> SpecDraft:
        """A draft with faults goes back once. Those that remain are the operator's to mend."""
        matter = talk_matter(self._run, self._talk) | {
            "The repositories and packages, with the commands that were found": bulleted(
                map(commands_of, self._survey.found)
            ),
            "What the operator has answered beforehand; nobody can be asked": (
                self._sheet.model_dump_json(indent=1, exclude_defaults=True) if self._sheet else ""
            ),
            "Contracts that the operator has written; take them over as they are": (
                "" if revising else self._run.commission.contracts
            ),
            **{f"What the extension {each.name} advises": each.text for each in self._advice},
        }
        for _ in range(2):
            title = "Revise the spec" if revising else "Draft the spec"
            query = ConsultationRequest(
                ANALYST, "interview" if self._asks else "intake", title, matter | revising
            )
            analysis = self._run.ask(f"analysis/{next(self._calls)}", query, Analysis)
            sketch = SpecDraft(analysis, self._completed(analysis.outline or CrossRepoSpec()), self._survey)
            if not (faults := self._faults(sketch.outline)):
                break
            revising |= _as_matter(sketch) | {"What code found in it": bulleted(faults)}
        return sketch

    def _completed(self, drafted: CrossRepoSpec) -> CrossRepoSpec:
        outline = drafted.model_copy(update={"children": tuple(map(self._as_remembered, drafted.children))})
        outline = self._sheet.imposed_on(outline) if self._sheet else outline
        outline = outline.model_copy(update={"children": tuple(map(self._with_commands, outline.children))})
        return with_branches(with_versions(outline, self._ground), self._ground, self._run.commission.slug)

    def _as_remembered(self, child: Child) -> Child:
        """Only the operator's words can change a command that is confirmed."""
        is_kept = child.name in self._survey.remembered and self._talk == [*self._run.commission.answers]
        return child.model_copy(update={"build": "", "test": ""}) if is_kept else child

    def _with_commands(self, child: Child) -> Child:
        found = next((each for each in self._survey.found if each.name == child.name), child)
        build, test = child.build or found.build or NONE, child.test or found.test
        return child.model_copy(update={"build": build.strip(), "test": test.strip()})

    def _faults(self, outline: CrossRepoSpec) -> list[str]:
        names = [child.name for child in outline.children]
        strays = [name for name in (self._sheet.named if self._sheet else ()) if name not in names]
        return [
            *outline_faults(outline, self._ground),
            *(f"The answers speak of {name}, which is no child." for name in strays),
        ]


def _as_matter(sketch: SpecDraft) -> Matter:
    analysis = sketch.analysis.model_copy(update={"outline": sketch.outline})
    return {"Your last answer, as it stands now": analysis.model_dump_json(indent=1, exclude_none=True)}
