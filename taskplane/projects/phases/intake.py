"""The first phase: from an idea to spec.md."""

import re
from collections.abc import Callable, Sequence

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ANALYST, ARCHITECT, EXPLORER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration
from taskplane.projects.folder import SPEC, SPEC_DRAFT
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.util.text import counted

MAX_QUESTIONS = 10
_REPLIES = {"answer": "the analyst gets your answer", "ready": "plan with what is known so far"}
_DETAILED_WORDS = 30
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_CONCRETE = re.compile(
    r"`[^`]+`"
    r"|\b(?![A-Z][a-z]+\.js\b)\w{2,}\.[A-Za-z]{1,5}\b"  # A file, which Node.js is not.
    r"|(?:^|\s)/\w|\w/\w+/"  # A route or a path.
    r"|\b[a-z]{2,}[A-Z][a-z]|[A-Za-z]_[A-Za-z]|\w\(\)"  # A name from the code.
    r"|(?:^|\s)--[a-z]"
)


def intake(run: ProjectRun) -> str:
    if run.request.mode == "interview":
        return _interview(run)
    sections = interview_sections(run, run.request.answers)
    query = AgentQuery(ANALYST, "intake", "Turn the idea into requirements", sections)
    if run.request.mode == "autopilot":
        return _write_checked_spec(run, run.ask("analysis", query, Analysis))
    analysis = run.try_asking("analysis", query, Analysis)
    run.folder.write(SPEC, _spec(run, analysis, dialogue=run.request.answers))
    return analysis.gist if analysis else "the analyst gave no answer, so the idea is the spec"


def stop_if_ambiguous(run: ProjectRun, analysis: Analysis, write_draft: Callable[[], object]) -> None:
    clarity, threshold = analysis.clarity, run.request.threshold
    if (ambiguity := clarity.ambiguity) > threshold:
        write_draft()
        unclear = [f"The {name} is rated {share:g}." for name, share in clarity if share < 1 - threshold]
        outcome = f"the ambiguity is {ambiguity:g}, above the threshold of {threshold:g}"
        run.stop("PHASE1_AMBIGUOUS", outcome, analysis.gaps or unclear)


def _write_checked_spec(run: ProjectRun, analysis: Analysis) -> str:
    stop_if_ambiguous(run, analysis, lambda: run.folder.write(SPEC_DRAFT, _spec(run, analysis)))
    sections = {"The spec": _spec(run, analysis)}
    query = AgentQuery(ARCHITECT, "notes", "Add technical notes to the spec", sections)
    run.folder.write(SPEC, _spec(run, analysis, notes=run.ask("notes", query, Verdict)))
    return analysis.gist


def _interview(run: ProjectRun) -> str:
    query = AgentQuery(EXPLORER, "explore", "Look at the code", {"The idea": run.request.idea})
    found = run.try_asking("explore", query, Exploration)
    facts = found.facts if found else ()
    dialogue = list(run.request.answers)
    while True:
        step = f"interview/{len(dialogue) + 1}"
        sections = interview_sections(run, dialogue) | {"What the code shows": bulleted(facts)}
        query = AgentQuery(ANALYST, "interview", "Find what to ask next", sections)
        analysis = run.ask(step, query, Analysis)
        question = analysis.question or next(iter(analysis.gaps), None)
        is_clear = analysis.clarity.ambiguity <= run.request.threshold
        if is_clear or not question or len(dialogue) >= MAX_QUESTIONS:
            break
        reply = run.ask_operator(step, question, _REPLIES, wordy="answer")
        if reply.choice == "ready":
            break
        dialogue.append((question, reply.text))
    run.folder.write(SPEC, _spec(run, analysis, facts=facts, dialogue=dialogue))
    return f"{counted(len(dialogue), 'question')} answered; {analysis.gist}"


def interview_sections(run: ProjectRun, dialogue: Sequence[tuple[str, str]]) -> Sections:
    turns = (f"You: {asked}\nThe operator: {said}" for asked, said in dialogue)
    return {"The idea": run.request.idea, "The interview so far": "\n\n".join(turns)}


def _spec(
    run: ProjectRun,
    analysis: Analysis | None,
    *,
    notes: Verdict | None = None,
    facts: Sequence[str] = (),
    dialogue: Sequence[tuple[str, str]] = (),
) -> str:
    return render_document(
        "spec", request=run.request, analysis=analysis, notes=notes, facts=facts, dialogue=dialogue
    )


def is_vague_idea(idea: str) -> bool:
    return len(_WORD.findall(idea)) < _DETAILED_WORDS and not _CONCRETE.search(idea)
