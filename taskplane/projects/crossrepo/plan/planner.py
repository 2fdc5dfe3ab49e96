"""Planning each child by itself, until its plan passes the check against the spec."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ARCHITECT, COORDINATOR, CRITIC, PLANNER
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer, CoordinatorQuestion
from taskplane.core.crossrepo.spec import Child
from taskplane.core.models.reviews import RoleFinding, Verdict
from taskplane.core.projects.plan_answers import DraftTask, PlanDraft
from taskplane.core.projects.request import ExtensionResult
from taskplane.core.scheduling.file_scopes import scope_matcher
from taskplane.projects.crossrepo.extensions import run_extensions
from taskplane.projects.plans.lint import deliberate_gaps
from taskplane.projects.plans.plan_file import Status
from taskplane.projects.plans.proposals import CONSENSUS_FIELDS, DELIBERATE, unused_plan_fields
from taskplane.projects.plans.review_findings import blocks_plan, with_findings
from taskplane.projects.plans.task_folders import graph_errors
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.task import Task
from taskplane.util.roots import qualified
from taskplane.util.text import counted, listed

_MAX_QUESTIONS = 3  # The limit is for each planner. Later questions count as rounds.
_RISKS = ("LOW", "MEDIUM", "HIGH")


@dataclass(frozen=True)
class ChildPlan:
    child: Child
    draft: PlanDraft
    round: int = 0
    objections: tuple[str, ...] = ()  # The plan has passed only if there are none.
    findings: tuple[RoleFinding, ...] = ()  # What its reviewers found, although they let it pass.
    advice: tuple[ExtensionResult, ...] = ()
    passes_checks: bool = False  # True if `_plan_errors` has found nothing.

    @property
    def contract_tests(self) -> dict[str, str]:
        return self.draft.contract_tests if self.passes_checks else {}

    @property
    def text(self) -> str:
        return render_document("child-plan", plan=self)

    def as_sections(self) -> Sections:
        return {
            "Your last draft": self.draft.model_dump_json(indent=1, exclude_defaults=True),
            "Why it has come back": bulleted(self.objections),
            "What else its reviewers found": bulleted(map(str, self.findings)),
        }


@dataclass(frozen=True)
class ChildPlans:
    run: ProjectRun
    plans: tuple[ChildPlan, ...]

    @property
    def refused(self) -> list[ChildPlan]:
        return [plan for plan in self.plans if plan.objections]

    @property
    def is_disputed(self) -> bool:
        """Whether planning has failed. In autopilot, a child without a plan blocks only its dependents."""
        is_hands_off = self.run.request.mode == "autopilot"
        return len(self.refused) == len(self.plans) if is_hands_off else bool(self.refused)

    @property
    def dispute(self) -> tuple[str, list[str]]:
        details = [f"{plan.child.name}: {text}" for plan in self.refused for text in plan.objections]
        return f"no plan has passed for {listed([plan.child.name for plan in self.refused])}", details

    @property
    def gist(self) -> str:
        passed = f"{counted(len(self.plans) - len(self.refused), 'plan')} passed"
        return f"{passed}; {self.dispute[0]}" if self.refused else passed

    @property
    def tasks(self) -> tuple[DraftTask, ...]:
        return tuple(map(self._task, self.plans))

    def document(self, slug: str, status: Status | None = None, folders: tuple[Task, ...] = ()) -> str:
        return render_document(
            "crossrepo-plan",
            slug=slug,
            status=status,
            plans=self.plans,
            risk=max((plan.draft.risk for plan in self.plans), key=_RISKS.index),
            fails_refused=self.run.request.mode == "autopilot" and not self.is_disputed,
            settled=self.run.project.settled_questions,
            folders=folders,
        )

    def _task(self, plan: ChildPlan) -> DraftTask:
        child, run = plan.child, self.run
        has_passed = not plan.objections
        task = plan.draft.tasks[0] if has_passed else DraftTask(key=child.name, title=f"Change {child.name}")
        mission = render_document(
            "child-mission",
            plan=plan,
            # `orch` may run the task, and knows nothing of the project.
            alone=run.request.mode != "autopilot",
            contracts=run.batch.crossrepo.spec.contracts_of(child.name),
            out_of_scope=run.batch.crossrepo.spec.out_of_scope,
            settled=run.project.settled_questions,
        )
        own = {"repo": child.repo, "depends_on": child.depends_on, "acceptance": child.criteria}
        files = (*task.file_scope, *plan.draft.contract_tests.values()) if has_passed else ()
        scope = tuple(qualified(child.repo, path) for path in files)
        task = task.model_copy(update=own | {"mission": mission, "file_scope": scope})
        return with_findings([task], plan.findings)[0]


class CrossRepoPlanner:
    def __init__(self, run: ProjectRun, brief: Sections) -> None:
        self._run, self._brief = run, brief
        self.change_requests: list[str] = []
        wants_architect = run.request.mode == "consensus" or run.request.architect
        self._reviewers = (ARCHITECT, CRITIC) if wants_architect else (CRITIC,)

    def propose(self, step: str, earlier: ChildPlans | None = None) -> ChildPlans:
        before = {plan.child.name: plan for plan in earlier.plans} if earlier else {}
        plannings = [
            partial(self.plan, f"{step}/{child.name}", child, before.get(child.name))
            for child in self._run.batch.crossrepo.spec.children
        ]
        return ChildPlans(self._run, tuple(self._run.concurrently(plannings)))

    def plan(self, step: str, child: Child, earlier: ChildPlan | None = None) -> ChildPlan:
        plan, questions = earlier or ChildPlan(child, PlanDraft(plan="", tasks=())), 0
        revising, round = plan.as_sections() if earlier else {}, 1
        unused = (*unused_plan_fields(self._run), *CONSENSUS_FIELDS, "repo", "dependsOn", "acceptance")
        while round <= self._run.request.max_plan_rounds:
            key, title = f"{step}/{round}/{questions}", f"Plan {child.name}, round {round}"
            sections = self._sections(child) | revising
            query = AgentQuery(PLANNER, "draft", title, sections, child.name, unused_fields=unused)
            if not (draft := self._run.try_asking(key, query, PlanDraft)):
                silence = f"The planner gave no answer: {self._run.why_unanswered(key, query)}"
                return replace(plan, objections=(*plan.objections, silence))
            if draft.question and questions < _MAX_QUESTIONS:
                questions += 1
                revising[f"You asked: {draft.question}"] = self._answer(key, child, draft.question)
                continue
            plan = self._check(key, ChildPlan(child, _normalize_draft(self._run, child, draft), round))
            if not plan.objections:
                advice = run_extensions(self._run, "post-plan", step, child, plan.text)
                return replace(plan, advice=tuple(advice))
            revising, round = revising | plan.as_sections(), round + 1
        return plan

    def _answer(self, step: str, child: Child, question: str) -> str:
        sections = self._brief | {f"What the planner of {child.name} asks": question}
        title = f"Answer the planner of {child.name}"
        inquiry = CoordinatorQuestion(question=question, child=child.name)
        query = AgentQuery(COORDINATOR, "settle", title, sections, child.name, inquiry)
        if reply := self._run.try_asking(step, query, CoordinatorAnswer):
            return reply.answer
        return "Nobody has answered. Go by the spec, and say what you assume."

    def _check(self, step: str, plan: ChildPlan) -> ChildPlan:
        """Check the plan. No model is paid to review a plan that fails the automatic checks."""
        child, found = plan.child, list(_plan_errors(self._run, plan.child, plan.draft))
        if found:
            return replace(plan, objections=tuple(found))
        plan, findings = replace(plan, passes_checks=True), list[RoleFinding]()
        title, sections = f"Check the plan of {child.name}", self._sections(child) | {"The plan": plan.text}
        is_light = self._run.is_light and plan.draft.risk != "HIGH"
        for role in () if is_light else self._reviewers:
            query = AgentQuery(role, "judge-plan", title, sections, child.name)
            if not (verdict := self._run.try_asking(step, query, Verdict)):
                found.append(f"The {role.name} gave no answer: {self._run.why_unanswered(step, query)}")
            elif blocks_plan(role.name, verdict):
                found += map(str, verdict.findings_by(role.name))
            else:
                findings += verdict.findings_by(role.name)
            sections = sections | {f"What the {role.name} says of it": str(verdict or "")}
        return replace(plan, objections=tuple(found), findings=tuple(findings))

    def _sections(self, child: Child) -> Sections:
        criteria = "\n".join(f"{number}. {text}" for number, text in enumerate(child.criteria, 1))
        contracts = self._run.batch.crossrepo.spec.contracts_of(child.name)
        shared = listed([contract.name for contract in contracts], most=100)
        return self._brief | {
            "The child": f"{child.name}\nIts contracts: {shared or 'none'}\nIts criteria:\n{criteria}",
            "What the plan must hold": DELIBERATE if self._run.request.deliberate else "",
            "The changes that the operator asks for": bulleted(self.change_requests),
        }


def _normalize_draft(run: ProjectRun, child: Child, draft: PlanDraft) -> PlanDraft:
    """Assign the draft's task to the child, and make each path relative to the repository's root."""
    repository, prefix = run.paths.repositories[child.repo], f"{child.repo}/"
    written = [*draft.contract_tests.values(), *(path for task in draft.tasks for path in task.file_scope)]
    files = repository.blobs(run.batch.commits[child.repo]) if any(prefix in path for path in written) else {}
    is_folder = any(path.startswith(prefix) for path in files)  # Then "REPO/" does not name the repository.

    def tidy(path: str) -> str:
        path = posixpath.normpath(normalize_scope_path(path.partition("::")[0]))
        return path if is_folder else path.removeprefix(prefix)

    own = {"key": child.name, "repo": child.repo, "depends_on": ()}
    tasks = (
        task.model_copy(update=own | {"file_scope": tuple(map(tidy, task.file_scope))})
        for task in draft.tasks
    )
    shared = [contract.name for contract in run.batch.crossrepo.spec.contracts_of(child.name)]
    given = draft.contract_tests
    tests = {name: tidy(path) for name, path in given.items() if name in shared and path.strip()}
    return draft.model_copy(update={"tasks": tuple(tasks), "contract_tests": tests})


def _plan_errors(run: ProjectRun, child: Child, draft: PlanDraft) -> Iterator[str]:
    spec, covered = run.batch.crossrepo.spec, {cover.criterion for cover in draft.covers}
    if len(draft.tasks) > 1:
        yield f"It has {len(draft.tasks)} tasks, and a child is one."
    yield from graph_errors(run, draft.tasks[:1])
    for number, criterion in enumerate(child.criteria, 1):
        if number not in covered:
            yield f"It names nothing that meets criterion {number}: {criterion}"
    for contract in spec.contracts_of(child.name):
        if not (file := draft.contract_tests.get(contract.name)):
            yield f"It names no test for the contract {contract.name}."
        elif "*" in file or file in map(child.fixture, (contract.note, *contract.files)):
            yield f"It names {file} for the contract {contract.name}, and that is not the file of a test."
    is_off_limits = scope_matcher(spec.off_limits(child))
    paths = (*(path for task in draft.tasks for path in task.file_scope), *draft.contract_tests.values())
    for path in dict.fromkeys(paths):
        if path.startswith(("/", "../")) or not child.holds(path):
            yield f"It changes {path}, which is not within {child.name}."
        elif any(map(is_off_limits, (path, f"{path}/", f"{child.repo}/{path}", f"{child.repo}/{path}/"))):
            yield f"It changes {path}, which is out of scope, or another child's."
    if run.request.deliberate:
        yield from deliberate_gaps(draft)
