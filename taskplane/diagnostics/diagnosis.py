"""Choosing the tools for a codebase, and running them."""

from collections.abc import Iterable, Mapping

from taskplane.diagnostics.checkers import CHECKERS
from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings, Strategy
from taskplane.diagnostics.servers import assignments
from taskplane.roots import labelled
from taskplane.settings.config import LanguageServer


def diagnose(
    codebases: Iterable[Codebase], strategy: Strategy, servers: Mapping[str, LanguageServer]
) -> Findings:
    whole = Findings()
    for codebase in codebases:
        part = Findings()
        if strategy != "lsp":
            _run_checkers(codebase, part)
        if strategy != "tsc" and not part.tools:
            _ask_servers(codebase, servers, part)
        whole.add(part.tools, part.diagnostics)
        whole.unchecked += [labelled(codebase.repo, gap) for gap in part.unchecked]
    return whole


def _run_checkers(codebase: Codebase, findings: Findings) -> None:
    for checker in CHECKERS:
        for home in checker.homes(codebase):
            if codebase.has(checker.name, home):
                findings.add([checker.name], checker.check(codebase, home))
            else:
                findings.unchecked.append(f"{home} has a config for {checker.name}, which is not installed")


def _ask_servers(codebase: Codebase, servers: Mapping[str, LanguageServer], findings: Findings) -> None:
    from taskplane.diagnostics.client import ask  # Slow to import.

    for name, server, files in assignments(codebase, servers, findings.unchecked):
        findings.add([name], ask(codebase, name, server, files, findings.unchecked))
