"""The first phase: from an idea to spec.md."""

import re
from collections.abc import Callable, Sequence

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ANALYST, ARCHITECT, EXPLORER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration
from taskplane.projects.folder import SPEC, SPEC_DRAFT
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun, bulleted
from taskplane.util.text import counted

MOST_QUESTIONS = 10
_REPLIES = {"answer": "the analyst gets your answer", "ready": "plan with what is known so far"}


def intake(run: ProjectRun) -> str:
    if run.commission.mode == "interview":
        return _interview(run)
    query = ConsultationRequest(
        ANALYST, "intake", "Turn the idea into requirements", talk_matter(run, run.commission.answers)
    )
    if run.commission.mode == "autopilot":
        return _vet(run, run.ask("analysis", query, Analysis))
    analysis = run.try_asking("analysis", query, Analysis)
    run.folder.write(SPEC, _spec(run, analysis, talk=run.commission.answers))
    return analysis.gist if analysis else "the analyst gave no answer, so the idea is the spec"


def refuse_ambiguity(run: ProjectRun, analysis: Analysis, write_draft: Callable[[], object]) -> None:
    ambiguity, threshold = analysis.clarity.ambiguity, run.commission.threshold
    if ambiguity > threshold:
        write_draft()
        unclear = [
            f"The {name} is rated {share:g}." for name, share in analysis.clarity if share < 1 - threshold
        ]
        outcome = f"the ambiguity is {ambiguity:g}, above the threshold of {threshold:g}"
        run.stop("PHASE1_AMBIGUOUS", outcome, analysis.gaps or unclear)


def _vet(run: ProjectRun, analysis: Analysis) -> str:
    refuse_ambiguity(run, analysis, lambda: run.folder.write(SPEC_DRAFT, _spec(run, analysis)))
    matter = {"The spec": _spec(run, analysis)}
    query = ConsultationRequest(ARCHITECT, "notes", "Add technical notes to the spec", matter)
    run.folder.write(SPEC, _spec(run, analysis, notes=run.ask("notes", query, Verdict)))
    return analysis.gist


def _interview(run: ProjectRun) -> str:
    idea = {"The idea": run.commission.idea}
    found = run.try_asking(
        "explore", ConsultationRequest(EXPLORER, "explore", "Look at the code", idea), Exploration
    )
    facts = found.facts if found else ()
    talk = list(run.commission.answers)
    while True:
        step = f"interview/{len(talk) + 1}"
        matter = talk_matter(run, talk) | {"What the code shows": bulleted(facts)}
        analysis = run.ask(
            step, ConsultationRequest(ANALYST, "interview", "Find what to ask next", matter), Analysis
        )
        question = analysis.question or next(iter(analysis.gaps), None)
        is_clear = analysis.clarity.ambiguity <= run.commission.threshold
        if is_clear or not question or len(talk) >= MOST_QUESTIONS:
            break
        reply = run.ask_operator(step, question, _REPLIES, wordy="answer")
        if reply.choice == "ready":
            break
        talk.append((question, reply.text))
    run.folder.write(SPEC, _spec(run, analysis, facts=facts, talk=talk))
    return f"{counted(len(talk), 'question')} answered; {analysis.gist}"


def talk_matter(run: ProjectRun, talk: Sequence[tuple[str, str]]) -> Matter:
    turns = (f"You: {asked}\nThe operator: {said}" for asked, said in talk)
    return {"The idea": run.commission.idea, "The interview so far": "\n\n".join(turns)}


def _spec(
    run: ProjectRun,
    analysis: Analysis | None,
    *,
    notes: Verdict | None = None,
    facts: Sequence[str] = (),
    talk: Sequence[tuple[str, str]] = (),
) -> str:
    return render_document(
        "spec", commission=run.commission, analysis=analysis, notes=notes, facts=facts, talk=talk
    )


_DETAILED_WORDS = 30
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_CONCRETE = re.compile(
    r"`[^`]+`"
    r"|\b(?![A-Z][a-z]+\.js\b)\w{2,}\.[A-Za-z]{1,5}\b"  # A file, which Node.js is not.
    r"|(?:^|\s)/\w|\w/\w+/"  # A route or a path.
    r"|\b[a-z]{2,}[A-Z][a-z]|[A-Za-z]_[A-Za-z]|\w\(\)"  # A name from the code.
    r"|(?:^|\s)--[a-z]"
)


def is_broad(idea: str) -> bool:
    return len(_WORD.findall(idea)) < _DETAILED_WORDS and not _CONCRETE.search(idea)
