"""Choosing the type checkers or language servers for a codebase, and running them."""

import re
from collections.abc import Iterable, Mapping

from taskplane.diagnostics.checkers import run_checkers
from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings, Strategy
from taskplane.settings.models.features import LanguageServerSettings
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled

_SCRIPTS = {
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}
_PYTHON = dict.fromkeys((".py", ".pyi"), "python")
_OTHER_CODE = (".c", ".cc", ".cpp", ".cs", ".go", ".java", ".kt", ".php", ".rb", ".rs", ".swift")
# The report lists each of these suffixes that no server supports.
_CODE_SUFFIXES = {*_SCRIPTS, *_PYTHON, *_OTHER_CODE}
_TSC = LanguageServerSettings(command=("tsc", "--lsp", "--stdio"), languages=_SCRIPTS)
_BUILT_IN = {
    "tsc --lsp": _TSC,
    "typescript-language-server": LanguageServerSettings(
        command=("typescript-language-server", "--stdio"),
        languages=_SCRIPTS,
        options={"disableAutomaticTypingAcquisition": True},  # Or it downloads types.
    ),
    "pyright-langserver": LanguageServerSettings(
        command=("pyright-langserver", "--stdio"), languages=_PYTHON
    ),
}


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
        found.add(_query_servers(codebase, servers))
    elif not found.unchecked and any(path.suffix in _CODE_SUFFIXES for path in codebase.files):
        found.unchecked.append("there is no config for tsc, mypy or pyright")
    return found


def _query_servers(codebase: Codebase, configured: Mapping[str, LanguageServerSettings]) -> Findings:
    """Send each file to the first installed server that supports it, trying configured servers first."""
    from taskplane.diagnostics.client import query_server  # noqa: PLC0415 - pygls is slow to import.

    found, remaining = Findings(), codebase.files
    servers = {**configured, **{name: server for name, server in _BUILT_IN.items() if name not in configured}}
    for name, server in servers.items():
        if not (files := [path for path in remaining if path.suffix in server.languages]):
            continue
        if _is_installed(codebase, server):
            remaining = [path for path in remaining if path.suffix not in server.languages]
            found.add(query_server(codebase, name, server, files))
        elif name in configured:
            found.unchecked.append(f"{server.command[0]}, the language server {name}, is not installed")
    if suffixes := sorted({path.suffix for path in remaining} & _CODE_SUFFIXES):
        found.unchecked.append(f"there is no language server for {', '.join(suffixes)} files")
    return found


def _is_installed(codebase: Codebase, server: LanguageServerSettings) -> bool:
    if not codebase.find(server.command[0], codebase.folder):
        return False
    if server is not _TSC:
        return True
    major = re.search(r"\d+", codebase.run(codebase.folder, "tsc", "--version").stdout)
    return major is not None and int(major[0]) >= 7  # Earlier versions of tsc have no language server.
