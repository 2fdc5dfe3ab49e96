"""Choosing the tools for a codebase, and running them."""

from collections.abc import Iterable, Mapping

from taskplane.diagnostics.checkers import run_checkers
from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings, Strategy
from taskplane.diagnostics.servers import has_code, query_servers
from taskplane.settings.models.features import LanguageServerSettings
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled


def diagnose(
    codebases: Iterable[Codebase], strategy: Strategy, servers: Mapping[str, LanguageServerSettings]
) -> Findings:
    """Check each codebase. Raises ToolError if a tool fails; `tools` is empty if no tool applies."""
    combined = Findings()
    for codebase in codebases:
        part = _check_one(codebase, strategy, servers)
        found = [item.model_copy(update={"message": redacted(item.message)}) for item in part.diagnostics]
        combined.add(Findings(part.tools, found, [labelled(codebase.repo, gap) for gap in part.unchecked]))
    return combined


def _check_one(
    codebase: Codebase, strategy: Strategy, servers: Mapping[str, LanguageServerSettings]
) -> Findings:
    if not codebase.folder.is_dir():
        return Findings(unchecked=[f"{codebase.folder} is not there"])
    found = Findings() if strategy == "lsp" else run_checkers(codebase)
    if found.tools:
        return found
    if strategy != "tsc":
        found.add(query_servers(codebase, servers))
    elif has_code(codebase) and not found.unchecked:
        found.unchecked.append("there is no config for tsc, mypy or pyright")
    return found
