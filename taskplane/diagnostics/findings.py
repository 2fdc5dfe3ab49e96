"""What the tools found."""

from dataclasses import dataclass, field
from typing import Literal

from taskplane.util.model import Model
from taskplane.util.text import counted

Severity = Literal["error", "warning"]
Strategy = Literal["auto", "tsc", "lsp"]


class Diagnostic(Model):
    """Lines and columns count from 1. A fault of the tool's options has no place."""

    file: str | None = None
    line: int | None = None
    column: int | None = None
    severity: Severity
    code: str | None = None
    message: str
    tool: str

    def __str__(self) -> str:
        """Further lines are indented, so that none can pass for another finding."""
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        kind = " ".join(filter(None, (self.severity, self.code)))
        return "\n  ".join(": ".join(filter(None, (place, kind, self.message))).splitlines())


@dataclass
class Findings:
    tools: list[str] = field(default_factory=list)  # Those that ran.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # What was left out, and why.

    def add(self, other: "Findings") -> None:
        """A file that two of a tool's projects share is reported by both."""
        self.tools = list(dict.fromkeys([*self.tools, *other.tools]))
        self.unchecked = list(dict.fromkeys([*self.unchecked, *other.unchecked]))
        self.diagnostics = sorted(
            dict.fromkeys([*self.diagnostics, *other.diagnostics]),
            key=lambda each: (each.file or "", each.line or 0, each.column or 0),
        )

    def count(self, severity: Severity) -> int:
        return sum(each.severity == severity for each in self.diagnostics)

    @property
    def summary(self) -> str:
        if not self.tools:
            return "nothing was checked"
        counts = f"{counted(self.count('error'), 'error')}, {counted(self.count('warning'), 'warning')}"
        return f"{', '.join(self.tools)}: {counts}" + ("; not all was checked" if self.unchecked else "")
