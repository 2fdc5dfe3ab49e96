"""Errors that the user can fix. They are shown as messages, never as tracebacks."""

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import indent


@dataclass(frozen=True)
class Problem:
    """An error or a warning, with its file and line if they are known."""

    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{location}: {self.message}" if location else self.message


class UserError(Exception):
    """An error whose message says what happened, and whose `hint` says what to do next."""

    def __init__(self, message: str, *, hint: str | None = None, exit_code: int = 2) -> None:
        super().__init__(message)
        self.hint = hint
        self.exit_code = exit_code

    @classmethod
    def of(cls, problems: Iterable[Problem], *, hint: str | None = None) -> "UserError":
        return cls("\n".join(map(str, problems)), hint=hint)


def describe(error: UserError | OSError) -> str:
    """Return the error and its hint as one string, for the journal."""
    hint = error.hint if isinstance(error, UserError) else None
    return f"{error}; {hint}" if hint else str(error)


def with_details(message: str, details: Iterable[str]) -> str:
    return "\n".join([message, *(indent(detail, "  ", lambda _: True) for detail in details)])
