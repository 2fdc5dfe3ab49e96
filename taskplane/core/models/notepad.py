"""The entries of the notepad, through which workers and the operator pass on what they have learned."""

import hashlib
from typing import Literal

from pydantic import computed_field

from taskplane.util.model import Model
from taskplane.util.text import normalize_name

NoteKind = Literal["learning", "decision", "issue", "problem"]
NOTE_KINDS: dict[NoteKind, str] = {
    "learning": "how the project works, or a way that worked",
    "decision": "a choice that others should keep to, and why",
    "issue": "something that is broken or in the way",
    "problem": "a trap or a debt that will stay",
}
MAX_NOTE_LENGTH = 1000
_ID_LENGTH = 7
_SYNONYMS: dict[str, NoteKind] = {
    "bug": "issue",
    "blocker": "issue",
    "debt": "problem",
    "techdebt": "problem",
    "gotcha": "problem",
}


class NotepadEntry(Model):
    batch_id: str | None  # None for an entry that was added before the first batch.
    time: int
    kind: NoteKind
    text: str
    by: str
    task_id: str | None  # The task whose worker wrote it.

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """Entries with the same text share their ID, so that deleting a tip deletes its repeats too."""
        return hashlib.sha256(self.one_line.casefold().encode(errors="replace")).hexdigest()[:_ID_LENGTH]

    @property
    def author(self) -> str:
        return self.task_id or self.by

    @property
    def one_line(self) -> str:
        """The text on one line, so that no part of it can pass for a heading or for another entry."""
        return " ".join(self.text.split())

    @property
    def line(self) -> str:
        """The entry as a prompt shows it."""
        return f"- {self.kind}, from {self.author}: {self.one_line}"


def parse_note_kind(written: str) -> NoteKind | None:
    word = normalize_name(written).removesuffix(":").removesuffix("s")
    return next((kind for kind in NOTE_KINDS if kind == word), _SYNONYMS.get(word))


class NotepadExcerpt(Model):
    entries: tuple[NotepadEntry, ...] = ()  # Oldest first.
    left_out: int = 0

    @property
    def lines(self) -> tuple[str, ...]:
        """The entries as a Markdown list."""
        return tuple(entry.line for entry in self.entries)
