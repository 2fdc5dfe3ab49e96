"""Parsing a plan.md, whether a run or a person wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from taskplane.core.projects.plan_answers import Risk
from taskplane.projects.folder import PLAN, ProjectFolder
from taskplane.tasks.parse.markdown import MarkdownDocument, parse_items, strip_markup
from taskplane.util.errors import UserError
from taskplane.util.text import shortened

Status = Literal["approved", "pending approval", "no consensus", "rejected"]
FOLDERS_HEADING = "Task folders"

_RUNNABLE = ("approved", "pending", "accepted", "agreed", "ready", "final")
_RISKS: tuple[Risk, ...] = ("HIGH", "MEDIUM", "LOW")


@dataclass(frozen=True)
class PlanFile:
    text: str
    status: str  # In lower case. A plan that states no status counts as approved.
    risk: Risk
    folders: tuple[str, ...]  # The task folders, relative to the project's root.

    @classmethod
    def read(cls, text: str) -> "PlanFile":
        document = MarkdownDocument(text)
        risk = _field(document, "risk(?: tier)?").upper()
        return cls(
            text=text,
            status=_field(document, "status").lower() or "approved",
            risk=next((level for level in _RISKS if risk.startswith(level)), "MEDIUM"),
            folders=tuple(dict.fromkeys(_folders(document))),
        )

    @property
    def has_failed(self) -> bool:
        return self.status.startswith(("no consensus", "rejected"))

    def check_status(self, folder: ProjectFolder, *, is_accepted: bool) -> None:
        if not (is_accepted or self.status.startswith(_RUNNABLE)):
            raise UserError(
                f'{folder.display_path(PLAN)} has the status "{shortened(self.status, 60)}", and cannot run',
                hint=f"make that `approved`, or run `taskplane autopilot {folder.slug} --accept-plan`",
            )


def _field(document: MarkdownDocument, name: str) -> str:
    """Read a field from the lines above the first section, or from a section of that name."""
    line = re.compile(rf"^[ \t>*_-]*{name}[*_]*[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
    head = "".join(top.body for top in takewhile(lambda section: section.level < 2, document.sections))
    bodies = (section.body for section in document.sections if re.fullmatch(name, section.topic))
    found = line.search(document.front_matter) or line.search(head)
    written = found[1] if found else next(bodies, "").strip().partition("\n")[0]
    return re.sub(r"^[\W_]+|[\W_]+$", "", strip_markup(written))


def _folders(document: MarkdownDocument) -> Iterator[str]:
    """Yield the task folders from the last such section, as the planner's own text comes before it."""
    sections = [section for section in document.sections if section.topic == FOLDERS_HEADING.lower()]
    items = parse_items(sections[-1].body, sections[-1].line) if sections else []
    for item in items:
        if item.listed:
            yield found[1] if (found := re.search("`([^`]+)`", item.text)) else item.text.split()[0]
