"""The result of one check, and the verdict that follows from all of the results."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from taskplane.util.errors import Problem, UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import listed

CheckStatus = Literal["ok", "unknown", "warning", "failed"]
UnattendedVerdict = Literal["yes", "probably", "no"]

# A failing program may print an email address or part of an API key. `git@host:path` must not match.
_PERSONAL = re.compile(
    r"(?<![\w.+/-])[\w.+-]+@[\w.-]+\.[a-z]{2,}\b(?![:/.]\w)|(?<![\w/-])sk-[\w*.…-]{6,}", re.I
)


@dataclass(frozen=True)
class Check:
    name: str
    status: CheckStatus
    finding: str
    next: str | None = None  # What the user should do about the finding.

    def redact(self) -> "Check":
        """Return a copy without secrets or account names, because people paste the doctor's output."""
        return replace(self, finding=_PERSONAL.sub("[redacted]", redacted(self.finding)))

    def lines(self) -> Iterator[str]:
        first, *rest = self.finding.split("\n")
        yield f"{self.status:<8} {self.name:<13} {first}"
        if self.next:
            rest.append(f"next: {self.next}")
        yield from (f"{'':<23}{line}" for line in rest)


def run_check(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except UserError as error:
        return failed_check(name, error)


def failed_check(name: str, error: UserError) -> Check:
    return Check(name, "failed", str(error), error.hint or "correct that, then run `taskplane doctor` again")


def config_hint(key: str, value: str) -> str:
    return f"run `taskplane config {key} {value}`"


def conclude(checks: Sequence[Check]) -> tuple[UnattendedVerdict, str]:
    """Return whether a batch will run unattended, as one word and as a sentence."""

    def names(status: CheckStatus) -> str:
        return listed(list(dict.fromkeys(check.name for check in checks if check.status == status)), most=20)

    if failed := names("failed"):
        return "no", f"No, this will not run unattended. Fix first: {failed}."
    doubts = {"Look at": names("warning"), "Not known": names("unknown")}
    if details := " ".join(f"{label}: {subjects}." for label, subjects in doubts.items() if subjects):
        return "probably", f"Probably, but it may stop and wait for you. {details}"
    return "yes", "Yes, this will run unattended."


def checks_json(checks: list[Check], warnings: list[Problem], *, overnight: bool) -> dict[str, object]:
    verdict, sentence = conclude(checks)
    conclusion = {"verdict": verdict, "summary": sentence} if overnight else {}
    details = {"checks": list(map(asdict, checks)), "warnings": list(map(str, warnings))}
    return {"ok": verdict != "no", **conclusion, **details}
