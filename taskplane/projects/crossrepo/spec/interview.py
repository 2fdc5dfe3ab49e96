"""The first phase in a workspace. It is the only time that the operator is asked anything."""

from dataclasses import replace
from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ANALYST
from taskplane.core.crossrepo.spec import NONE, Child, CrossRepoSpec
from taskplane.core.events import OperatorAnswered, SpecDrafted, SpecReviewed, WorkspaceSurveyed
from taskplane.core.projects.plan_answers import Analysis
from taskplane.core.projects.request import ConsultationGoal
from taskplane.projects.crossrepo.extensions import run_extensions
from taskplane.projects.crossrepo.repositories import ProjectRepos, survey
from taskplane.projects.crossrepo.spec.contract_folder import write_contracts
from taskplane.projects.crossrepo.spec.interview_rounds import ROUNDS, SpecDraft, commands_of, overview
from taskplane.projects.crossrepo.spec.new_repositories import add_named_repositories
from taskplane.projects.crossrepo.spec.spec_check import (
    environment_errors,
    spec_errors,
    with_branches,
    with_versions,
)
from taskplane.projects.crossrepo.spec.spec_file import SpecFile
from taskplane.projects.folder import SPEC, SPEC_DRAFT, SPEC_FILES
from taskplane.projects.phases.intake import interview_sections, stop_if_ambiguous
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.util.text import counted

_IN_A_ROUND = {"accept": "continue with this", "change": "the analyst revises it as you say"}
_AT_THE_END = _IN_A_ROUND | {"accept": "the work starts, and nothing more is asked"}
_COMPLETIONS = {
    "staged": "each child's changes are staged in a worktree for your review, and nothing is pushed",
    "draft-pr": "each child's branch is pushed, and gets a draft pull request",
}


