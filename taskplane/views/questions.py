"""A question to the operator, as people and programs see it."""

from taskplane.core.events import OperatorAsked, QuestionAsked
from taskplane.core.state.batch import BatchState
from taskplane.util.model import Model
from taskplane.util.text import wrapped
from taskplane_supervisor.remedies import EFFECTS
from taskplane_supervisor.symptoms import Symptom


class QuestionOption(Model):
    choice: str
    does: str
    risk: str | None = None


class QuestionStatus(Model):
    id: str
    task_id: str | None
    asked_at: int
    symptom: Symptom | None  # None for a project's question.
    evidence: str
    why: str
    recommended: str
    options: list[QuestionOption]
    wordy: str | None = None  # The choice that needs words after it.
    has_default: bool = False  # Enter takes the recommended choice.

    @property
    def wants_words(self) -> bool:
        """Its choices are then known only by their names."""
        is_workers = self.symptom == "question" and any(each.choice == "restart" for each in self.options)
        return is_workers or self.wordy == "answer"

    @property
    def usage(self) -> str:
        """What follows its ID in `orch-answer`."""
        return '"YOUR ANSWER"' if self.wants_words else "CHOICE [TEXT]"

    @property
    def gist(self) -> str:
        return self.evidence if self.symptom else self.why


Asked = QuestionAsked | OperatorAsked


def question_status(asked: Asked) -> QuestionStatus:
    if isinstance(asked, OperatorAsked):
        return QuestionStatus(
            id=asked.id,
            task_id=None,
            asked_at=asked.time,
            symptom=None,
            evidence=asked.details,
            why=asked.question,
            recommended=next(iter(asked.options)),
            options=[QuestionOption(choice=choice, does=does) for choice, does in asked.options.items()],
            wordy=asked.wordy,
            has_default=asked.has_default,
        )
    return QuestionStatus(
        id=asked.id,
        task_id=asked.task_id,
        asked_at=asked.time,
        symptom=asked.symptom,
        evidence=asked.evidence,
        why=asked.why,
        recommended=asked.recommended,
        options=[
            QuestionOption(choice=each, does=EFFECTS[each].does, risk=EFFECTS[each].risk)
            for each in asked.options
        ],
    )


def unanswered(batch: BatchState) -> dict[str, Asked]:
    own = batch.project.question if batch.project and not batch.abort else None
    return {**batch.recovery.questions, **({own.id: own} if own else {})}


def open_questions(batch: BatchState) -> list[QuestionStatus]:
    return list(map(question_status, unanswered(batch).values()))


def question_lines(question: QuestionStatus, *, evidence: bool = True) -> list[str]:
    about = f" about {question.task_id}" if question.task_id else ""
    lines = wrapped(f"Question {question.id}{about}: {question.why}")
    lines += [f"      {line}" for line in question.evidence.splitlines() if evidence or question.wants_words]
    if question.wants_words:
        others = (each for each in question.options if each.choice not in (question.wordy, "restart"))
        return [
            *lines,
            *(row for each in others for row in wrapped(f"Or say `{each.choice}`: {each.does}.", "  ")),
        ]
    for number, option in enumerate(question.options, 1):
        mark = " (recommended)" if option.choice == question.recommended else ""
        risk = f" Risk: {option.risk}." if option.risk else ""
        lines += wrapped(f"{number} {option.choice}{mark}: {option.does}.{risk}", "  ")
    return lines
