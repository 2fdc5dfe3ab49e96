"""Who asks for an operation, and how the operation reports back to them."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from taskplane.core.events import BaseEvent, Signed
from taskplane.util.errors import Problem, UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened

_MAX_SIGNATURE_LENGTH = 1000

AnyEvent = TypeVar("AnyEvent", bound=BaseEvent)


@dataclass(frozen=True)
class Caller:
    """The person or program on whose behalf an operation runs."""

    cwd: Path  # Relative targets start here.
    notify: Callable[[str], None] = lambda _: None  # Receives warnings and progress as they happen.
    actor: str = ""  # For the audit trail, as is the reason. The default actor is the operator.
    reason: str = ""

    def warn(self, problems: Iterable[Problem | str]) -> None:
        for problem in problems:
            self.notify(f"warning: {problem}")

    def sign(self, event: AnyEvent) -> AnyEvent:
        """Add the actor and the reason to an event that belongs in the audit trail."""
        if not isinstance(event, Signed):
            return event
        given = {"by": redacted(self.actor).strip(), "why": redacted(self.reason).strip()}
        signature = {field: shortened(text, _MAX_SIGNATURE_LENGTH) for field, text in given.items() if text}
        return event.model_copy(update=signature)


@contextmanager
def file_errors_as_user_errors() -> Iterator[None]:
    """Report a file that cannot be read or written as a `UserError`. Every front end applies this."""
    try:
        yield
    except OSError as error:
        if not error.filename:
            raise
        raise UserError(f"{error.filename}: {error.strerror}", hint="fix that, then try again") from error


@contextmanager
def all_errors_as_user_errors() -> Iterator[None]:
    """For a server, whose client would otherwise learn nothing about an unexpected error."""
    try:
        with file_errors_as_user_errors():
            yield
    except UserError:
        raise
    except Exception as error:
        traceback.print_exc()
        raise UserError(redacted(f"unexpected {type(error).__name__}: {error}")) from error
