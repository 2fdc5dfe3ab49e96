"""The client side of an Agent Client Protocol session.

The `acp` library takes a second to import, so only a running call imports this module.
"""

import asyncio
import io
import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import ValidationError

from taskplane.agents import events
from taskplane.agents.adapters import acp_messages as messages
from taskplane.agents.adapters.acp_messages import ACP_VERSION, ConfigOption, SessionOptions
from taskplane.agents.adapters.base import Adapter, ToolServer
from taskplane.agents.adapters.provider_errors import classify_error, classify_message, failure_event
from taskplane.agents.pipes import MAX_LINE_BYTES, Pipes
from taskplane.core.models.usage import CallErrorKind

_MAX_OPEN_CALLS = 32  # Each may hold megabytes of input.

_WRITING_KINDS = {"edit", "delete", "move"}
_READ_ONLY_KINDS = {"read", "search", "think", "fetch"}
_KINDS_BY_TOOL = {"read": {"read"}, "write": _WRITING_KINDS, "edit": _WRITING_KINDS, "bash": {"execute"}}
_KINDS_BY_TOOL |= {tool: {"read", "search"} for tool in ("grep", "find", "ls")}


class _MessageBuffer:
    """Joins the chunks of each message. A message that outgrows the limit is emitted in parts."""

    def __init__(self, emit: events.EmitEvent) -> None:
        self._emit, self._text = emit, io.StringIO()

    def add(self, piece: str) -> None:
        if self._text.tell() >= MAX_LINE_BYTES:
            self.flush()
        self._text.write(piece)

    def flush(self) -> None:
        text, self._text = self._text.getvalue(), io.StringIO()
        if text.strip():
            self._emit(events.AgentText(text))
            self._emit(events.AgentAnswer(text))


class _Transport:
    """Adapts `Pipes` to the transport that the library's `Connection` expects."""

    def __init__(self, pipes: Pipes, emit: events.EmitEvent) -> None:
        self._pipes, self._lines, self._emit = pipes, pipes.json_lines(), emit

    async def send(self, message: dict[str, Any]) -> None:
        self._pipes.send(message)

    async def receive(self) -> dict[str, Any] | None:
        while line := await asyncio.to_thread(next, self._lines, ""):
            try:
                return dict(json.loads(line))
            except (ValueError, RecursionError):
                self._emit(events.AgentText(line))
        return None

    async def close(self) -> None:
        self._pipes.close_input()


class _CallFailedError(Exception):
    """Ends the call. Its arguments are the message and, optionally, the kind of error."""


