"""Which language server answers for which files."""

import re
from collections.abc import Mapping

from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.findings import Findings
from taskplane.settings.models.features import LanguageServer

_SCRIPTS = {
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}
_PYTHON = dict.fromkeys((".py", ".pyi"), "python")
# If no server takes such a file, the report says so.
_CODE = {
    *_SCRIPTS,
    *_PYTHON,
    ".c",
    ".cc",
    ".cpp",
    ".cs",
    ".go",
    ".java",
    ".kt",
    ".php",
    ".rb",
    ".rs",
    ".swift",
}
_TSC = LanguageServer(command=("tsc", "--lsp", "--stdio"), languages=_SCRIPTS)
_KNOWN = {
    "tsc --lsp": _TSC,
    "typescript-language-server": LanguageServer(
        command=("typescript-language-server", "--stdio"),
        languages=_SCRIPTS,
        options={"disableAutomaticTypingAcquisition": True},  # Or it downloads types.
    ),
    "pyright-langserver": LanguageServer(command=("pyright-langserver", "--stdio"), languages=_PYTHON),
}


def has_code(codebase: Codebase) -> bool:
    return any(path.suffix in _CODE for path in codebase.files)


def ask_servers(codebase: Codebase, configured: Mapping[str, LanguageServer]) -> Findings:
    """Each file goes to the first installed server that takes it. The config's come first."""
    from taskplane.diagnostics.client import ask  # Slow to import.  # noqa: PLC0415

    found, left = Findings(), codebase.files
    servers = {**configured, **{name: server for name, server in _KNOWN.items() if name not in configured}}
    for name, server in servers.items():
        if not (files := [path for path in left if path.suffix in server.languages]):
            continue
        if _is_installed(codebase, server):
            left = [path for path in left if path.suffix not in server.languages]
            found.add(ask(codebase, name, server, files))
        elif name in configured:
            found.unchecked.append(f"{server.command[0]}, the language server {name}, is not installed")
    if suffixes := sorted({path.suffix for path in left} & _CODE):
        found.unchecked.append(f"there is no language server for {', '.join(suffixes)} files")
    return found


def _is_installed(codebase: Codebase, server: LanguageServer) -> bool:
    if not codebase.find(server.command[0], codebase.folder):
        return False
    if server is not _TSC:
        return True
    major = re.search(r"\d+", codebase.run(codebase.folder, "tsc", "--version").stdout)
    return major is not None and int(major[0]) >= 7  # Earlier ones are no server.
