"""Choosing the tools for a codebase, and running them."""

from collections.abc import Iterable, Mapping

from taskplane.diagnostics.checkers import run_checkers
from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings, Strategy
from taskplane.diagnostics.servers import ask_servers, has_code
from taskplane.settings.models.features import LanguageServer
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled


def diagnose(
    codebases: Iterable[Codebase], strategy: Strategy, servers: Mapping[str, LanguageServer]
) -> Findings:
    """Raises ToolError if a tool gives no verdict. Where there is no tool at all, `tools` is empty."""
    whole = Findings()
    for codebase in codebases:
        part = _diagnose(codebase, strategy, servers)
        found = [each.model_copy(update={"message": redacted(each.message)}) for each in part.diagnostics]
        whole.add(Findings(part.tools, found, [labelled(codebase.repo, gap) for gap in part.unchecked]))
    return whole


def _diagnose(codebase: Codebase, strategy: Strategy, servers: Mapping[str, LanguageServer]) -> Findings:
    if not codebase.folder.is_dir():
        return Findings(unchecked=[f"{codebase.folder} is not there"])
    found = Findings() if strategy == "lsp" else run_checkers(codebase)
    if found.tools:
        return found
    if strategy != "tsc":
        found.add(ask_servers(codebase, servers))
    elif has_code(codebase) and not found.unchecked:
        found.unchecked.append("there is no config for tsc, mypy or pyright")
    return found