class AcpSession:
    """One connection to an agent. It opens a session, sends the prompt and answers permission requests."""

    def __init__(self, adapter: Adapter, prompted: threading.Event | None = None) -> None:
        self._adapter = adapter
        self.request, self.model, self.emit = adapter.request, adapter.model, adapter.emit
        self._prompted = prompted or threading.Event()  # Until it is set, updates only replay the history.
        self._session_id = ""
        self._message = _MessageBuffer(self.emit)
        self._message_id: str | None = None
        self._context_tokens = 0
        self._open_calls: dict[str, schema.ToolCallUpdate] = {}

    async def run(self, pipes: Pipes) -> None:
        async with Connection(self._handle, _Transport(pipes, self.emit)) as agent:
            try:
                model = await self._configure(agent, await self._open_session(agent))
                await self._prompt(agent, model)
            except RequestError as error:
                self._fail(*_classify_error(error))
            except _CallFailedError as error:
                self._fail(*error.args)
            except ConnectionError:
                self._fail("it ended before it had finished its turn")
            except ValidationError as error:
                self._fail(f"its reply does not follow the Agent Client Protocol: {error}")

    def _fail(self, message: str, kind: CallErrorKind = "other") -> None:
        self._message.flush()
        self.emit(failure_event(message, kind))

    async def _open_session(self, agent: Connection) -> SessionOptions:
        reply = await agent.send_request("initialize", messages.INITIALIZE_PARAMS)
        info = schema.InitializeResponse.model_validate(reply)
        if info.protocol_version != ACP_VERSION:
            raise _CallFailedError(f"it speaks version {info.protocol_version} of ACP, not {ACP_VERSION}")
        capabilities = info.agent_capabilities or schema.AgentCapabilities()
        can_load, sessions = capabilities.load_session, capabilities.session_capabilities
        servers = []
        if server := self.request.server:
            servers = [{"name": server.name, "command": server.program, "args": server.arguments, "env": []}]
        params: dict[str, object] = {"cwd": str(self.request.workdir), "mcpServers": servers}
        if self.request.other_dirs and sessions and sessions.additional_directories:
            params["additionalDirectories"] = [str(folder) for folder in self.request.other_dirs]
        if resume := self.request.resume:
            if not can_load:
                raise _CallFailedError("it cannot resume a conversation")
            self._session_id = resume.id
            try:
                options = await self._request(agent, "session/load", **params)
            except RequestError as error:
                reason, _ = _classify_error(error)
                raise _CallFailedError(f"it cannot resume the conversation: {reason}") from None
        else:
            options = SessionOptions.model_validate(await agent.send_request("session/new", params))
            self._session_id = options.session_id
        if can_load:
            self.emit(events.ConversationNamed(self._session_id))
        return options

    async def _configure(self, agent: Connection, options: SessionOptions) -> str:
        """Set the mode, the model and the thinking level. Return the model's name, if it is known."""
        modes = self._preferred_modes()
        offered = {mode.id for mode in options.modes.available_modes} if options.modes else set()
        if (option := options.option("mode")) and (mode := option.find(*modes)):
            await self._set_option(agent, option, mode)
        elif mode := next((mode for mode in modes if mode in offered), None):
            await self._request(agent, "session/set_mode", modeId=mode)
        if self.model:
            options = await self._choose_model(agent, options)
        if level := self.request.choice.thinking:
            option = options.option("thought_level")
            if option and (value := option.find(level, "none" if level == "off" else level)):
                await self._set_option(agent, option, value)
            else:
                self._adapter.show(f"The agent offers no thinking level `{level}`, so it uses its own.")
        if option := options.option("model"):
            return str(option.current_value)
        return (self.model or options.models.current_model_id) if options.models else ""

    def _preferred_modes(self) -> tuple[str, ...]:
        """Return the modes in which an agent asks our permission before it acts, with the best first."""
        return ("read-only", "default") if self.request.read_only else ("default",)

    async def _choose_model(self, agent: Connection, options: SessionOptions) -> SessionOptions:
        """Set the model, and return the new options, because the thinking levels depend on the model."""
        bare_name = self.model.split("/", 1)[-1]
        try:
            if option := options.option("model"):
                return await self._set_option(agent, option, option.find(self.model, bare_name) or self.model)
            if options.models:
                await self._request(agent, "session/set_model", modelId=bare_name)
            else:
                self._adapter.show(f"The agent offers no choice of model, so `{self.model}` is not applied.")
        except RequestError as error:
            message, kind = _classify_error(error)
            raise _CallFailedError(message, "model" if kind == "other" else kind) from None
        return options

    async def _set_option(self, agent: Connection, option: ConfigOption, value: str) -> SessionOptions:
        return await self._request(agent, "session/set_config_option", configId=option.id, value=value)

    async def _request(self, agent: Connection, method: str, **params: object) -> SessionOptions:
        result = await agent.send_request(method, {"sessionId": self._session_id, **params})
        return SessionOptions.model_validate(result or {})

    async def _prompt(self, agent: Connection, model: str) -> None:
        self._prompted.set()
        prompt = {"sessionId": self._session_id, "prompt": [{"type": "text", "text": self.request.prompt}]}
        end = messages.TurnEnd.model_validate(await agent.send_request("session/prompt", prompt))
        self._message.flush()
        usage = end.usage.normalized() if isinstance(end.usage, messages.TurnTokens) else None
        self._count(events.TokensUsed(usage, model, self._context_tokens) if usage else None)
        if end.stop_reason != "end_turn":
            kind: CallErrorKind = "overflow" if end.stop_reason == "max_tokens" else "other"
            raise _CallFailedError(f"it stopped early: {end.stop_reason}", kind)
        self._adapter.succeeded = True

    def _count(self, turn: events.TokensUsed | None) -> None:
        if turn:
            self.emit(turn)

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        if method == "session/request_permission":
            return self._decide_permission(schema.RequestPermissionRequest.model_validate(params))
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._prompted.is_set():
            with suppress(ValidationError):  # This kind of update is newer than the library.
                self._on_update(schema.SessionNotification.model_validate(params).update)
        return None

    def _on_update(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text), message_id=message_id):
                if message_id != self._message_id:
                    self._message.flush()
                self._message_id = message_id
                self._message.add(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._track(update)
            case schema.UsageUpdate(used=used, size=size, cost=cost):
                self._context_tokens = used
                self.emit(events.ContextUsage(used, size or None))
                if cost and cost.amount and cost.currency == "USD":
                    # The figure covers the whole session, unless the agent has restarted its count.
                    earlier = (self.request.resume.usage.cost_usd or 0) if self.request.resume else 0
                    spent = cost.amount - earlier if earlier <= cost.amount else cost.amount
                    self.emit(events.CostReported(round(spent, 9)))

    def _track(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """Return the tool call with this update merged in. Its input may be late, so emit it as it starts."""
        self._message.flush()
        unseen = schema.ToolCallUpdate(tool_call_id=update.tool_call_id, status="pending")
        previous = self._open_calls.pop(update.tool_call_id, unseen)
        fields = ("kind", "name", "title", "status", "locations", "raw_input")
        changes = {name: value for name in fields if (value := getattr(update, name))}
        call = previous.model_copy(update=changes)
        if previous.status == "pending" and call.status != "pending":
            self.emit(_tool_call(call))
        elif call.status == "pending":
            call.status = previous.status  # A permission request midway does not restart the call.
        if call.status in ("pending", "in_progress"):
            self._open_calls[call.tool_call_id] = call
        if len(self._open_calls) > _MAX_OPEN_CALLS:
            del self._open_calls[next(iter(self._open_calls))]
        return call

    def _decide_permission(self, request: schema.RequestPermissionRequest) -> dict[str, object]:
        if self._is_folder_access(request.tool_call):
            request.tool_call.kind = None  # Decide by the kind that the tool call started with.
        call = self._track(request.tool_call)
        allowed = self._allows(call)
        self._track(call.model_copy(update={"status": "in_progress"}))
        if not allowed:
            self._adapter.show(f"Permission refused: {call.title}")
        # Prefer a one-time answer, because an agent may save a lasting one in the user's settings.
        kinds = ("allow_once", "allow_always") if allowed else ("reject_once",)
        chosen = next((option for kind in kinds for option in request.options if option.kind == kind), None)
        if chosen:
            return {"outcome": {"outcome": "selected", "optionId": chosen.option_id}}
        return {"outcome": {"outcome": "cancelled"}}

    def _is_folder_access(self, call: schema.ToolCallUpdate) -> bool:
        """Return whether the agent asks only for access to one of the request's `other_dirs`."""
        if call.kind != "other" or not call.locations:
            return False
        folders = [folder.resolve() for folder in self.request.other_dirs]
        paths = (Path(location.path).resolve() for location in call.locations)
        return all(any(path.is_relative_to(folder) for folder in folders) for path in paths)

    def _allows(self, call: schema.ToolCallUpdate) -> bool:
        if self.request.server and _is_read_only_server_tool(call, self.request.server):
            return True
        if self.request.read_only and call.kind not in _READ_ONLY_KINDS:
            return False
        tools = self.request.choice.tools
        kinds = {kind for tool in tools for kind in _KINDS_BY_TOOL.get(tool, {tool})}
        return not tools or call.kind in kinds or call.name in tools


def _is_read_only_server_tool(call: schema.ToolCallUpdate, server: ToolServer) -> bool:
    """Match the tool by name. No field names the server, so agents use it as a prefix or leave it out."""
    pattern = rf"((mcp[_.]+)?{server.name}[_./]+)?({'|'.join(server.read_only_tools)})\b"
    return call.kind in ("other", None) and bool(re.match(pattern, call.name or call.title or ""))


def _tool_call(call: schema.ToolCallUpdate) -> events.ToolCall:
    title, command = call.title or "", ""
    if call.kind == "execute":
        given = call.raw_input.get("command") if isinstance(call.raw_input, dict) else None
        command = given if isinstance(given, str) else title
    paths = tuple(location.path for location in call.locations or ())
    name, detail = call.name or call.kind or "tool", command or ", ".join(paths) or title
    return events.ToolCall(name, detail, command, paths if call.kind in _WRITING_KINDS else ())


def _classify_error(error: RequestError) -> tuple[str, CallErrorKind]:
    """Return the error's message and kind. Only some agents use the provider's HTTP status as the code."""
    message = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    status = None if error.code == 500 else error.code  # Gemini gives 500 to any error that has no status.
    if (kind := classify_error(status, message)) == "other":
        kind = classify_message(message)
    return message, "login" if kind == "other" and error.code == messages.LOGIN_REQUIRED else kind
