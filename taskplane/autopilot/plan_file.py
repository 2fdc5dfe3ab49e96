"""What code reads from a plan.md, whether a run or a person wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from taskplane.batch.drafts import Risk
from taskplane.packets.markdown import Document, items, plain

Status = Literal["approved", "pending approval", "no consensus", "rejected"]
FOLDERS_HEADING = "Task folders"

_RISKS: tuple[Risk, ...] = ("HIGH", "MEDIUM", "LOW")


@dataclass(frozen=True)
class PlanFile:
    text: str
    status: str  # In lower case. A plan that states none was put there to be run.
    risk: Risk
    folders: tuple[str, ...]  # Of its tasks, from the project's root.

    @classmethod
    def read(cls, text: str) -> "PlanFile":
        document = Document(text)
        risk = _field(document, "risk(?: tier)?").upper()
        return cls(
            text=text,
            status=_field(document, "status").lower().rstrip(".") or "approved",
            risk=next((each for each in _RISKS if risk.startswith(each)), "MEDIUM"),
            folders=tuple(dict.fromkeys(_folders(document))),
        )

    @property
    def may_run(self) -> bool:
        return bool(self.text) and self.status.startswith(("approved", "pending"))


def _field(document: Document, name: str) -> str:
    line = re.compile(rf"^[ \t>*_-]*{name}[*_]*[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
    found = line.search(document.front_matter) or line.search(document.prose)
    return plain(found[1]).strip("_\"' ") if found else ""


def _folders(document: Document) -> Iterator[str]:
    """From the last such section, as the planner's words come before it."""
    sections = [each for each in document.sections if each.topic == FOLDERS_HEADING.lower()]
    for section in sections[-1:]:
        for item in items(section.body, section.line):
            if item.listed:
                yield found[1] if (found := re.search("`([^`]+)`", item.text)) else item.text.split()[0]
