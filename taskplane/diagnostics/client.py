"""A language server client that collects the diagnostics of files."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from cattrs import Converter
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.protocol import default_converter
from pygls.uris import to_fs_path

from taskplane.diagnostics.codebase import POLL_SECONDS, Codebase, ToolError
from taskplane.diagnostics.findings import Diagnostic, Findings, Severity
from taskplane.settings.models.features import LanguageServerSettings
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.text import listed

_FileDiagnostics = dict[Path, Sequence[lsp.Diagnostic]]

_OPEN_AT_ONCE = 200
_IDLE_SECONDS = 1.5  # Longer than a server waits for more typing before it starts.
_IDLE_CPU_SECONDS = 0.03
_IDLE_PERIODS_FOR_UNREPORTED_FILES = 3
_SHUTDOWN_SECONDS = 1
_STDERR_BYTES = 4000
_SEVERITIES: dict[lsp.DiagnosticSeverity | None, Severity] = {
    None: "error",
    lsp.DiagnosticSeverity.Error: "error",
    lsp.DiagnosticSeverity.Warning: "warning",
}
_CAPABILITIES = lsp.ClientCapabilities(
    text_document=lsp.TextDocumentClientCapabilities(
        publish_diagnostics=lsp.PublishDiagnosticsClientCapabilities(),
        diagnostic=lsp.DiagnosticClientCapabilities(),
    )
)

# With no handler, Python would print what a server sends to the terminal.
logging.getLogger("pygls").addHandler(logging.NullHandler())


def query_server(
    codebase: Codebase, name: str, server: LanguageServerSettings, files: Sequence[Path]
) -> Findings:
    """Start the server, open the files in it, and return what it reports."""
    texts, unchecked = {}, []
    for path in files:
        try:
            texts[path] = read_text(path, "replace")
        except UserError as error:
            unchecked.append(str(error))
    if not texts:
        return Findings(unchecked=unchecked)
    results = asyncio.run(_Client(codebase, name, server).collect(texts))
    if not results:
        raise ToolError(name, "reported on no file")
    if unreported := [codebase.display_path(path) for path in texts if path not in results]:
        unchecked.append(f"{name} did not report on {listed(unreported)}")
    found = [
        Diagnostic(
            file=codebase.display_path(path),
            line=item.range.start.line + 1,
            column=item.range.start.character + 1,
            severity=_SEVERITIES[item.severity],
            code=None if item.code is None else str(item.code),
            message=item.message,
            tool=name,
        )
        for path, items in results.items()
        for item in items
        if item.severity in _SEVERITIES
    ]
    return Findings([name], found, unchecked)


class _Client(LanguageClient):
    _server: asyncio.subprocess.Process

    def __init__(self, codebase: Codebase, name: str, server: LanguageServerSettings) -> None:
        super().__init__("taskplane", "", converter_factory=_converter)
        self._codebase, self._tool, self._settings = codebase, name, server
        self._published: _FileDiagnostics = {}
        self._stderr = b""
        self._error: str | None = None
        self._supports_pull = False

        @self.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def _on_diagnostics(params: lsp.PublishDiagnosticsParams) -> None:
            self._published[Path(to_fs_path(params.uri) or "")] = params.diagnostics

        @self.feature(lsp.WINDOW_LOG_MESSAGE)
        def _on_log_message(params: lsp.LogMessageParams) -> None:
            """Record an error, which may be the only sign that a subprocess died and left empty results."""
            if params.type == lsp.MessageType.Error and not self._supports_pull:
                self._error = params.message.strip().partition("\n")[0]

        @self.feature(lsp.CLIENT_REGISTER_CAPABILITY)
        def _on_register(_params: lsp.RegistrationParams) -> None:
            """Accept the registration, because some servers treat a refusal as an error."""

    def report_server_error(self, error: Exception, source: object) -> None:
        """Fail on a message that pygls cannot parse, because the message may have held diagnostics."""
        if source is JsonRpcException:  # Other sources are requests that this client does not support.
            self._error = f"it sent what cannot be read ({error})"

    async def collect(self, texts: dict[Path, str]) -> _FileDiagnostics:
        folder = self._codebase.folder
        try:
            with self._codebase.tool_environment(folder) as environment:
                try:
                    command = self._codebase.sandbox.command(self._settings.command, folder, environment)
                    await self.start_io(*command, cwd=folder, env=environment)
                except OSError as error:
                    raise ToolError(self._tool, f"cannot start: {error.strerror}") from None
                return await self._watch(asyncio.create_task(self._exchange(texts)))
        finally:
            with suppress(TimeoutError, EOFError):  # The server may have been killed in mid-message.
                await asyncio.wait_for(self.stop(), _SHUTDOWN_SECONDS)  # type: ignore[no-untyped-call]

    async def _watch(self, exchange: asyncio.Task[_FileDiagnostics]) -> _FileDiagnostics:
        """Wait for the exchange to finish. Raises ToolError if the server fails, exits or times out."""
        stderr_reader = asyncio.create_task(self._read_stderr())
        try:
            for _ in self._codebase.poll_until_timeout(self._tool):
                await asyncio.wait([exchange], timeout=POLL_SECONDS)
                if exchange.done() or self._error or self._server.returncode is not None:
                    break
            failure = (exchange.exception() if exchange.done() else None) or self._error
        finally:
            exchange.cancel()
        if not failure and self._server.returncode is None:
            return exchange.result()
        await asyncio.wait([stderr_reader], timeout=_SHUTDOWN_SECONDS)
        code = self._server.returncode
        reason = f"failed: {failure}" if code is None else f"exited with status {code}"
        raise ToolError(self._tool, reason, self._stderr.decode(errors="replace"))

    async def _exchange(self, texts: dict[Path, str]) -> _FileDiagnostics:
        folder = self._codebase.folder
        response = await self.initialize_async(
            lsp.InitializeParams(
                capabilities=_CAPABILITIES,
                process_id=os.getpid(),
                root_uri=folder.as_uri(),
                workspace_folders=[lsp.WorkspaceFolder(folder.as_uri(), folder.name)],
                initialization_options=self._settings.options,
            )
        )
        self.initialized(lsp.InitializedParams())
        self._supports_pull = response.capabilities.diagnostic_provider is not None
        fetch = self._pull if self._supports_pull else self._await_published
        results: _FileDiagnostics = {}
        for start in range(0, len(texts), _OPEN_AT_ONCE):
            paths = list(texts)[start : start + _OPEN_AT_ONCE]
            for path in paths:
                item = lsp.TextDocumentItem(
                    path.as_uri(), self._settings.languages[path.suffix], 1, texts[path]
                )
                self.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            results |= await fetch(paths)
            for path in paths:
                document = lsp.TextDocumentIdentifier(path.as_uri())
                self.text_document_did_close(lsp.DidCloseTextDocumentParams(document))
        return results

    async def _pull(self, paths: Sequence[Path]) -> _FileDiagnostics:
        results: _FileDiagnostics = {}
        for path in paths:
            document = lsp.TextDocumentIdentifier(path.as_uri())
            report = await self.text_document_diagnostic_async(lsp.DocumentDiagnosticParams(document))
            if isinstance(report, lsp.RelatedFullDocumentDiagnosticReport):
                results[path] = report.items
        return results

    async def _await_published(self, paths: Sequence[Path]) -> _FileDiagnostics:
        """Collect pushed diagnostics once the server's CPU is idle.

        A server that pushes never says that it is done, and its first list may be empty.
        """
        idle_periods = 0
        while True:
            before = self._cpu_seconds()
            await asyncio.sleep(_IDLE_SECONDS)
            idle_periods = idle_periods + 1 if abs(self._cpu_seconds() - before) < _IDLE_CPU_SECONDS else 0
            results = {path: self._published[path] for path in paths if path in self._published}
            if idle_periods >= (1 if len(results) == len(paths) else _IDLE_PERIODS_FOR_UNREPORTED_FILES):
                return results

    def _cpu_seconds(self) -> float:
        total = 0.0
        with suppress(psutil.Error):
            server = psutil.Process(self._server.pid)
            for process in [server, *server.children(recursive=True)]:
                total += sum(process.cpu_times()[:4])  # This includes the children that it has reaped.
        return total

    async def _read_stderr(self) -> None:
        """Keep the end of the server's stderr. The server would block if the pipe were not read."""
        assert self._server.stderr
        while chunk := await self._server.stderr.read(_STDERR_BYTES):
            self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]


def _converter() -> Converter:
    """Parse only the diagnostics capability. lsprotocol fails on some others, such as ruff's notebooks."""
    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook(
        lsp.ServerCapabilities,
        lambda offered, _: lsp.ServerCapabilities(diagnostic_provider=offered.get("diagnosticProvider")),
    )
    return converter
