"""Getting a plan from the planner, and having the architect and the critic review it."""

from dataclasses import dataclass, field, replace
from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ARCHITECT, CRITIC, PLANNER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import DraftTask, PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.lint import PlanLint, consensus_gaps, deliberate_gaps, lint_draft
from taskplane.projects.plans.plan_file import Status
from taskplane.projects.plans.task_folders import graph_errors
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.tasks.task import Task
from taskplane.util.text import counted

MAX_ROUNDS = 5
_MAX_DRAFTS = 3  # How often the planner may try in one round to pass the lint.
_WEIGHTS = {"CRITICAL": 9, "MAJOR": 3, "MINOR": 1}
_AFTER_DRAFT = {
    "review": "the architect and the critic judge it",
    "change": "the planner revises it by your words",
    "skip-review": "take it as it is",
}
_WEIGH_OPTIONS = "State principles, drivers, at least two options and the decision."
DELIBERATE = (
    "The planning is deliberate: the plan needs a pre-mortem of three scenarios, and a wider test plan."
)


@dataclass(frozen=True)
class Proposal:
    draft: PlanDraft
    report: PlanLint
    round: int = 0  # 0 if nobody reviewed it.
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # By role.

    @property
    def is_disputed(self) -> bool:
        if not self.verdicts:
            return False
        architect, critic = self.verdicts[ARCHITECT.name], self.verdicts[CRITIC.name]
        return critic.verdict != "APPROVE" or architect.verdict == "REJECT"

    @property
    def dispute(self) -> tuple[str, list[str]]:
        """The disagreement, as one line and its details."""
        against = (role for role, verdict in self.verdicts.items() if verdict.verdict != "APPROVE")
        said = [f"The {role}: {self.verdicts[role]}" for role in against]
        return f"no plan was agreed on in {MAX_ROUNDS} rounds; the best is that of round {self.round}", said

    @property
    def gist(self) -> str:
        is_agreed = self.round and not self.is_disputed
        return self.draft.gist + (f", agreed on in {counted(self.round, 'round')}" if is_agreed else "")

    @property
    def tasks(self) -> tuple[DraftTask, ...]:
        return self.draft.tasks

    @property
    def rank(self) -> tuple[int, int, int]:
        """A sort key that is lowest for the best plan, and among equals for the latest."""
        verdicts = self.verdicts.values()
        weight = sum(_WEIGHTS[finding.severity] for verdict in verdicts for finding in verdict.findings)
        return sum(verdict.verdict == "REJECT" for verdict in verdicts), weight, -self.round

    def as_sections(self) -> Sections:
        return {
            "Your last draft": self.draft.model_dump_json(indent=1, exclude_defaults=True),
            "What code found in it": str(self.report),
            **{f"What the {role} has said": str(verdict) for role, verdict in self.verdicts.items()},
        }

    def document(self, slug: str, status: Status | None = None, folders: tuple[Task, ...] = ()) -> str:
        return render_document("plan", slug=slug, proposal=self, status=status, folders=folders)


class Planner:
    def __init__(self, run: ProjectRun, brief: Sections, *, by_consensus: bool) -> None:
        self._run, self._brief, self._by_consensus = run, brief, by_consensus
        self._sources = Sources(run.paths.repositories, run.batch.commits)
        self._is_deliberate = run.request.deliberate
        self.change_requests: list[str] = []

    def propose(self, step: str, earlier: Proposal | None = None) -> Proposal:
        """Return the plan that the reviewers agree on, or else the best one."""
        proposal = self._draft(f"{step}/1", earlier)
        if not self._by_consensus:
            return proposal
        number = 0
        while self._run.request.interactive and not earlier:
            number += 1
            reply = self._run.ask_operator(
                f"{step}/look/{number}",
                "This is the draft. What should happen to it?",
                _AFTER_DRAFT,
                wordy="change",
                details=proposal.document(self._run.request.slug),
            )
            if reply.choice == "skip-review":
                return proposal
            if reply.choice == "review":
                break
            self.change_requests.append(reply.text)
            proposal = self._draft(f"{step}/wish/{number}", proposal)
        reviewed = [self._review(step, 1, proposal)]
        while reviewed[-1].is_disputed and (number := len(reviewed) + 1) <= MAX_ROUNDS:
            reviewed.append(self._review(step, number, self._draft(f"{step}/{number}", reviewed[-1])))
        return min(reviewed, key=lambda each: (each.is_disputed, each.rank))

    def _draft(self, step: str, earlier: Proposal | None) -> Proposal:
        """Get a draft. An invalid task graph always goes back. Other errors do once, then go to review."""
        revising = earlier.as_sections() if earlier else {}
        for attempt in count(1):
            title = "Revise the plan" if revising else "Draft the plan"
            query = AgentQuery(PLANNER, "draft", title, self._sections() | revising)
            draft = self._run.ask(f"{step}/{attempt}", query, PlanDraft)
            self._is_deliberate |= draft.risk == "HIGH"
            required = list(deliberate_gaps(draft)) if self._is_deliberate else []
            gaps = [*required, *(consensus_gaps(draft) if self._by_consensus else ())]
            report = lint_draft(draft, self._sources, list(graph_errors(self._run, draft.tasks)), gaps)
            if not report.graph_errors and (attempt > 1 or not (report.false_citations or required)):
                break
            if attempt == _MAX_DRAFTS:
                outcome = f"in {_MAX_DRAFTS} drafts, the planner's tasks made no valid graph"
                self._run.stop("PHASE2_NO_CONSENSUS", outcome, report.graph_errors)
            revising |= Proposal(draft, report).as_sections()
        return Proposal(draft, report)

    def _review(self, step: str, number: int, proposal: Proposal) -> Proposal:
        run, key, title = self._run, f"{step}/{number}", f"Judge the plan, round {number}"
        sections = self._sections() | {"The plan": proposal.document(run.request.slug)}
        architect = run.ask(key, AgentQuery(ARCHITECT, "judge-plan", title, sections), Verdict)
        sections |= {"What the architect says of it": str(architect)}
        critic = run.ask(key, AgentQuery(CRITIC, "judge-plan", title, sections), Verdict)
        return replace(proposal, round=number, verdicts={ARCHITECT.name: architect, CRITIC.name: critic})

    def _sections(self) -> Sections:
        weighing = _WEIGH_OPTIONS if self._by_consensus else ""
        return self._brief | {
            "What the plan must hold": f"{weighing} {DELIBERATE}".strip()
            if self._is_deliberate
            else weighing,
            "The changes that the operator asks for": bulleted(self.change_requests),
        }