class Interview:
    def __init__(self, run: ProjectRun) -> None:
        self._run, self._answers = run, run.request.sheet
        self._asks = not self._answers and run.request.mode != "direct"
        self._look_at_repositories("survey")
        self._advice = run_extensions(run, "pre-spec", "extension")
        self._dialogue, self._calls = list(run.request.answers), count(1)
        self._draft = self._analyse({})

    def write_spec(self) -> str:
        if self._asks:
            self._fill_gaps()
            for topic, question in ROUNDS.items():
                self._confirm(topic, question)
            self._choose_completion()
        else:
            stop_if_ambiguous(self._run, self._draft.analysis, lambda: self._write_draft(0))
        spec = self._review()
        self._run.folder.write(SPEC, spec.text)
        (self._run.folder.path / SPEC_DRAFT).unlink(missing_ok=True)
        names = ", ".join(child.name for child in spec.outline.children)
        return f"a spec for {names}, with {counted(len(spec.outline.contracts), 'contract')}"

    def _look_at_repositories(self, step: str) -> None:
        """Use only the repositories known at this step, so that earlier drafts are checked as they were."""
        run = self._run
        self._survey = run.once(step, WorkspaceSurveyed, lambda key: survey(run, key))
        known = {child.repo: run.paths.repositories[child.repo] for child in self._survey.found}
        self._repos = ProjectRepos(known, run.batch.commits)

    def _fill_gaps(self) -> None:
        for number in range(1, self._run.request.max_questions + 1):
            analysis = self._draft.analysis
            if not (question := analysis.question) or question in dict(self._dialogue):
                return
            options = {"answer": "the analyst gets your answer", "ready": "leave the rest to the analyst"}
            if recommended := (analysis.recommended or "").strip().removesuffix("."):
                options = {"accept": f"take the recommended answer, which is: {recommended}"} | options
            reply = self._run.ask_operator(
                f"gap/{number}", question, options, wordy="answer", has_default=bool(analysis.recommended)
            )
            if reply.choice == "ready":
                return
            self._revise(question, reply.text or analysis.recommended or "")

    def _confirm(self, topic: str, question: str) -> None:
        if not self._draft.needs_round(topic):
            return
        for number in count(1):
            details = "\n".join(self._draft.describe(topic)) or "None."
            reply = self._ask(f"{topic}/{number}", question, _IN_A_ROUND, details)
            if reply.choice == "accept":
                return
            self._revise(question, reply.text)

    def _choose_completion(self) -> None:
        outline = self._draft.outline
        options = {outline.completion: _COMPLETIONS[outline.completion], **_COMPLETIONS}
        reply = self._run.ask_operator("completion", "How should the work end?", options, has_default=True)
        self._draft = replace(self._draft, outline=outline.model_copy(update={"completion": reply.choice}))

    def _review(self) -> SpecReviewed:
        run, may_ask = self._run, self._asks or bool(self._answers and self._answers.review == "ask")
        question = f"The spec is in {run.folder.display_path(SPEC_DRAFT)}, and you may edit it. Is it right?"
        outline, errors = self._draft.outline, self._write_draft(0)
        for number in count(1):
            step, change = f"review/{number}", ""
            if may_ask:
                details = [*overview(outline), *(f"To be fixed first: {error}" for error in errors)]
                if (ambiguity := self._draft.analysis.clarity.ambiguity) > run.request.threshold:
                    details.append(
                        f"Its ambiguity is {ambiguity:g}, above the threshold. Accepting overrides that."
                    )
                reply = self._ask(step, question, _AT_THE_END, "\n".join(details))
                change = reply.text if reply.choice == "change" else ""
            elif errors:
                run.stop("PHASE1_AMBIGUOUS", f"the spec has {counted(len(errors), 'fault')}", errors)
            spec = self._read_draft(step, confirms=not change, is_seen=may_ask)
            outline, errors = spec.outline, spec.faults
            if change:
                self._draft = replace(self._draft, outline=outline)
                self._answers = None  # The operator's reply overrides the answers file.
                self._revise("Is the spec right?", change, {"The spec, as the operator left it": spec.text})
                outline, errors = self._draft.outline, self._write_draft(number)
            elif not errors:
                break
        return spec

    def _write_draft(self, number: int) -> tuple[str, ...]:
        """Write the draft and return its errors. Earlier files are kept, as they may be the operator's."""
        run, draft = self._run, self._draft

        def write(key: str) -> SpecDrafted:
            run.folder.move_aside(SPEC_FILES, f"{run.batch.id}-draft-{number}")
            write_contracts(run.folder, draft.outline.contracts)
            facts = {"analysis": draft.analysis, "spec": draft.outline, "dialogue": self._dialogue}
            run.folder.write(SPEC_DRAFT, render_document("crossrepo-spec", request=run.request, **facts))
            errors = (*self._errors(draft.outline), *environment_errors(draft.outline, self._repos))
            return SpecDrafted(key=key, faults=errors)

        return run.once(f"draft/{number}", SpecDrafted, write).faults

    def _read_draft(self, step: str, *, confirms: bool, is_seen: bool) -> SpecReviewed:
        def read(key: str) -> SpecReviewed:
            spec = SpecFile.read(self._run.folder, self._repos, SPEC_DRAFT)
            errors = (*spec.faults, *environment_errors(spec.outline, self._repos))
            given = self._answers.commands if self._answers else {}
            confirmed = tuple(child for child in spec.outline.children if is_seen or child.name in given)
            if errors or not confirms:
                confirmed = ()
            return SpecReviewed(
                key=key, text=spec.text, outline=spec.outline, faults=errors, confirmed=confirmed
            )

        return self._run.once(f"{step}/read", SpecReviewed, read)

    def _ask(self, step: str, question: str, options: dict[str, str], details: str) -> OperatorAnswered:
        run = self._run
        return run.ask_operator(step, question, options, wordy="change", details=details, has_default=True)

    def _revise(self, question: str, answer: str, more: Sections | None = None) -> None:
        step = f"repositories/{len(self._dialogue)}/path"
        if added := add_named_repositories(self._run, step, answer, list(self._repos.repositories)):
            self._look_at_repositories(f"{step}/survey")
            answer += f"\n(The workspace now has the repository {' and '.join(added)}.)"
        self._dialogue.append((question, answer))
        self._draft = self._analyse(_as_sections(self._draft) | (more or {}))

    def _analyse(self, revising: Sections) -> SpecDraft:
        """Get a draft from the analyst. It goes back once for errors; the operator must fix the rest."""
        run, commands = self._run, bulleted(map(commands_of, self._survey.found))
        answers = self._answers.model_dump_json(indent=1, exclude_defaults=True) if self._answers else ""
        contracts = "" if revising else run.request.contracts
        sections = interview_sections(run, self._dialogue) | {
            "The repositories and packages, with the commands that were found": commands,
            "What the operator has answered beforehand; nobody can be asked": answers,
            "Contracts that the operator has written; take them over as they are": contracts,
        }
        advice = (result for result in self._advice if not result.has_failed)
        sections |= {f"What the extension {result.name} advises": result.text for result in advice}
        for _ in range(2):
            title = "Revise the spec" if revising else "Draft the spec"
            goal: ConsultationGoal = "interview" if self._asks else "intake"
            unused = () if self._asks else ("question", "recommended")
            query = AgentQuery(ANALYST, goal, title, sections | revising, unused_fields=unused)
            analysis = self._run.ask(f"analysis/{next(self._calls)}", query, Analysis)
            draft = SpecDraft(analysis, self._completed(analysis.outline or CrossRepoSpec()), self._survey)
            if not (errors := self._errors(draft.outline)):
                break
            revising |= _as_sections(draft) | {"What Taskplane found in it": bulleted(errors)}
        return draft

    def _completed(self, drafted: CrossRepoSpec) -> CrossRepoSpec:
        outline = drafted.model_copy(update={"children": tuple(map(self._as_remembered, drafted.children))})
        outline = self._answers.override(outline) if self._answers else outline
        outline = outline.model_copy(update={"children": tuple(map(self._with_commands, outline.children))})
        return with_branches(with_versions(outline, self._repos), self._repos, self._run.request.slug)

    def _as_remembered(self, child: Child) -> Child:
        """Drop the analyst's commands in favour of confirmed ones, unless the operator asked for changes."""
        is_kept = child.name in self._survey.remembered and self._dialogue == [*self._run.request.answers]
        return child.model_copy(update={"build": "", "test": ""}) if is_kept else child

    def _with_commands(self, child: Child) -> Child:
        found = next((other for other in self._survey.found if other.name == child.name), child)
        build, test = child.build or found.build or NONE, child.test or found.test
        return child.model_copy(update={"build": build.strip(), "test": test.strip()})

    def _errors(self, outline: CrossRepoSpec) -> list[str]:
        names = [child.name for child in outline.children]
        unknown = [name for name in (self._answers.named if self._answers else ()) if name not in names]
        errors = [f"The answers speak of {name}, which is not a child." for name in unknown]
        return [*spec_errors(outline, self._repos), *errors]


def _as_sections(draft: SpecDraft) -> Sections:
    analysis = draft.analysis.model_copy(update={"outline": draft.outline})
    return {"Your last answer, as it stands now": analysis.model_dump_json(indent=1, exclude_none=True)}
