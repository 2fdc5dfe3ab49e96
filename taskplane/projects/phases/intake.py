"""The first phase: from an idea to spec.md."""

from collections.abc import Callable, Sequence
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ANALYST, ARCHITECT, EXPLORER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration
from taskplane.projects.folder import SPEC, SPEC_DRAFT
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.util.text import counted

_REPLIES = {"answer": "the analyst gets your answer", "ready": "plan with what is known so far"}
_WORKSPACE_FIELDS = ("outline", "recommended")


def intake(run: ProjectRun) -> str:
    if run.request.mode in ("auto", "interview"):
        return _interview(run)
    sections, unused = interview_sections(run, run.request.answers), (*_WORKSPACE_FIELDS, "question")
    query = AgentQuery(ANALYST, "intake", "Turn the idea into requirements", sections, unused_fields=unused)
    analysis = run.ask("analysis", query, Analysis)
    spec = _spec(run, analysis, dialogue=run.request.answers)
    stop_if_ambiguous(run, analysis, lambda: run.folder.write(SPEC_DRAFT, spec))
    if run.request.mode == "autopilot" and not run.is_light:
        query = AgentQuery(ARCHITECT, "notes", "Add technical notes to the spec", {"The spec": spec})
        spec = _spec(run, analysis, dialogue=run.request.answers, notes=run.ask("notes", query, Verdict))
    run.folder.write(SPEC, spec)
    return analysis.gist


def stop_if_ambiguous(run: ProjectRun, analysis: Analysis, write_draft: Callable[[], object]) -> None:
    clarity, threshold = analysis.clarity, run.request.threshold
    if (ambiguity := clarity.ambiguity) > threshold:
        write_draft()
        unclear = [f"The {name} is rated {share:g}." for name, share in clarity if share < 1 - threshold]
        outcome = f"the ambiguity is {ambiguity:g}, above the threshold of {threshold:g}"
        run.stop("PHASE1_AMBIGUOUS", outcome, analysis.gaps or unclear)


def _interview(run: ProjectRun) -> str:
    """Ask until the analyst finds the idea clear. Only the operator's `ready` overrides the threshold."""
    request, dialogue = run.request, list(run.request.answers)
    facts = _explore(run) if request.mode == "interview" else ()
    while True:
        step, asked = f"interview/{len(dialogue) + 1}", len(dialogue) - len(request.answers)
        sections = interview_sections(run, dialogue) | {"What the code shows": bulleted(facts)}
        title = "Turn the idea into requirements, and find what to ask next"
        query = AgentQuery(ANALYST, "interview", title, sections, unused_fields=_WORKSPACE_FIELDS)
        analysis = run.ask(step, query, Analysis)
        spec = _spec(run, analysis, facts=facts, dialogue=dialogue)
        question = analysis.question or next(iter(analysis.gaps), None)
        is_over = analysis.clarity.ambiguity <= request.threshold or asked >= request.max_questions
        # A question that has its answer stays in the interview, even if the limits have changed since.
        if not question or (is_over and step not in run.visit.replies):
            stop_if_ambiguous(run, analysis, partial(run.folder.write, SPEC_DRAFT, spec))
            break
        facts = _explore(run)
        reply = run.ask_operator(step, question, _REPLIES, wordy="answer")
        if reply.choice == "ready":
            break
        dialogue.append((question, reply.text))
    run.folder.write(SPEC, _spec(run, analysis, facts=facts, dialogue=dialogue))
    return f"{counted(len(dialogue), 'question')} answered; {analysis.gist}" if dialogue else analysis.gist


def _explore(run: ProjectRun) -> tuple[str, ...]:
    """The explorer is asked once. A later call returns the same facts."""
    query = AgentQuery(EXPLORER, "explore", "Look at the code", {"The idea": run.request.idea})
    found = run.try_asking("explore", query, Exploration)
    return found.facts if found else ()


def interview_sections(run: ProjectRun, dialogue: Sequence[tuple[str, str]]) -> Sections:
    turns = (f"You: {asked}\nThe operator: {said}" for asked, said in dialogue)
    return {"The idea": run.request.idea, "The interview so far": "\n\n".join(turns)}


def _spec(
    run: ProjectRun,
    analysis: Analysis,
    *,
    notes: Verdict | None = None,
    facts: Sequence[str] = (),
    dialogue: Sequence[tuple[str, str]] = (),
) -> str:
    return render_document(
        "spec", request=run.request, analysis=analysis, notes=notes, facts=facts, dialogue=dialogue
    )
