"""Choosing the language server for each file."""

import re
from collections.abc import Mapping

from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings
from taskplane.settings.models.features import LanguageServerSettings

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


def has_code(codebase: Codebase) -> bool:
    return any(path.suffix in _CODE_SUFFIXES for path in codebase.files)


def query_servers(codebase: Codebase, configured: Mapping[str, LanguageServerSettings]) -> Findings:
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
