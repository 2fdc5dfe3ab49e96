"""The errors and warnings that type checkers and language servers found."""

from dataclasses import dataclass, field
from typing import Literal

from taskplane.util.model import Model
from taskplane.util.text import counted

Severity = Literal["error", "warning"]
Strategy = Literal["auto", "tsc", "lsp"]


class Diagnostic(Model):
    """One error or warning. Lines and columns start at 1; an error in the tool's options has no file."""

    file: str | None = None
    line: int | None = None
    column: int | None = None
    severity: Severity
    code: str | None = None
    message: str
    tool: str

    def __str__(self) -> str:
        """Format as `file:line:column: message`. Later lines are indented, so they cannot pass for others."""
        location = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        kind = " ".join(filter(None, (self.severity, self.code)))
        return "\n  ".join(": ".join(filter(None, (location, kind, self.message))).splitlines())


@dataclass
class Findings:
    tools: list[str] = field(default_factory=list)  # The tools that ran.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # What was left out, and why.

    def add(self, other: "Findings") -> None:
        """Merge in `other`, dropping duplicates: two projects that share a file both report on it."""
        self.tools = list(dict.fromkeys([*self.tools, *other.tools]))
        self.unchecked = list(dict.fromkeys([*self.unchecked, *other.unchecked]))
        self.diagnostics = sorted(
            dict.fromkeys([*self.diagnostics, *other.diagnostics]),
            key=lambda item: (item.file or "", item.line or 0, item.column or 0),
        )

    def count(self, severity: Severity) -> int:
        return sum(item.severity == severity for item in self.diagnostics)

    @property
    def summary(self) -> str:
        if not self.tools:
            return "nothing was checked"
        counts = f"{counted(self.count('error'), 'error')}, {counted(self.count('warning'), 'warning')}"
        return f"{', '.join(self.tools)}: {counts}" + ("; not all was checked" if self.unchecked else "")
