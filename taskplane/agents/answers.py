"""Parses an agent's answer, which is JSON that fits its role's model. Prose is never read as an answer."""

import json
import re
from contextlib import suppress
from typing import TypeVar

from pydantic import Field, ValidationError, model_validator

from taskplane.core.models.notepad import NOTE_KINDS
from taskplane.util.model import Model
from taskplane.util.redaction import redacted

MAX_ANSWER_LENGTH = 256 * 1024
_MAX_CANDIDATES = 200
_OBJECT_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_OPENING_FENCE = re.compile(r"```\w*\Z")
_INLINE_START = re.compile(r"(?:^|\s)(?=\{)")

AnswerT = TypeVar("AnswerT", bound=Model)


class Note(Model):
    kind: str = Field(
        "note", description=" ".join(f"`{kind}`: {meaning}." for kind, meaning in NOTE_KINDS.items())
    )
    text: str

    @model_validator(mode="before")
    @classmethod
    def _accept_plain_text(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


class WorkerResult(Model):
    summary: str | None = Field(None, description="What has changed and why.")
    question: str | None = Field(None, description="Only if you are stuck.")
    no_change: str | None = Field(None, description="Only if the task needs no change at all: why.")
    segment: str | None = Field(None, description="In a workspace, a further repository that must change.")
    segment_work: str | None = Field(None, description="What must change there, and why.")
    notes: tuple[Note, ...] = Field((), description="For the notepad.")


class InvalidAnswer(Exception):
    """The answer is missing or invalid. The message is shown to both the agent and the operator."""


def trailing_json(message: str, *, inline: bool = False) -> str | None:
    """Return the JSON object that ends a message, bare or in a code fence.

    An object with prose after it is only a quotation. The object must also start its line, unless `inline` is
    set.
    """
    text = message[-MAX_ANSWER_LENGTH:].rstrip().removesuffix("```").rstrip()
    starts = (_INLINE_START if inline else _OBJECT_START).finditer(text)
    for start in [match.end() for match in starts][-_MAX_CANDIDATES:]:
        with suppress(ValueError, RecursionError):
            json.loads(text[start:])
            return text[start:]
    return None


def without_json(message: str, answer: str | None) -> str:
    """Return the prose of a message, given the object that `trailing_json` has found in it."""
    prose = message.rpartition(answer)[0] if answer else message
    return _OPENING_FENCE.sub("", prose.rstrip()).strip() if answer else prose.strip()


def parse_answer(model: type[AnswerT], text: str | None) -> AnswerT:
    if not text or not text.strip():
        raise InvalidAnswer("there was no JSON answer")
    if len(text) > MAX_ANSWER_LENGTH:
        raise InvalidAnswer(f"the answer was longer than {MAX_ANSWER_LENGTH} characters")
    try:
        return model.model_validate(_sanitize(model.model_validate_json(text).model_dump()))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"])) or "the answer"
        raise InvalidAnswer(f"{field} did not fit the schema: {error['msg']}") from None


def _sanitize(value: object) -> object:
    """Strip and redact every string, because answers go into the journal and into committed files."""
    if isinstance(value, dict):
        return {name: _sanitize(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_sanitize, value))
    return redacted(value).strip() if isinstance(value, str) else value
