"""One finding, and what all of them come to."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import listed

Status = Literal["ok", "unknown", "warning", "failed"]
Verdict = Literal["yes", "probably", "no"]

# A program that fails may name its account, or show the ends of its key. `git@host:path` is no address.
_PERSONAL = re.compile(
    r"(?<![\w.+/-])[\w.+-]+@[\w.-]+\.[a-z]{2,}\b(?![:/.]\w)|(?<![\w/-])sk-[\w*.…-]{6,}", re.I
)


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    finding: str
    next: str | None = None

    def public(self) -> "Check":
        """It is meant to be pasted, so it shows no secret and names no account."""
        return replace(self, finding=_PERSONAL.sub("[redacted]", redacted(self.finding)))

    def lines(self) -> Iterator[str]:
        first, *rest = self.finding.split("\n")
        yield f"{self.status:<8} {self.name:<13} {first}"
        yield from (f"{'':<23}{line}" for line in rest + ([f"next: {self.next}"] if self.next else []))


def attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except UserError as error:
        return failure(name, error)


def failure(name: str, error: UserError) -> Check:
    return Check(name, "failed", str(error), error.hint or "correct that, then run `taskplane doctor` again")


def set_to(key: str, value: str) -> str:
    return f"run `taskplane config {key} {value}`"


def conclude(checks: Sequence[Check]) -> tuple[Verdict, str]:
    """Whether a batch will run unattended, as a word and as a sentence."""

    def names(status: Status) -> str:
        return listed(list(dict.fromkeys(each.name for each in checks if each.status == status)), most=20)

    if failed := names("failed"):
        return "no", f"No, this will not run unattended. Mend first: {failed}."
    doubts = {"Look at": names("warning"), "Not known": names("unknown")}
    if said := " ".join(f"{lead}: {which}." for lead, which in doubts.items() if which):
        return "probably", f"Probably, but it may stop and wait for you. {said}"
    return "yes", "Yes, this will run unattended."
