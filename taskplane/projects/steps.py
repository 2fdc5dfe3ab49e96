"""The steps that a phase is written in.

A phase is a plain function, which is run from its start for every new event. A step that is in the journal
returns its recorded result. The first step that is not there raises `Pending` with the event to record.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar, get_args

from taskplane.agents.roles import ARCHITECT, CRITIC, Role
from taskplane.checks.clean_room import CleanRoom
from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorQuestion
from taskplane.core.projects.request import Consultation, ConsultationGoal, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import ConsultationState
from taskplane.projects.folder import ProjectFolder
from taskplane.settings.models.autopilot import Preset, Validator
from taskplane.util.model import Model
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths

StepT = TypeVar("StepT", bound=e.WorkflowStep)
ModelT = TypeVar("ModelT", bound=Model)
Result = TypeVar("Result")
Sections = dict[str, str]  # The sections of a prompt, by heading.

_PANELS: dict[Preset, tuple[Validator, ...]] = {
    "standard": ("reviewer", "security-auditor", "architect", "test-engineer"),
    "light": ("reviewer",),
}


def bulleted(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


class Pending(Exception):
    def __init__(self, event: e.Event) -> None:
        self.event = event


@dataclass(frozen=True)
class AgentQuery:
    role: Role
    goal: ConsultationGoal
    title: str
    sections: Sections
    child: str = ""  # The child that the call is about.
    inquiry: CoordinatorQuestion | None = None
    unused_fields: tuple[str, ...] = ()  # The fields of the role's answer that this call has no use for.


class ProjectRun:
    def __init__(self, batch: BatchState, paths: RunPaths, room: CleanRoom) -> None:
        assert batch.project
        self.batch, self.paths, self.room = batch, paths, room
        self.project, self.request = batch.project, batch.project.request
        self.visit = batch.project.visits[-1]
        self.workspace, self.config = paths.workspace, batch.config
        self.folder = ProjectFolder(paths.workspace, self.request.slug)

    @property
    def is_first_visit(self) -> bool:
        return sum(visit.start.stage == self.project.phase for visit in self.project.visits) == 1

    @property
    def is_light(self) -> bool:
        """Whether the light preset applies. A plan that rates its risk HIGH gets the standard reviews."""
        chosen = self.project.execution
        return self.request.preset == "light" and not (chosen and chosen.risk == "HIGH")

    @property
    def validators(self) -> tuple[Validator, ...]:
        if self.request.full_validation:
            return get_args(Validator)
        return tuple(
            dict.fromkeys(self.request.validators or _PANELS["light" if self.is_light else "standard"])
        )

    @property
    def worked_in(self) -> list[str]:
        """The repositories that tasks work in, in the workspace's order."""
        return [repo for repo in self.batch.tips if repo in self.batch.worked_in]

    def once(self, key: str, kind: type[StepT], make: Callable[[str], StepT]) -> StepT:
        """Return the step's recorded event, or make it. After a kill, `make(key)` may be called again."""
        if isinstance(event := self.visit.steps.get(key), kind):
            return event
        made: e.Event = make(key)  # type: ignore[assignment]
        raise Pending(made)

    def concurrently(self, parts: Sequence[Callable[[], Result]]) -> list[Result]:
        """Run the parts of a phase, and start the agent calls that they wait for concurrently."""
        results, opened = list[Result](), dict[str, Consultation]()
        for part in parts:
            try:
                results.append(part())
            except Pending as pending:
                if not isinstance(pending.event, e.ConsultationsOpened):
                    raise
                for call in pending.event.consultations:
                    id = self.batch.new_consultation_id(call.role, opened)
                    opened[id] = call.model_copy(update={"id": id})
        if asked := tuple(opened.values()):
            self._open(asked[0].key, asked)
        return results

    def consultation_of(self, step: str, query: AgentQuery) -> ConsultationState | None:
        asked = self.visit.consultations.get(f"{step}/{query.role.name}")
        return self.batch.consultations[asked.id] if asked else None

    def why_unanswered(self, step: str, query: AgentQuery) -> str:
        state = self.consultation_of(step, query)
        return f"{state.reason} (see `taskplane logs {state.id}`)" if state else ""

    def ask(self, step: str, query: AgentQuery, model: type[ModelT]) -> ModelT:
        return self.ask_all(step, [query], model)[query.role.name]

    def try_asking(self, step: str, query: AgentQuery, model: type[ModelT]) -> ModelT | None:
        return self.ask_all(step, [query], model, optional=[query.role]).get(query.role.name)

    def ask_all(
        self, step: str, queries: Sequence[AgentQuery], model: type[ModelT], optional: Collection[Role] = ()
    ) -> dict[str, ModelT]:
        """Ask the roles concurrently. The project stops if a role that is not `optional` gives no answer."""
        by_key = {f"{step}/{query.role.name}": query for query in queries}
        if missing := [key for key in by_key if key not in self.visit.consultations]:
            self._open(step, tuple(self._consultation(key, by_key[key]) for key in missing))
        answers, unanswered = dict[str, ModelT](), []
        for key, query in by_key.items():
            state = self.batch.consultations[self.visit.consultations[key].id]
            if isinstance(state.answer, model):
                answers[query.role.name] = state.answer
            elif state.answer is None and query.role not in optional:
                unanswered.append(state)
        if unanswered:
            ids = tuple(state.id for state in unanswered)
            details = [f"{state.id}: {state.reason}" for state in unanswered]
            self.stop("NO_ANSWER", f"no answer came from {listed(ids)}", details, task_ids=ids)
        return answers

    def ask_operator(
        self,
        step: str,
        question: str,
        options: dict[str, str],
        *,
        wordy: str | None = None,  # The option that takes free text.
        details: str = "",
        has_default: bool = False,
    ) -> e.OperatorAnswered:
        if reply := self.visit.replies.get(step):
            return reply
        id = f"P{self.batch.id[-6:]}-{self.project.asked + 1}"  # Several projects may ask at one time.
        event = e.OperatorAsked(
            key=step,
            id=id,
            question=question,
            details=details,
            options=options,
            wordy=wordy,
            has_default=has_default,
        )
        raise Pending(event)

    def stop(
        self, reason: StopCode, outcome: str, details: Sequence[str] = (), *, task_ids: tuple[str, ...] = ()
    ) -> NoReturn:
        raise Pending(e.ProjectEnded(stop=reason, outcome=outcome, details=tuple(details), task_ids=task_ids))

    def _open(self, key: str, calls: tuple[Consultation, ...]) -> NoReturn:
        raise Pending(e.ConsultationsOpened(key=key, consultations=calls, commits=self.batch.commits))

    def _consultation(self, key: str, query: AgentQuery) -> Consultation:
        return Consultation(
            id=self.batch.new_consultation_id(query.role.name),
            key=key,
            role=query.role.name,
            goal=query.goal,
            title=query.title,
            matter={heading: text for heading, text in query.sections.items() if text.strip()},
            agent={ARCHITECT: self.request.architect, CRITIC: self.request.critic}.get(query.role),
            language=self.request.language,
            child=query.child,
            inquiry=query.inquiry,
            unused_fields=query.unused_fields,
        )
