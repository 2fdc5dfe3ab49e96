"""Asking a language server about files."""

import asyncio
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import psutil
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from taskplane.diagnostics.codebase import Codebase, ToolError
from taskplane.diagnostics.findings import Diagnostic, Severity
from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.settings.config import LanguageServer
from taskplane.text import listed

Answers = dict[Path, Sequence[lsp.Diagnostic]]

_OPEN_AT_ONCE = 200
_IDLE_SECONDS = 1.5  # Longer than a server waits for more typing before it starts.
_IDLE_CPU_SECONDS = 0.03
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

logging.getLogger("pygls").disabled = True


def ask(
    codebase: Codebase, name: str, server: LanguageServer, files: Sequence[Path], unchecked: list[str]
) -> list[Diagnostic]:
    """Adds the files that got no answer to `unchecked`."""
    texts = {}
    for path in files:
        try:
            texts[path] = read_text(path, "replace")
        except UserError as error:
            unchecked.append(str(error))
    answers = anyio.run(_Client(codebase, name, server).consult, texts)
    if not answers:
        raise ToolError(name, "reported on no file")
    if silent := [codebase.shown(path) for path in texts if path not in answers]:
        unchecked.append(f"{name} did not report on {listed(silent)}")
    return [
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


class _Client(LanguageClient):
    def __init__(self, codebase: Codebase, name: str, server: LanguageServer) -> None:
        super().__init__("taskplane", "")
        self._codebase, self._tool, self._settings = codebase, name, server
        self._published: Answers = {}
        self._complaint = b""

        @self.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def _note(params: lsp.PublishDiagnosticsParams) -> None:
            self._published[Path(to_fs_path(params.uri) or "")] = params.diagnostics

        @self.feature(lsp.CLIENT_REGISTER_CAPABILITY)
        def _accept(_params: lsp.RegistrationParams) -> None:
            """Some servers take a refusal for a fault."""

    async def consult(self, texts: dict[Path, str]) -> Answers:
        folder = self._codebase.folder
        with self._codebase.environment(folder) as environment:
            try:
                await self.start_io(*self._settings.command, cwd=folder, env=environment)
            except OSError as error:
                raise ToolError(self._tool, f"cannot start: {error.strerror}") from None
            assert self._server and self._server.stderr
            listening = asyncio.create_task(self._listen(self._server.stderr))
            try:
                with anyio.fail_after(self._codebase.minutes * 60):
                    return await self._converse(texts)
            except TimeoutError:
                raise self._codebase.overtime(self._tool) from None
            except (JsonRpcException, RuntimeError) as error:  # The second is how pygls reports an exit.
                with anyio.move_on_after(_IDLE_SECONDS):
                    await listening
                code = self._server.returncode
                how = f"failed: {error}" if code is None else f"exited with status {code}"
                raise ToolError(self._tool, how, self._complaint.decode(errors="replace")) from None
            finally:
                with suppress(ProcessLookupError):
                    self._server.kill()
                with anyio.move_on_after(_IDLE_SECONDS):
                    await self.stop()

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
        collect = self._pull if greeting.capabilities.diagnostic_provider else self._await_published
        answers: Answers = {}
        for paths in _in_groups(list(texts)):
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
            self._check_alive()
            report = await self.text_document_diagnostic_async(lsp.DocumentDiagnosticParams(_document(path)))
            if isinstance(report, lsp.RelatedFullDocumentDiagnosticReport):
                answers[path] = report.items
        return answers

    async def _await_published(self, paths: Sequence[Path]) -> Answers:
        """Such a server never says that it is done, and may first publish an empty list; so wait until it rests."""
        used = self._cpu_seconds()
        while True:
            await anyio.sleep(_IDLE_SECONDS)
            self._check_alive()
            before, used = used, self._cpu_seconds()
            if abs(used - before) < _IDLE_CPU_SECONDS:
                return {path: self._published[path] for path in paths if path in self._published}

    def _check_alive(self) -> None:
        if self._server and self._server.returncode is not None:
            raise RuntimeError("the server has exited")

    def _cpu_seconds(self) -> float:
        assert self._server
        total = 0.0
        with suppress(psutil.Error):
            server = psutil.Process(self._server.pid)
            for process in [server, *server.children(recursive=True)]:
                total += sum(process.cpu_times()[:4])  # With that of the children that it has waited for.
        return total

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        """Unread, the server would block on its pipe."""
        while said := await stderr.read(_COMPLAINT_BYTES):
            self._complaint = (self._complaint + said)[-_COMPLAINT_BYTES:]


def _in_groups(paths: list[Path]) -> Iterator[list[Path]]:
    return (paths[start : start + _OPEN_AT_ONCE] for start in range(0, len(paths), _OPEN_AT_ONCE))


def _document(path: Path) -> lsp.TextDocumentIdentifier:
    return lsp.TextDocumentIdentifier(path.as_uri())
