"""The second phase: from spec.md to plan.md and its task folders."""

from itertools import count
from typing import Protocol, TypeVar

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import CRITIC
from taskplane.core.events import PlanWritten, SpecRead
from taskplane.core.models.reviews import Verdict
from taskplane.projects.add_tasks import read_tasks
from taskplane.projects.crossrepo.plan.planner import ChildPlans, CrossRepoPlanner
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.spec_check import environment_errors
from taskplane.projects.crossrepo.spec.spec_file import SpecFile, has_children, raise_spec_errors
from taskplane.projects.folder import PLAN, REVIEW, SPEC
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.lint import lint_text
from taskplane.projects.plans.plan_file import PlanFile, Status
from taskplane.projects.plans.proposals import Planner, Proposal
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import AgentQuery, ProjectRun
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

_AT_THE_END = {
    "run": "autopilot carries it out now",
    "change": "the planner revises it as you say",
    "keep": "its files are written, to be run later",
    "reject": "no task is written",
}

ProposalT = TypeVar("ProposalT", Proposal, ChildPlans)


class RunPlanNow(Exception):
    """The plan is written, and the operator wants autopilot to run it. The daemon catches this."""

    def __init__(self, outcome: str) -> None:
        self.outcome = outcome


class _Proposer(Protocol[ProposalT]):
    change_requests: list[str]

    def propose(self, step: str, earlier: ProposalT | None = None) -> ProposalT: ...


def read_spec(run: ProjectRun) -> str:
    """Read the spec once for each visit of a phase, so that an edit counts from the next phase on."""

    def read(key: str) -> SpecRead:
        if run.batch.crossrepo.spec.children and run.batch.tasks:  # By now, edits count only at a resume.
            return SpecRead(key=key, text=run.project.spec)
        text, errors = redacted(run.folder.read(SPEC)), list[str]()
        if not (run.request.has_children or has_children(text)):
            return SpecRead(key=key, text=text or run.request.idea)
        spec = SpecFile.read(run.folder, repos := ProjectRepos(run.paths.repositories, run.batch.commits))
        if not run.request.has_children:  # The operator has added them during a pause.
            errors += environment_errors(spec.outline, repos)
            if run.project.phase != "planning":
                errors.append(f"It has children, and {PLAN} was made without them: remove one or the other.")
        raise_spec_errors(run.folder, (*spec.faults, *errors))
        return SpecRead(key=key, text=spec.text, outline=spec.outline)

    return run.once("spec", SpecRead, read).text


def plan(run: ProjectRun) -> str:
    request = run.request
    if request.mode == "review":
        return _review(run)
    brief = {"The spec": read_spec(run)}
    if request.has_children:
        return _plan_with(run, CrossRepoPlanner(run, brief))
    return _plan_with(run, Planner(run, brief))


def _plan_with(run: ProjectRun, planner: _Proposer[ProposalT]) -> str:
    request, proposal = run.request, planner.propose("plan/1")
    if request.interactive:
        return _ask_for_approval(run, planner, proposal)
    if proposal.is_disputed:
        _write(run, proposal, "no consensus")
        run.stop("PHASE2_NO_CONSENSUS", *proposal.dispute)
    return _write(run, proposal, "approved" if request.mode == "autopilot" else "pending approval")


def _ask_for_approval(run: ProjectRun, planner: _Proposer[ProposalT], proposal: ProposalT) -> str:
    for number in count(1):
        intro = "No plan was agreed on, and this is the best" if proposal.is_disputed else "This is the plan"
        details = proposal.document(run.request.slug)
        question = f"{intro}. What should happen to it?"
        reply = run.ask_operator(f"plan/{number}", question, _AT_THE_END, wordy="change", details=details)
        if reply.choice != "change":
            break
        planner.change_requests.append(reply.text)
        proposal = planner.propose(f"plan/{number + 1}", proposal)
    if reply.choice == "reject":
        run.folder.write(PLAN, proposal.document(run.request.slug, "rejected"))
        run.stop("PLAN_NOT_APPROVED", "you rejected the plan", [reply.text] if reply.text else [])
    outcome = _write(run, proposal, "approved")
    if reply.choice == "run":
        raise RunPlanNow(outcome)
    return outcome


def _write(run: ProjectRun, proposal: Proposal | ChildPlans, status: Status) -> str:
    """Write the plan. A disputed plan's tasks stay out of the task area, where `orch all` would run them."""
    publish = run.request.mode != "autopilot" and status != "no consensus"

    def write(key: str) -> PlanWritten:
        tasks = tuple(write_folders(run, key, proposal.tasks, publish=publish))
        run.folder.write(PLAN, proposal.document(run.request.slug, status, tasks))
        return PlanWritten(key=key, task_ids=tuple(task.id for task in tasks), is_published=publish)

    run.once("plan", PlanWritten, write)
    return proposal.gist


def _review(run: ProjectRun) -> str:
    text, errors, planned = run.request.reviewed, list[str](), frozenset[str]()
    try:
        tasks = read_tasks(run, folders) if (folders := PlanFile.read(text).folders) else []
        planned = frozenset(path for task in tasks for path in task.file_scope)
    except UserError as error:
        errors = str(error).splitlines()
    report = lint_text(text, Sources(run.paths.repositories, run.batch.commits), errors, planned)
    sections = {"The plan": text, "What Taskplane found in it": str(report)}
    verdict = run.ask("review", AgentQuery(CRITIC, "judge-plan", "Judge the plan", sections), Verdict)
    review = render_document("plan-review", file=run.request.idea, verdict=verdict, report=report)
    run.folder.write(REVIEW, review)
    if verdict.verdict != "APPROVE":
        run.stop("PLAN_NOT_APPROVED", f"the critic answers {verdict.gist}")
    return f"the critic answers {verdict.gist}"
