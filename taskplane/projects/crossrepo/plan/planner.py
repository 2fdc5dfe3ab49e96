"""Planning each child by itself, until its plan passes the check against the spec."""

from dataclasses import dataclass, replace
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import ARCHITECT, COORDINATOR, CRITIC, PLANNER
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer, CoordinatorQuestion
from taskplane.core.crossrepo.spec import Child
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import DraftTask, PlanDraft
from taskplane.core.projects.request import ExtensionResult
from taskplane.projects.crossrepo.extensions import advise
from taskplane.projects.crossrepo.plan.plan_check import placed, plan_faults
from taskplane.projects.phases.fix_tasks import objections
from taskplane.projects.plans.plan_file import FOLDERS_HEADING, Status
from taskplane.projects.plans.proposals import DELIBERATE, MOST_ROUNDS
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun, bulleted
from taskplane.tasks.task import Task
from taskplane.util.text import counted, listed

_MOST_QUESTIONS = 3  # Of one planner. Later ones count as rounds.
_RISKS = ("LOW", "MEDIUM", "HIGH")


@dataclass(frozen=True)
class ChildPlan:
    child: Child
    draft: PlanDraft
    round: int = 0
    objections: tuple[str, ...] = ()  # With any, it has not passed.
    advice: tuple[ExtensionResult, ...] = ()
    is_sound: bool = False  # Code has found no fault in it.

    @property
    def contract_tests(self) -> dict[str, str]:
        return self.draft.contract_tests if self.is_sound else {}

    @property
    def text(self) -> str:
        return render_document("child-plan", plan=self)

    def as_matter(self) -> Matter:
        return {
            "Your last draft": self.draft.model_dump_json(indent=1, exclude_defaults=True),
            "Why it has come back": bulleted(self.objections),
        }


@dataclass(frozen=True)
class Plans:
    run: ProjectRun
    each: tuple[ChildPlan, ...]

    @property
    def refused(self) -> list[ChildPlan]:
        return [plan for plan in self.each if plan.objections]

    @property
    def is_disputed(self) -> bool:
        """In a hands-off run, a child without a plan keeps back only those that need it."""
        is_hands_off = self.run.commission.mode == "autopilot"
        return len(self.refused) == len(self.each) if is_hands_off else bool(self.refused)

    @property
    def dispute(self) -> tuple[str, list[str]]:
        details = [f"{plan.child.name}: {each}" for plan in self.refused for each in plan.objections]
        return f"no plan has passed for {listed([plan.child.name for plan in self.refused])}", details

    @property
    def gist(self) -> str:
        passed = f"{counted(len(self.each) - len(self.refused), 'plan')} passed"
        return f"{passed}; {self.dispute[0]}" if self.refused else passed

    @property
    def tasks(self) -> tuple[DraftTask, ...]:
        return tuple(map(self._task, self.each))

    def document(self, slug: str, status: Status | None = None, folders: tuple[Task, ...] = ()) -> str:
        return render_document(
            "fleet-plan",
            slug=slug,
            status=status,
            plans=self.each,
            risk=max((plan.draft.risk for plan in self.each), key=_RISKS.index),
            fails_refused=self.run.commission.mode == "autopilot" and not self.is_disputed,
            settled=self.run.project.settled_questions,
            folders=folders,
            folders_heading=FOLDERS_HEADING,
        )

    def _task(self, plan: ChildPlan) -> DraftTask:
        child, run = plan.child, self.run
        has_passed = not plan.objections
        task = plan.draft.tasks[0] if has_passed else DraftTask(key=child.name, title=f"Change {child.name}")
        mission = render_document(
            "child-mission",
            plan=plan,
            # `orch` may run the task, and knows nothing of the project.
            alone=run.commission.mode != "autopilot",
            contracts=run.batch.crossrepo.spec.contracts_of(child.name),
            out_of_scope=run.batch.crossrepo.spec.out_of_scope,
            settled=run.project.settled_questions,
        )
        own = {"repo": child.repo, "depends_on": child.depends_on, "acceptance": child.criteria}
        scope = tuple(
            f"{child.repo}/{path}" for path in (*task.file_scope, *plan.draft.contract_tests.values())
        )
        return task.model_copy(update=own | {"mission": mission, "file_scope": scope if has_passed else ()})


