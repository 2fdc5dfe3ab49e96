"""The steps that a phase is written in.

A phase is a plain function, which is run from its start for every move. A step that the journal has returns
its result from there. The first that it lacks raises `Pending`, with the event that takes the step.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, TypeVar

from taskplane.agents.roles import ARCHITECT, CRITIC, Role
from taskplane.checks.clean_room import CleanRoom
from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorQuestion
from taskplane.core.projects.request import Consultation, ConsultationAnswer, ConsultationGoal, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import ConsultationState
from taskplane.projects.folder import ProjectFolder
from taskplane.util.model import Model
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths

Kind = TypeVar("Kind", bound=e.WorkflowStep)
Shape = TypeVar("Shape", bound=Model)
Result = TypeVar("Result")
Matter = dict[str, str]  # By heading.


def bulleted(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


class Pending(Exception):
    def __init__(self, event: e.Event) -> None:
        self.event = event


@dataclass(frozen=True)
class ConsultationRequest:
    role: Role
    goal: ConsultationGoal
    title: str
    matter: Matter
    child: str = ""  # The one that it is about.
    inquiry: CoordinatorQuestion | None = None


class ProjectRun:
    def __init__(self, batch: BatchState, layout: RunPaths, room: CleanRoom) -> None:
        assert batch.project
        self.batch, self.layout, self.room = batch, layout, room
        self.project, self.commission = batch.project, batch.project.request
        self.visit = batch.project.visits[-1]
        self.workspace, self.config = layout.workspace, batch.config
        self.folder = ProjectFolder(layout.workspace, self.commission.slug)

    @cached_property
    def is_first_visit(self) -> bool:
        return sum(visit.start.stage == self.project.phase for visit in self.project.visits) == 1

    @cached_property
    def worked_in(self) -> list[str]:
        """The repositories, in the workspace's order."""
        repos = self.batch.worked_in
        return [repo for repo in self.batch.tips if repo in repos]

    def once(self, key: str, kind: type[Kind], make: Callable[[str], Kind]) -> Kind:
        """`make` gets the key. A kill may come before its event is journaled, so it must bear repeating."""
        if isinstance(move := self.visit.steps.get(key), kind):
            return move
        made: e.Event = make(key)  # type: ignore[assignment]
        raise Pending(made)

    def together(self, parts: Sequence[Callable[[], Result]]) -> list[Result]:
        """The consultations that these parts of a phase wait for are opened at once."""
        results, opened = list[Result](), dict[str, Consultation]()
        for part in parts:
            try:
                results.append(part())
            except Pending as pending:
                if not isinstance(pending.event, e.ConsultationsOpened):
                    raise
                for each in pending.event.consultations:
                    id = self.batch.new_consultation_id(each.role, opened)
                    opened[id] = each.model_copy(update={"id": id})
        if asked := tuple(opened.values()):
            raise Pending(
                e.ConsultationsOpened(key=asked[0].key, consultations=asked, commits=self.batch.commits)
            )
        return results

    def consultation_of(self, step: str, query: ConsultationRequest) -> ConsultationState | None:
        asked = self.visit.consultations.get(f"{step}/{query.role.name}")
        return self.batch.consultations[asked.id] if asked else None

    def why_silent(self, step: str, query: ConsultationRequest) -> str:
        state = self.consultation_of(step, query)
        return f"{state.reason} (see `taskplane logs {state.id}`)" if state else ""

    def ask(self, step: str, query: ConsultationRequest, shape: type[Shape]) -> Shape:
        return self.ask_all(step, [query], shape)[query.role.name]

    def try_asking(self, step: str, query: ConsultationRequest, shape: type[Shape]) -> Shape | None:
        return self.ask_all(step, [query], shape, optional=[query.role]).get(query.role.name)

    def ask_all(
        self,
        step: str,
        queries: Sequence[ConsultationRequest],
        shape: type[Shape],
        optional: Collection[Role] = (),
    ) -> dict[str, Shape]:
        """At once. The project stops unless each role answers that is not `optional`."""
        by_key = {f"{step}/{query.role.name}": query for query in queries}
        if missing := [key for key in by_key if key not in self.visit.consultations]:
            opened = tuple(self._consultation(key, by_key[key]) for key in missing)
            raise Pending(e.ConsultationsOpened(key=step, consultations=opened, commits=self.batch.commits))
        answers: dict[str, ConsultationAnswer | None] = {}
        silent = []
        for key, query in by_key.items():
            state = self.batch.consultations[self.visit.consultations[key].id]
            answers[query.role.name] = state.answer
            silent += [state] * (state.answer is None and query.role not in optional)
        if silent:
            ids = [state.id for state in silent]
            details = [f"{state.id}: {state.reason}" for state in silent]
            self.stop("NO_ANSWER", f"no answer came from {listed(ids)}", details, task_ids=ids)
        return {role: answer for role, answer in answers.items() if isinstance(answer, shape)}

    def ask_operator(
        self,
        step: str,
        question: str,
        options: Mapping[str, str],
        *,
        wordy: str | None = None,
        details: str = "",
        has_default: bool = False,
    ) -> e.OperatorAnswered:
        if reply := self.visit.replies.get(step):
            return reply
        id = f"P{self.batch.id[-6:]}-{self.project.asked + 1}"  # Several projects may ask at one time.
        raise Pending(
            e.OperatorAsked(
                key=step,
                id=id,
                question=question,
                details=details,
                options=dict(options),
                wordy=wordy,
                has_default=has_default,
            )
        )

    def stop(
        self, reason: StopCode, outcome: str, details: Sequence[str] = (), *, task_ids: Sequence[str] = ()
    ) -> NoReturn:
        ending = e.ProjectEnded(
            stop=reason, outcome=outcome, details=tuple(details), task_ids=tuple(task_ids)
        )
        raise Pending(ending)

    def _consultation(self, key: str, query: ConsultationRequest) -> Consultation:
        return Consultation(
            id=self.batch.new_consultation_id(query.role.name),
            key=key,
            role=query.role.name,
            goal=query.goal,
            title=query.title,
            matter={heading: text for heading, text in query.matter.items() if text.strip()},
            agent={ARCHITECT: self.commission.architect, CRITIC: self.commission.critic}.get(query.role),
            language=self.commission.language,
            child=query.child,
            inquiry=query.inquiry,
        )
