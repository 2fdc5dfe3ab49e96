"""The second phase: from spec.md to plan.md and its task folders."""

from itertools import count
from typing import NoReturn

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import CRITIC
from taskplane.autopilot.citations import Sources
from taskplane.autopilot.drafting import write_folders
from taskplane.autopilot.folder import PLAN, REVIEW, SPEC
from taskplane.autopilot.growth import read_tasks
from taskplane.autopilot.lint import examine_text
from taskplane.autopilot.plan_file import PlanFile, Status
from taskplane.autopilot.proposals import MOST_ROUNDS, Planner, Proposal
from taskplane.autopilot.run import Pending, Query, Run
from taskplane.batch.events import PlanWritten, ProjectEnded, SpecRead
from taskplane.batch.verdicts import Verdict
from taskplane.errors import UserError, describe
from taskplane.invocation import Options, invoke
from taskplane.journal.status import BatchStatus
from taskplane.text import counted

_AT_THE_END = {
    "run": "autopilot carries it out now",
    "change": "the planner revises it by your words",
    "keep": "its files are written, to be run later",
    "reject": "no task is written",
}


def read_spec(run: Run) -> str:
    """Once for each visit, so that an edit counts from the next phase on."""

    def read(key: str) -> SpecRead:
        return SpecRead(key=key, text=run.folder.read(SPEC) or run.commission.idea)

    return run.once("spec", SpecRead, read).text


def plan(run: Run) -> str:
    asked = run.commission
    if asked.mode == "review":
        return _review(run)
    planner = Planner(
        run, {"The spec": read_spec(run)}, by_consensus=asked.mode in ("autopilot", "consensus")
    )
    proposal = planner.propose("plan/1")
    if asked.interactive:
        return _settle_with_operator(run, planner, proposal)
    if proposal.is_disputed:
        _write(run, proposal, "no consensus")
        outcome = f"no plan was agreed on in {MOST_ROUNDS} rounds; the best is that of round {proposal.round}"
        objections = [
            f"The {role}: {each}" for role, each in proposal.verdicts.items() if each.verdict != "APPROVE"
        ]
        run.stop("PHASE2_NO_CONSENSUS", outcome, objections)
    return _write(run, proposal, "approved" if asked.mode == "autopilot" else "pending approval")


def _settle_with_operator(run: Run, planner: Planner, proposal: Proposal) -> str:
    for number in count(1):
        words = "No plan was agreed on, and this is the best" if proposal.is_disputed else "This is the plan"
        details = proposal.document(run.commission.slug)
        question = f"{words}. What should happen to it?"
        reply = run.ask_operator(f"plan/{number}", question, _AT_THE_END, wordy="change", details=details)
        if reply.choice != "change":
            break
        planner.take_wish(reply.text)
        proposal = planner.propose(f"plan/{number + 1}", proposal)
    if reply.choice == "reject":
        run.folder.write(PLAN, proposal.document(run.commission.slug, "rejected"))
        run.stop("PLAN_NOT_APPROVED", "you rejected the plan", [reply.text] * bool(reply.text))
    outcome = _write(run, proposal, "approved")
    if reply.choice == "run":
        _hand_over(run, outcome)
    return outcome


def _write(run: Run, proposal: Proposal, status: Status) -> str:
    """Only a plan that stands gets into the task area, where `orch all` would run it."""
    publish = run.commission.mode != "autopilot" and status != "no consensus"

    def write(key: str) -> PlanWritten:
        tasks = tuple(write_folders(run, key, proposal.draft.tasks, publish=publish))
        run.folder.write(PLAN, proposal.document(run.commission.slug, status, tasks))
        return PlanWritten(key=key, task_ids=tuple(task.id for task in tasks), is_published=publish)

    run.once("plan", PlanWritten, write)
    is_agreed = proposal.round and not proposal.is_disputed
    return proposal.draft.gist + (f", agreed on in {counted(proposal.round, 'round')}" if is_agreed else "")


def _hand_over(run: Run, outcome: str) -> NoReturn:
    """Starting it twice only resumes it."""
    asked = run.commission
    names = {"agent": run.batch.start.overrides.agent, "architect": asked.architect, "critic": asked.critic}
    options: Options = {
        **{flag: name or "" for flag, name in names.items()},
        "lang": asked.language,
        "area": asked.area,
        "detach": True,
        "no-prompt": True,
    }
    try:
        started = invoke("autopilot", asked.slug, options=options, folder=run.workspace.root)
    except UserError as error:
        raise Pending(
            ProjectEnded(outcome=outcome, details=(f"It could not be run: {describe(error)}",))
        ) from None
    raise Pending(
        ProjectEnded(outcome=outcome, handed_to=BatchStatus.model_validate_json(started.stdout).batch_id)
    )


def _review(run: Run) -> str:
    text, faults, planned = run.commission.reviewed, list[str](), frozenset[str]()
    try:
        tasks = read_tasks(run, folders) if (folders := PlanFile.read(text).folders) else []
        planned = frozenset(path for task in tasks for path in task.file_scope)
    except UserError as error:
        faults = str(error).splitlines()
    report = examine_text(text, Sources(run.layout.repositories, run.batch.commits), faults, planned)
    matter = {"The plan": text, "What code found in it": str(report)}
    verdict = run.ask("review", Query(CRITIC, "judge-plan", "Judge the plan", matter), Verdict)
    run.folder.write(
        REVIEW, render_document("plan-review", file=run.commission.idea, verdict=verdict, report=report)
    )
    if verdict.verdict != "APPROVE":
        run.stop("PLAN_NOT_APPROVED", f"the critic answers {verdict.gist}")
    return f"the critic answers {verdict.gist}"
