"""A question to the operator, as people and programs see it."""

from taskplane.batch.events import QuestionAsked
from taskplane.batch.state import Batch
from taskplane.model import Model
from taskplane.text import wrapped
from taskplane_supervisor.playbooks import Symptom
from taskplane_supervisor.remedies import EFFECTS, Remedy


class Option(Model):
    choice: Remedy
    does: str
    risk: str


class QuestionStatus(Model):
    id: str
    task_id: str | None
    asked_at: int
    symptom: Symptom
    evidence: str
    why: str
    recommended: Remedy
    options: list[Option]


def question_status(asked: QuestionAsked) -> QuestionStatus:
    return QuestionStatus(
        id=asked.id,
        task_id=asked.task_id,
        asked_at=asked.time,
        symptom=asked.symptom,
        evidence=asked.evidence,
        why=asked.why,
        recommended=asked.recommended,
        options=[
            Option(choice=each, does=EFFECTS[each].does, risk=EFFECTS[each].risk) for each in asked.options
        ],
    )


def open_questions(batch: Batch) -> list[QuestionStatus]:
    return list(map(question_status, batch.supervision.questions.values()))


def question_lines(question: QuestionStatus, *, evidence: bool = True) -> list[str]:
    about = f" about {question.task_id}" if question.task_id else ""
    lines = wrapped(f"Question {question.id}{about}: {question.why}")
    lines += [f"      {line}" for line in question.evidence.splitlines() if evidence]
    for number, option in enumerate(question.options, 1):
        mark = " (recommended)" if option.choice == question.recommended else ""
        text = f"{number} {option.choice}{mark}: {option.does}. Risk: {option.risk}."
        lines += wrapped(text, "  ")
    return lines