class CrossRepoPlanner:
    def __init__(self, run: ProjectRun, brief: Matter) -> None:
        self._run, self._brief = run, brief
        self.wishes: list[str] = []
        asked = run.commission
        self._judges = (ARCHITECT, CRITIC) if asked.mode == "consensus" or asked.architect else (CRITIC,)

    def propose(self, step: str, earlier: Plans | None = None) -> Plans:
        before = {plan.child.name: plan for plan in earlier.each} if earlier else {}
        plannings = [
            partial(self.plan, f"{step}/{child.name}", child, before.get(child.name))
            for child in self._run.batch.crossrepo.spec.children
        ]
        return Plans(self._run, tuple(self._run.together(plannings)))

    def plan(self, step: str, child: Child, earlier: ChildPlan | None = None) -> ChildPlan:
        plan, questions = earlier or ChildPlan(child, PlanDraft(plan="", tasks=())), 0
        revising, round = plan.as_matter() if earlier else {}, 1
        while round <= MOST_ROUNDS:
            key, title = f"{step}/{round}/{questions}", f"Plan {child.name}, round {round}"
            query = ConsultationRequest(PLANNER, "draft", title, self._matter(child) | revising, child.name)
            if not (draft := self._run.try_asking(key, query, PlanDraft)):
                silence = f"The planner gave no answer: {self._run.why_silent(key, query)}"
                return replace(plan, objections=(*plan.objections, silence))
            if draft.question and questions < _MOST_QUESTIONS:
                questions += 1
                revising = revising | {
                    f"You asked: {draft.question}": self._answer(key, child, draft.question)
                }
                continue
            plan = self._check(key, ChildPlan(child, placed(self._run, child, draft), round))
            if not plan.objections:
                return replace(plan, advice=tuple(advise(self._run, "post-plan", step, child, plan.text)))
            revising, round = revising | plan.as_matter(), round + 1
        return plan

    def _answer(self, step: str, child: Child, question: str) -> str:
        matter = self._brief | {f"What the planner of {child.name} asks": question}
        title, inquiry = (
            f"Answer the planner of {child.name}",
            CoordinatorQuestion(question=question, child=child.name),
        )
        query = ConsultationRequest(COORDINATOR, "settle", title, matter, child.name, inquiry)
        settlement = self._run.try_asking(step, query, CoordinatorAnswer)
        if settlement:
            return settlement.answer
        return "Nobody has answered. Go by the spec, and say what you assume."

    def _check(self, step: str, plan: ChildPlan) -> ChildPlan:
        """No model is paid to judge a plan in which code finds a fault."""
        child, found = plan.child, list(plan_faults(self._run, plan.child, plan.draft))
        plan = replace(plan, is_sound=not found)
        title, matter = f"Check the plan of {child.name}", self._matter(child) | {"The plan": plan.text}
        for role in () if found else self._judges:
            query = ConsultationRequest(role, "judge-plan", title, matter, child.name)
            if not (verdict := self._run.try_asking(step, query, Verdict)):
                found.append(f"The {role.name} gave no answer: {self._run.why_silent(step, query)}")
            elif verdict.verdict == "REJECT" or (verdict.verdict == "REVISE" and role is CRITIC):
                found += (f"The {role.name}: {each}" for each in objections(verdict))
            matter = matter | {f"What the {role.name} says of it": str(verdict or "")}
        return replace(plan, objections=tuple(found))

    def _matter(self, child: Child) -> Matter:
        criteria = "\n".join(f"{number}. {text}" for number, text in enumerate(child.criteria, 1))
        shared = listed(
            [each.name for each in self._run.batch.crossrepo.spec.contracts_of(child.name)], most=100
        )
        return self._brief | {
            "The child": f"{child.name}\nIts contracts: {shared or 'none'}\nIts criteria:\n{criteria}",
            "What the plan must hold": DELIBERATE * self._run.commission.deliberate,
            "The changes that the operator asks for": bulleted(self.wishes),
        }
