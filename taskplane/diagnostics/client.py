"""Asking a language server about files."""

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
from taskplane.settings.models.features import LanguageServer
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.text import listed

Answers = dict[Path, Sequence[lsp.Diagnostic]]

_OPEN_AT_ONCE = 200
_REST_SECONDS = 1.5  # Longer than a server waits for more typing before it starts.
_REST_CPU_SECONDS = 0.03
_RESTS_FOR_SILENT_FILES = 3
_PARTING_SECONDS = 1
_COMPLAINT_BYTES = 4000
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


def ask(codebase: Codebase, name: str, server: LanguageServer, files: Sequence[Path]) -> Findings:
    texts, unchecked = {}, []
    for path in files:
        try:
            texts[path] = read_text(path, "replace")
        except UserError as error:
            unchecked.append(str(error))
    if not texts:
        return Findings(unchecked=unchecked)
    answers = asyncio.run(_Client(codebase, name, server).consult(texts))
    if not answers:
        raise ToolError(name, "reported on no file")
    if silent := [codebase.shown(path) for path in texts if path not in answers]:
        unchecked.append(f"{name} did not report on {listed(silent)}")
    found = [
        Diagnostic(
            file=codebase.shown(path),
            line=each.range.start.line + 1,
            column=each.range.start.character + 1,
            severity=_SEVERITIES[each.severity],
            code=None if each.code is None else str(each.code),
            message=each.message,
            tool=name,
        )
        for path, answer in answers.items()
        for each in answer
        if each.severity in _SEVERITIES
    ]
    return Findings([name], found, unchecked)


class _Client(LanguageClient):
    _server: asyncio.subprocess.Process

    def __init__(self, codebase: Codebase, name: str, server: LanguageServer) -> None:
        super().__init__("taskplane", "", converter_factory=_converter)
        self._codebase, self._tool, self._settings = codebase, name, server
        self._published: Answers = {}
        self._complaint = b""
        self._fault: str | None = None
        self._pulls = False

        @self.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def _note(params: lsp.PublishDiagnosticsParams) -> None:
            self._published[Path(to_fs_path(params.uri) or "")] = params.diagnostics

        @self.feature(lsp.WINDOW_LOG_MESSAGE)
        def _heed(params: lsp.LogMessageParams) -> None:
            """It may be the only sign that a helper process has died, and left the empty first lists."""
            if params.type == lsp.MessageType.Error and not self._pulls:
                self._fault = params.message.strip().partition("\n")[0]

        @self.feature(lsp.CLIENT_REGISTER_CAPABILITY)
        def _accept(_params: lsp.RegistrationParams) -> None:
            """Some servers take a refusal for a fault."""

    def report_server_error(self, error: Exception, source: object) -> None:
        """The message that pygls could not read may have held the errors."""
        if source is JsonRpcException:  # Not a request of the server's that we do not offer.
            self._fault = f"it sent what cannot be read ({error})"

    async def consult(self, texts: dict[Path, str]) -> Answers:
        folder = self._codebase.folder
        try:
            with self._codebase.tool_environment(folder) as environment:
                try:
                    await self.start_io(*self._settings.command, cwd=folder, env=environment)
                except OSError as error:
                    raise ToolError(self._tool, f"cannot start: {error.strerror}") from None
                return await self._watch(asyncio.create_task(self._converse(texts)))
        finally:
            with suppress(TimeoutError, EOFError):  # It may have been ended in the middle of a message.
                await asyncio.wait_for(self.stop(), _PARTING_SECONDS)  # type: ignore[no-untyped-call]

    async def _watch(self, conversation: asyncio.Task[Answers]) -> Answers:
        listening = asyncio.create_task(self._listen())
        try:
            for _ in self._codebase.ticks(self._tool):
                await asyncio.wait([conversation], timeout=POLL_SECONDS)
                if conversation.done() or self._fault or self._server.returncode is not None:
                    break
            fault = (conversation.exception() if conversation.done() else None) or self._fault
        finally:
            conversation.cancel()
        if not fault and self._server.returncode is None:
            return conversation.result()
        await asyncio.wait([listening], timeout=_PARTING_SECONDS)
        code = self._server.returncode
        how = f"failed: {fault}" if code is None else f"exited with status {code}"
        raise ToolError(self._tool, how, self._complaint.decode(errors="replace"))

    async def _converse(self, texts: dict[Path, str]) -> Answers:
        folder = self._codebase.folder
        greeting = await self.initialize_async(
            lsp.InitializeParams(
                capabilities=_CAPABILITIES,
                process_id=os.getpid(),
                root_uri=folder.as_uri(),
                workspace_folders=[lsp.WorkspaceFolder(folder.as_uri(), folder.name)],
                initialization_options=self._settings.options,
            )
        )
        self.initialized(lsp.InitializedParams())
        self._pulls = greeting.capabilities.diagnostic_provider is not None
        collect = self._pull if self._pulls else self._await_published
        answers: Answers = {}
        for start in range(0, len(texts), _OPEN_AT_ONCE):
            paths = list(texts)[start : start + _OPEN_AT_ONCE]
            for path in paths:
                item = lsp.TextDocumentItem(
                    path.as_uri(), self._settings.languages[path.suffix], 1, texts[path]
                )
                self.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            answers |= await collect(paths)
            for path in paths:
                self.text_document_did_close(lsp.DidCloseTextDocumentParams(_document(path)))
        return answers

    async def _pull(self, paths: Sequence[Path]) -> Answers:
        answers: Answers = {}
        for path in paths:
            report = await self.text_document_diagnostic_async(lsp.DocumentDiagnosticParams(_document(path)))
            if isinstance(report, lsp.RelatedFullDocumentDiagnosticReport):
                answers[path] = report.items
        return answers

    async def _await_published(self, paths: Sequence[Path]) -> Answers:
        """Such a server never says that it is done, and its first list may be empty: wait until it rests."""
        rests = 0
        while True:
            before = self._cpu_seconds()
            await asyncio.sleep(_REST_SECONDS)
            rests = rests + 1 if abs(self._cpu_seconds() - before) < _REST_CPU_SECONDS else 0
            answers = {path: self._published[path] for path in paths if path in self._published}
            if rests >= (1 if len(answers) == len(paths) else _RESTS_FOR_SILENT_FILES):
                return answers

    def _cpu_seconds(self) -> float:
        total = 0.0
        with suppress(psutil.Error):
            server = psutil.Process(self._server.pid)
            for process in [server, *server.children(recursive=True)]:
                total += sum(process.cpu_times()[:4])  # With that of the children that it has waited for.
        return total

    async def _listen(self) -> None:
        """Unread, the server would block on its pipe."""
        assert self._server.stderr
        while said := await self._server.stderr.read(_COMPLAINT_BYTES):
            self._complaint = (self._complaint + said)[-_COMPLAINT_BYTES:]


def _converter() -> Converter:
    """It reads only the capability that matters: lsprotocol fails on others, such as ruff's for notebooks."""
    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook(
        lsp.ServerCapabilities,
        lambda offered, _: lsp.ServerCapabilities(diagnostic_provider=offered.get("diagnosticProvider")),
    )
    return converter


def _document(path: Path) -> lsp.TextDocumentIdentifier:
    return lsp.TextDocumentIdentifier(path.as_uri())
