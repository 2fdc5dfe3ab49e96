"""The questions that wait for the operator, as JSON and as text."""

from taskplane.core.events import WORKER_ASKS, OperatorAsked, QuestionAsked
from taskplane.core.state.batch import BatchState
from taskplane.util.model import Model
from taskplane.util.text import wrapped
from taskplane_supervisor.remedies import REMEDY_TEXTS
from taskplane_supervisor.symptoms import Symptom

QuestionEvent = QuestionAsked | OperatorAsked


class QuestionOption(Model):
    choice: str
    does: str
    risk: str | None = None


class QuestionStatus(Model):
    id: str
    task_id: str | None = None
    asked_at: int
    symptom: Symptom | None = None  # None for a project's question.
    evidence: str
    why: str
    recommended: str
    options: list[QuestionOption]
    wordy: str | None = None  # The choice that must be followed by text.
    has_default: bool = False  # Enter takes the recommended choice.

    @property
    def wants_free_text(self) -> bool:
        """Whether the answer is free text. The choices then have no numbers, only names."""
        can_restart = any(option.choice == "restart" for option in self.options)
        return (self.symptom == "question" and can_restart) or self.wordy == "answer"

    @property
    def worker_question(self) -> str | None:
        """The worker's own words, if that is what the question is about."""
        is_asked = self.wants_free_text and self.evidence.startswith(WORKER_ASKS)
        return self.evidence.removeprefix(WORKER_ASKS) if is_asked else None

    @property
    def usage(self) -> str:
        """The arguments that follow the question's ID in `orch-answer`."""
        return '"YOUR ANSWER"' if self.wants_free_text else "CHOICE [TEXT]"

    @property
    def gist(self) -> str:
        return self.evidence if self.symptom else self.why


def question_status(asked: QuestionEvent) -> QuestionStatus:
    if isinstance(asked, QuestionAsked):
        effects = [(choice, REMEDY_TEXTS[choice]) for choice in asked.options]
        options = [QuestionOption(choice=name, does=e.does, risk=e.risk) for name, e in effects]
        return QuestionStatus.model_validate(dict(asked, asked_at=asked.time, options=options))
    return QuestionStatus(
        id=asked.id,
        asked_at=asked.time,
        evidence=asked.details,
        why=asked.question,
        recommended=next(iter(asked.options)),
        options=[QuestionOption(choice=choice, does=does) for choice, does in asked.options.items()],
        wordy=asked.wordy,
        has_default=asked.has_default,
    )


def unanswered_questions(batch: BatchState) -> dict[str, QuestionEvent]:
    own = batch.project.question if batch.project and not batch.abort else None
    return {**batch.recovery.questions, **({own.id: own} if own else {})}


def open_questions(batch: BatchState) -> list[QuestionStatus]:
    return list(map(question_status, unanswered_questions(batch).values()))


def question_lines(question: QuestionStatus, *, evidence: bool = True) -> list[str]:
    about = f" about {question.task_id}" if question.task_id else ""
    if asked := question.worker_question:
        first, *details = asked.splitlines() or [""]
        lines = wrapped(f"Question {question.id}: {question.task_id} asks: {first}")
    else:
        lines = wrapped(f"Question {question.id}{about}: {question.why}")
        details = question.evidence.splitlines() if evidence or question.wants_free_text else []
    lines += [f"      {line}" for line in details]
    if question.wants_free_text:
        for option in question.options:
            if option.choice not in (question.wordy, "restart"):
                lines += wrapped(f"Or say `{option.choice}`: {option.does}.", "  ")
        return lines
    for number, option in enumerate(question.options, 1):
        mark = " (recommended)" if option.choice == question.recommended else ""
        risk = f" Risk: {option.risk}." if option.risk else ""
        lines += wrapped(f"{number} {option.choice}{mark}: {option.does}.{risk}", "  ")
    return lines
