"""Which language server answers for which files."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from taskplane.diagnostics.codebase import Codebase
from taskplane.settings.config import LanguageServer

_SCRIPTS = {
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}
_PYTHON = dict.fromkeys((".py", ".pyi"), "python")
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


def assignments(
    codebase: Codebase, configured: Mapping[str, LanguageServer], unchecked: list[str]
) -> Iterator[tuple[str, LanguageServer, list[Path]]]:
    """Each file goes to the first installed server that takes it. The config's come first."""
    left = codebase.files
    servers = {**configured, **{name: server for name, server in _KNOWN.items() if name not in configured}}
    for name, server in servers.items():
        if not (files := [path for path in left if path.suffix in server.languages]):
            continue
        if _is_installed(codebase, server):
            left = [path for path in left if path.suffix not in server.languages]
            yield name, server, files
        elif name in configured:
            unchecked.append(f"{server.command[0]}, the language server {name}, is not installed")
    known = {suffix for server in servers.values() for suffix in server.languages}
    if suffixes := sorted({path.suffix for path in left} & known):
        unchecked.append(f"no language server is installed for {', '.join(suffixes)} files")


def _is_installed(codebase: Codebase, server: LanguageServer) -> bool:
    if not codebase.has(server.command[0], codebase.folder):
        return False
    return server is not _TSC or _major_version(codebase, "tsc") >= 7  # Earlier ones are no server.


def _major_version(codebase: Codebase, program: str) -> int:
    number = re.search(r"\d+", codebase.run(codebase.folder, program, "--version").stdout)
    return int(number[0]) if number else 0
