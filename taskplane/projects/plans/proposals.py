"""Getting a plan from the planner, and having it judged."""

from dataclasses import dataclass, replace
from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ARCHITECT, CRITIC, PLANNER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import DraftTask, PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.lint import PlanLint, consensus_gaps, deliberate_gaps, examine_draft
from taskplane.projects.plans.plan_file import FOLDERS_HEADING, Status
from taskplane.projects.plans.task_folders import graph_faults
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun, bulleted
from taskplane.tasks.task import Task
from taskplane.util.text import counted

MOST_ROUNDS = 5
_MOST_DRAFTS = 3  # In one round, if code finds fault with them.
_WEIGHTS = {"CRITICAL": 9, "MAJOR": 3, "MINOR": 1}
_AFTER_DRAFT = {
    "review": "the architect and the critic judge it",
    "change": "the planner revises it by your words",
    "skip-review": "take it as it is",
}
DELIBERATE = (
    "The planning is deliberate: the plan needs a pre-mortem of three scenarios, and a wider test plan."
)


@dataclass(frozen=True)
class Proposal:
    draft: PlanDraft
    report: PlanLint
    round: int = 0  # 0 if nobody judged it.
    architect: Verdict | None = None
    critic: Verdict | None = None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        said = {ARCHITECT.name: self.architect, CRITIC.name: self.critic}
        return {role: verdict for role, verdict in said.items() if verdict}

    @property
    def is_disputed(self) -> bool:
        if not (self.architect and self.critic):
            return False
        return self.critic.verdict != "APPROVE" or self.architect.verdict == "REJECT"

    @property
    def dispute(self) -> tuple[str, list[str]]:
        """In a line, and in detail."""
        said = [f"The {role}: {each}" for role, each in self.verdicts.items() if each.verdict != "APPROVE"]
        return f"no plan was agreed on in {MOST_ROUNDS} rounds; the best is that of round {self.round}", said

    @property
    def gist(self) -> str:
        is_agreed = self.round and not self.is_disputed
        return self.draft.gist + (f", agreed on in {counted(self.round, 'round')}" if is_agreed else "")

    @property
    def tasks(self) -> tuple[DraftTask, ...]:
        return self.draft.tasks

    @property
    def objection(self) -> tuple[int, int, int]:
        """The lowest is the best plan; among equals, the latest."""
        verdicts = self.verdicts.values()
        weight = sum(_WEIGHTS[finding.severity] for each in verdicts for finding in each.findings)
        return sum(each.verdict == "REJECT" for each in verdicts), weight, -self.round

    def as_matter(self) -> Matter:
        """For the planner, who is to revise it."""
        return {
            "Your last draft": self.draft.model_dump_json(indent=1, exclude_defaults=True),
            "What code found in it": str(self.report),
            **{f"What the {role} has said": str(verdict) for role, verdict in self.verdicts.items()},
        }

    def document(self, slug: str, status: Status | None = None, folders: tuple[Task, ...] = ()) -> str:
        return render_document(
            "plan", slug=slug, proposal=self, status=status, folders=folders, folders_heading=FOLDERS_HEADING
        )


class Planner:
    def __init__(self, run: ProjectRun, brief: Matter, *, by_consensus: bool) -> None:
        self._run, self._brief, self._by_consensus = run, brief, by_consensus
        self._sources = Sources(run.layout.repositories, run.batch.commits)
        self._is_deliberate = run.commission.deliberate
        self.wishes: list[str] = []

    def propose(self, step: str, earlier: Proposal | None = None) -> Proposal:
        """The one that is agreed on, or else the best."""
        proposal = self._draft(f"{step}/1", earlier)
        if not self._by_consensus:
            return proposal
        for number in count(1) if self._run.commission.interactive and not earlier else ():
            reply = self._run.ask_operator(
                f"{step}/look/{number}",
                "This is the draft. What should happen to it?",
                _AFTER_DRAFT,
                wordy="change",
                details=proposal.document(self._run.commission.slug),
            )
            if reply.choice == "skip-review":
                return proposal
            if reply.choice == "review":
                break
            self.wishes.append(reply.text)
            proposal = self._draft(f"{step}/wish/{number}", proposal)
        judged = [self._judge(step, 1, proposal)]
        while judged[-1].is_disputed and (number := len(judged) + 1) <= MOST_ROUNDS:
            judged.append(self._judge(step, number, self._draft(f"{step}/{number}", judged[-1])))
        return min(judged, key=lambda each: (each.is_disputed, each.objection))

    def _draft(self, step: str, earlier: Proposal | None) -> Proposal:
        """Tasks that cannot run always go back. Other faults do once, and are then the critic's to weigh."""
        revising = earlier.as_matter() if earlier else {}
        for attempt in count(1):
            title = "Revise the plan" if revising else "Draft the plan"
            query = ConsultationRequest(PLANNER, "draft", title, self._matter() | revising)
            draft = self._run.ask(f"{step}/{attempt}", query, PlanDraft)
            self._is_deliberate |= draft.risk == "HIGH"
            owed = list(deliberate_gaps(draft)) if self._is_deliberate else []
            gaps = [*owed, *(consensus_gaps(draft) if self._by_consensus else ())]
            report = examine_draft(draft, self._sources, list(graph_faults(self._run, draft.tasks)), gaps)
            if not report.graph_faults and (attempt > 1 or not (report.false_citations or owed)):
                break
            if attempt == _MOST_DRAFTS:
                outcome = f"in {_MOST_DRAFTS} drafts, the planner's tasks made no valid graph"
                self._run.stop("PHASE2_NO_CONSENSUS", outcome, report.graph_faults)
            revising |= Proposal(draft, report).as_matter()
        return Proposal(draft, report)

    def _judge(self, step: str, number: int, proposal: Proposal) -> Proposal:
        run, key, title = self._run, f"{step}/{number}", f"Judge the plan, round {number}"
        matter = self._matter() | {"The plan": proposal.document(run.commission.slug)}
        architect = run.ask(key, ConsultationRequest(ARCHITECT, "judge-plan", title, matter), Verdict)
        matter |= {"What the architect says of it": str(architect)}
        critic = run.ask(key, ConsultationRequest(CRITIC, "judge-plan", title, matter), Verdict)
        return replace(proposal, round=number, architect=architect, critic=critic)

    def _matter(self) -> Matter:
        weighing = "State principles, drivers, at least two options and the decision." * self._by_consensus
        return self._brief | {
            "What the plan must hold": f"{weighing} {DELIBERATE * self._is_deliberate}".strip(),
            "The changes that the operator asks for": bulleted(self.wishes),
        }
