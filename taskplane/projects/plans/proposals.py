"""Getting a plan from the planner, and having the architect and the critic review it."""

from dataclasses import dataclass, field, replace
from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ARCHITECT, CRITIC, PLANNER, project_roles
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import DraftTask, PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.lint import PlanLint, consensus_gaps, deliberate_gaps, lint_draft, section_gaps
from taskplane.projects.plans.plan_file import Status
from taskplane.projects.plans.review_findings import blocks_plan, with_findings
from taskplane.projects.plans.task_folders import graph_errors
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.tasks.task import Task
from taskplane.util.text import counted

_MAX_DRAFTS = 3  # How often the planner may try in one round to pass the lint.
_WEIGHTS = {"CRITICAL": 9, "MAJOR": 3, "MINOR": 1}
_AFTER_DRAFT = {
    "review": "the architect and the critic judge it",
    "change": "the planner revises it as you say",
    "skip-review": "take it as it is",
}
_WEIGH_OPTIONS = "Fill in the fields `principles`, `drivers`, `options` (at least two) and `decision`."
CHILD_FIELDS = ("covers", "contractTests", "question")
CONSENSUS_FIELDS = ("principles", "drivers", "options", "decision")
DELIBERATE = "The plan needs a pre-mortem of three scenarios, and a wider test plan."


@dataclass(frozen=True)
class Proposal:
    draft: PlanDraft
    report: PlanLint
    round: int = 0  # 0 if nobody reviewed it.
    rounds: int = 0  # How many rounds were held. The best plan need not be that of the last.
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # By role.
    is_improved: bool = False  # The planner has revised the agreed plan as the architect asked.

    @property
    def is_disputed(self) -> bool:
        return any(blocks_plan(role, verdict) for role, verdict in self.verdicts.items())

    @property
    def needs_improving(self) -> bool:
        """Whether an agreed plan has objections that are too large for a note in its tasks."""
        revisions = (verdict for verdict in self.verdicts.values() if verdict.verdict == "REVISE")
        return not self.is_disputed and any(verdict.serious_findings for verdict in revisions)

    @property
    def dispute(self) -> tuple[str, list[str]]:
        """The disagreement, as one line and its details."""
        against = (role for role, verdict in self.verdicts.items() if verdict.verdict != "APPROVE")
        said = [f"The {role}: {self.verdicts[role]}" for role in against]
        rounds = counted(self.rounds, "round")
        return f"no plan was agreed on in {rounds}; the best is that of round {self.round}", said

    @property
    def gist(self) -> str:
        is_agreed = self.round and not self.is_disputed
        agreed = f", agreed on in {counted(self.round, 'round')}" if is_agreed else ""
        return (
            self.draft.gist + agreed + (", then revised as the architect asked" if self.is_improved else "")
        )

    @property
    def tasks(self) -> tuple[DraftTask, ...]:
        """The tasks, with the findings that the planner has not worked into them."""
        findings = [
            finding
            for role, verdict in self.verdicts.items()
            if verdict.verdict == "APPROVE" or not self.is_improved
            for finding in verdict.findings_by(role)
        ]
        return with_findings(self.draft.tasks, findings)

    @property
    def rank(self) -> tuple[int, int, int]:
        """A sort key that is lowest for the best plan, and among equals for the latest."""
        verdicts = self.verdicts.values()
        weight = sum(_WEIGHTS[finding.severity] for verdict in verdicts for finding in verdict.findings)
        return sum(verdict.verdict == "REJECT" for verdict in verdicts), weight, -self.round

    def as_sections(self) -> Sections:
        return {
            "Your last draft": self.draft.model_dump_json(indent=1, exclude_defaults=True),
            "What Taskplane found in it": str(self.report),
            **{f"What the {role} has said": str(verdict) for role, verdict in self.verdicts.items()},
        }

    def document(self, slug: str, status: Status | None = None, folders: tuple[Task, ...] = ()) -> str:
        return render_document("plan", slug=slug, proposal=self, status=status, folders=folders)


def unused_plan_fields(run: ProjectRun) -> tuple[str, ...]:
    """Return the fields of a task for which this project offers no choice."""
    has_own_roles = any(role.is_own for role in project_roles(run.workspace).values())
    is_useful = {"role": has_own_roles, "repo": run.paths.repo_layout.is_workspace}
    return tuple(name for name in is_useful if not is_useful[name])


class Planner:
    def __init__(self, run: ProjectRun, brief: Sections, *, only_tasks: bool = False) -> None:
        """With `only_tasks`, the operator has written the plan, so it is neither measured nor reviewed."""
        self._run, self._brief, self._only_tasks = run, brief, only_tasks
        self._was_sent_back = only_tasks  # For falling short of the aims, which happens only once.
        self._is_risky = False
        self._sources = Sources(run.paths.repositories, run.batch.commits)
        self.change_requests: list[str] = []

    @property
    def _is_deliberate(self) -> bool:
        return self._run.request.deliberate or self._is_risky

    @property
    def _by_consensus(self) -> bool:
        if self._run.request.mode == "autopilot" and not self._only_tasks:
            return not self._run.is_light or self._is_risky
        return self._run.request.mode == "consensus"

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
        return self._seek_consensus(step, proposal)

    def _seek_consensus(self, step: str, proposal: Proposal) -> Proposal:
        reviewed, most = [self._review(step, 1, proposal)], self._run.request.max_plan_rounds
        while reviewed[-1].is_disputed and (number := len(reviewed) + 1) <= most:
            reviewed.append(self._review(step, number, self._draft(f"{step}/{number}", reviewed[-1])))
        best = replace(min(reviewed, key=lambda each: (each.is_disputed, each.rank)), rounds=len(reviewed))
        if not best.needs_improving:
            return best
        improved = self._draft(f"{step}/improve", best)
        return replace(best, draft=improved.draft, report=improved.report, is_improved=True)

    def _draft(self, step: str, earlier: Proposal | None) -> Proposal:
        """Get a draft. An invalid task graph always goes back. Other errors do once, then go to review."""
        revising = earlier.as_sections() if earlier else {}
        for attempt in count(1):
            title = "Revise the plan" if revising else "Draft the plan"
            unused = (*unused_plan_fields(self._run), *CHILD_FIELDS)
            unused += () if self._by_consensus else CONSENSUS_FIELDS
            query = AgentQuery(PLANNER, "draft", title, self._sections() | revising, unused_fields=unused)
            draft = self._run.ask(f"{step}/{attempt}", query, PlanDraft)
            self._is_risky |= draft.risk == "HIGH"
            required = list(deliberate_gaps(draft)) if self._is_deliberate else []
            gaps = [*required, *section_gaps(draft), *(consensus_gaps(draft) if self._by_consensus else ())]
            report = lint_draft(draft, self._sources, list(graph_errors(self._run, draft.tasks)), gaps)
            falls_short = bool(report.shortfalls) and not self._was_sent_back
            self._was_sent_back |= falls_short
            has_errors = report.false_citations or required or falls_short
            if not report.graph_errors and (attempt > 1 or not has_errors):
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
