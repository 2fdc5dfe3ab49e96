"""What an agent hands back. An answer is JSON that fits its role's model, and is never read from prose."""

import json
import re
from contextlib import suppress
from typing import TypeVar

from pydantic import Field, ValidationError, model_validator

from taskplane.util.model import Model
from taskplane.util.redaction import redacted

MAX_ANSWER_LENGTH = 256 * 1024
_MOST_STARTS = 200
_OBJECT_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_INLINE_START = re.compile(r"(?:^|\s)(?=\{)")

Shape = TypeVar("Shape", bound=Model)


class Note(Model):
    kind: str = Field("note", description="learning, decision, issue or problem.")
    text: str

    @model_validator(mode="before")
    @classmethod
    def _words_are_a_note(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


class WorkerResult(Model):
    question: str | None = Field(
        None, description="What is not yours to decide. The task waits for the answer."
    )
    no_change: str | None = Field(None, description="Why nothing had to change.")
    segment: str | None = Field(None, description="In a workspace, a further repository that must change.")
    segment_work: str | None = Field(None, description="What must change there, and why.")
    notes: tuple[Note, ...] = Field((), description="What you found that others should know.")


class NoAnswer(Exception):
    """Says what is wrong, in words for the agent and the operator alike."""


def closing_json(message: str, *, inline: bool = False) -> str | None:
    """The object that ends a message, bare or in a code fence. One that prose follows is only a quote.

    So is one that ends a line of prose, unless it may be `inline`.
    """
    text = message[-MAX_ANSWER_LENGTH:].rstrip().removesuffix("```").rstrip()
    starts = (_INLINE_START if inline else _OBJECT_START).finditer(text)
    for start in [found.end() for found in starts][-_MOST_STARTS:]:
        with suppress(ValueError, RecursionError):
            json.loads(text[start:])
            return text[start:]
    return None


def parse_answer(shape: type[Shape], text: str | None) -> Shape:
    if not text or not text.strip():
        raise NoAnswer("there was no JSON answer")
    if len(text) > MAX_ANSWER_LENGTH:
        raise NoAnswer(f"the answer was longer than {MAX_ANSWER_LENGTH} characters")
    try:
        return shape.model_validate(_cleaned(shape.model_validate_json(text).model_dump()))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = ".".join(map(str, error["loc"])) or "the answer"
        raise NoAnswer(f"{place} did not fit the schema: {error['msg']}") from None


def _cleaned(value: object) -> object:
    """An answer goes into the journal and into files that are committed."""
    if isinstance(value, dict):
        return {name: _cleaned(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_cleaned, value))
    return redacted(value).strip() if isinstance(value, str) else value
