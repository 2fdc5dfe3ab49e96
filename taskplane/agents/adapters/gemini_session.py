"""What a running Gemini call adds to an ACP session: live usage, retries, and read-only git commands."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from acp import schema
from pydantic import AwareDatetime, ValidationError

from taskplane.agents.adapters.acp_session import AcpSession
from taskplane.agents.adapters.base import Adapter
from taskplane.agents.adapters.provider_errors import classify_error, classify_message
from taskplane.agents.events import TokensUsed
from taskplane.agents.pipes import MAX_LINE_BYTES
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.util.model import Model

# This allows no shell metacharacter and no `--output`.
_READ_ONLY_GIT = re.compile(r"git (diff|log|show|status)( (?!--ou)[\w./:=@%,~^-]+)*")
# Gemini sends a retry notice as a thought. The model's own thoughts start with a subject in bold.
_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)\. Retrying in \d+s", re.DOTALL)
_STATUS = re.compile(r'"code\W+(\d{3})\b')


class _Tokens(Model):
    input: int = 0
    cached: int = 0
    tool: int = 0
    output: int = 0
    thoughts: int = 0

    @property
    def usage(self) -> Usage:
        sent, received = self.input + self.tool, self.output + self.thoughts
        return Usage(input_tokens=sent, cache_read_tokens=self.cached, output_tokens=received)


class _Reply(Model):
    id: str
    timestamp: AwareDatetime
    model: str = ""
    tokens: _Tokens


class _ChatLog:
    """Gemini's own log of a conversation, which is the only source of each request's usage and model."""

    def __init__(self, home: Path) -> None:
        self._home, self._since = home, datetime.now(UTC)
        self._offsets: dict[Path, int] = {}
        self.counted: set[str] = set()  # A reply is written again whenever it changes.

    def new_usage(self, session: str) -> Iterator[TokensUsed]:
        # The second pattern matches the logs of sub-agents.
        for pattern in (f"session-*-{session[:8]}.jsonl", f"{session}/*.jsonl"):
            for path in self._home.glob(f"tmp/*/chats/{pattern}"):
                for reply in self._replies(path):
                    if reply.timestamp >= self._since and reply.id not in self.counted:
                        self.counted.add(reply.id)
                        yield TokensUsed(reply.tokens.usage, reply.model)

    def _replies(self, path: Path) -> Iterator[_Reply]:
        with suppress(OSError), path.open("rb") as file:
            file.seek(self._offsets.get(path, 0))
            while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n") or len(line) == MAX_LINE_BYTES:
                self._offsets[path] = file.tell()
                with suppress(ValidationError):
                    yield _Reply.model_validate_json(line)


class GeminiSession(AcpSession):
    def __init__(self, adapter: Adapter, prompted: threading.Event, home: Path) -> None:
        super().__init__(adapter, prompted)
        self._log = _ChatLog(home)

    def _preferred_modes(self) -> tuple[str, ...]:
        return ()

    def _allows(self, call: schema.ToolCallUpdate) -> bool:
        if self.request.read_only and call.kind == "execute":
            return bool(_READ_ONLY_GIT.fullmatch(call.title or ""))
        return not self.request.read_only or super()._allows(call)

    def _on_update(self, update: object) -> None:
        super()._on_update(update)
        match update:
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.UsageUpdate():
                self._count(None)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                if retry := _RETRY.match(text):
                    self._on_retry(retry[1])

    def _on_retry(self, error: str) -> None:
        if status := int(found[1]) if (found := _STATUS.search(error)) else None:
            kind = classify_error(status, error)
        else:  # While a tool runs, the error may be that of a web page.
            kind = "other" if self._open_calls else classify_message(error)
        if kind == "other" or self._adapter.overloads.allows(status, error):
            self._adapter.show(f"Retrying after: {error}")
        else:
            self._fail(error, kind)

    def _count(self, turn: TokensUsed | None) -> None:
        for used in self._log.new_usage(self._session_id):
            self.emit(used)
        if not self._log.counted:
            super()._count(turn)

    def _fail(self, message: str, kind: CallErrorKind = "other") -> None:
        self._count(None)
        super()._fail(message, kind)
