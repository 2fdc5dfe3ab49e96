"""Turning the operator's typed answer to a question into an event."""

import re
from collections.abc import Collection
from typing import TypeVar

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.util.errors import UserError
from taskplane.util.text import listed

MAX_MESSAGE_LENGTH = 4096
MAX_REVISION_LENGTH = 32_000  # It may quote a whole review.
_AGREEMENT = ("y", "yes", "ok")
AnswerEvent = e.QuestionAnswered | e.OperatorAnswered
Choice = TypeVar("Choice", bound=str)


def find_question(batch: BatchState, name: str) -> e.QuestionAsked | e.OperatorAsked:
    """Find an open question by its ID, its number or its task's ID."""
    of_project = batch.project.question if batch.project else None
    if of_project and name.upper() == of_project.id:
        return of_project
    ids = []
    for id, question in batch.recovery.questions.items():
        if name.upper() in (id, id.removeprefix("Q"), (question.task_id or id).upper()):
            return question
        ids.append(f"{id} about {question.task_id}" if question.task_id else id)
    if of_project:
        ids.append(of_project.id)
    hint = f"answer one of: {listed(ids)}" if ids else "none is open; see `taskplane orch-status`"
    raise UserError(f"no open question is called {name}", hint=hint)


def parse_answer(question: e.QuestionAsked | e.OperatorAsked, choice: str, text: str) -> AnswerEvent:
    """Turn what the operator typed into the event that answers the question."""
    if isinstance(question, e.QuestionAsked):
        return _parse_remedy(question, choice, text)
    return _parse_reply(question, choice, text)


def _parse_remedy(question: e.QuestionAsked, choice: str, text: str) -> e.QuestionAnswered:
    is_answer = question.symptom == "question" and "restart" in question.options
    if is_answer and (choice.isdigit() or not _find_option(question.options, choice)):
        check_message_length(f"{choice} {text}")
        choice, text = "restart", f"{choice} {text}".strip()
    return e.QuestionAnswered(
        id=question.id, choice=_require_option(question.id, question.options, choice), text=text
    )


def _parse_reply(question: e.OperatorAsked, choice: str, text: str) -> e.OperatorAnswered:
    is_open = question.wordy == "answer"  # To such a question, `yes` is the answer itself.
    agrees = not choice or (choice.lower() in _AGREEMENT and not is_open)
    if question.has_default and agrees and not text:
        choice = next(iter(question.options))
    # Where a text is expected, `2` or `ready to ship` is text. An option's name counts only if typed alone.
    is_option = choice.lower() == question.wordy or (choice.lower() in question.options and not text)
    is_sentence = question.has_default and len(f"{choice} {text}".split()) > 1
    if question.wordy and (is_open or is_sentence) and not is_option:
        choice, text = question.wordy, f"{choice} {text}".strip()
    if question.has_default and question.wordy and not _find_option(question.options, choice):
        raise UserError(
            f"`{choice}` is not one of the choices",
            hint="say `accept`, or say in a sentence what should change",
        )
    choice = _require_option(question.id, question.options, choice)
    if choice == question.wordy and not text:
        hint = f'run `taskplane orch-answer {question.id} {choice} "YOUR MESSAGE"`'
        raise UserError(f"`{choice}` needs a message after it", hint=hint)
    if text and choice not in (question.wordy, "reject"):  # A rejection keeps its reason.
        how = f"send the text with `{question.wordy}`, or leave it out" if question.wordy else "leave it out"
        raise UserError(f"`{choice}` takes no text, so nobody would read yours", hint=how)
    return e.OperatorAnswered(id=question.id, choice=choice, text=text)


def _find_option(options: Collection[Choice], name: str) -> Choice | None:
    """Find an option by its name, or by its number in the list."""
    typed = re.sub(r"[\s_]+", "-", name.strip().lower())
    return next((option for number, option in enumerate(options, 1) if typed in (option, str(number))), None)


def _require_option(id: str, options: Collection[Choice], name: str) -> Choice:
    if option := _find_option(options, name):
        return option
    raise UserError(
        f"{id} has no choice {name}",
        hint=f"run `taskplane orch-answer {id} CHOICE [TEXT]` with: {', '.join(options)}",
    )


def check_message_length(text: str, most: int = MAX_MESSAGE_LENGTH) -> None:
    if not 0 < len(text.strip()) <= most:
        raise UserError(
            f"a message must have 1 to {most} characters",
            hint="for more, name a file that the worker can read",
        )
