"""Any agent that speaks the Agent Client Protocol. Its command is given whole, as in `opencode acp`."""

from __future__ import annotations

import asyncio
import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, JsonValue, NonNegativeInt, ValidationError

from taskplane.agents.adapters.protocol import Adapter, AgentRequest, Login, ToolServer
from taskplane.agents.adapters.provider_errors import classify, classify_words, failure
from taskplane.agents.events import (
    AgentEvent,
    Answer,
    Billed,
    ContextFill,
    ConversationNamed,
    Text,
    ToolCall,
    Used,
)
from taskplane.agents.pipes import MAX_LINE_BYTES, Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallFault, Usage
from taskplane.util.model import Model

if TYPE_CHECKING:
    from acp import RequestError, schema
    from acp.connection import Connection

_VERSION = 1
_LOGIN_REQUIRED = -32000
_MAX_OPEN_CALLS = 32  # Each may hold megabytes of input.

_WRITING = {"edit", "delete", "move"}
_HARMLESS = {"read", "search", "think", "fetch"}
_KINDS = {"read": {"read"}, "write": _WRITING, "edit": _WRITING, "bash": {"execute"}}
_KINDS |= {tool: {"read", "search"} for tool in ("grep", "find", "ls")}


class _Deltas:
    """Joins the pieces of each message. One that outgrows the limit is passed on in parts."""

    def __init__(self, emit: Callable[[AgentEvent], None]) -> None:
        self._emit, self._text = emit, io.StringIO()

    def add(self, piece: str) -> None:
        if self._text.tell() >= MAX_LINE_BYTES:
            self.flush()
        self._text.write(piece)

    def flush(self) -> None:
        text, self._text = self._text.getvalue(), io.StringIO()
        if text.strip():
            self._emit(Text(text))
            self._emit(Answer(text))


class _Value(Model):
    value: str = ""
    name: str = ""
    options: tuple[_Value, ...] = ()  # If it is a group.


class _Option(Model):
    id: str
    category: str | None = None
    current_value: str | bool = ""
    options: tuple[_Value, ...] = ()

    def find(self, *wanted: str) -> str | None:
        """The first of these values that is on offer, by its ID or its name."""
        values = [value for each in self.options for value in each.options or [each]]
        return next(
            (each.value for word in wanted for each in values if word in (each.value, each.name)), None
        )


class _Mode(Model):
    id: str


class _Modes(Model):
    available_modes: tuple[_Mode, ...] = ()


class _Models(Model):
    current_model_id: str = ""


class _Offer(Model):
    """What can be set in a session. The package's own model drops `models`, which agents still send."""

    session_id: str = ""
    config_options: tuple[_Option, ...] | None = None
    modes: _Modes | None = None
    models: _Models | None = None

    def option(self, category: str) -> _Option | None:
        return next((option for option in self.config_options or () if option.category == category), None)


class _Tokens(Model):
    total_tokens: NonNegativeInt
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    cached_read_tokens: NonNegativeInt | None = None
    cached_write_tokens: NonNegativeInt | None = None


class _TurnEnd(Model):
    """The package's own model has lost `usage`, which agents still send. An odd one fails no turn."""

    stop_reason: str
    usage: _Tokens | JsonValue = Field(default=None, union_mode="left_to_right")


class _Refusal(Model):
    code: int


class _Response(Model):
    id: int | str | None = None
    method: str = ""
    error: _Refusal | None = None


class _Transport:
    """`Pipes`, as the package's connection wants them."""

    def __init__(self, pipes: Pipes, emit: Callable[[AgentEvent], None]) -> None:
        self._pipes, self._lines, self._emit = pipes, pipes.json_lines(), emit

    async def send(self, message: dict[str, Any]) -> None:
        self._pipes.send(message)

    async def receive(self) -> dict[str, Any] | None:

        while line := await asyncio.to_thread(next, self._lines, ""):
            try:
                return dict(json.loads(line))
            except (ValueError, RecursionError):
                self._emit(Text(line))
        return None

    async def close(self) -> None:
        self._pipes.close_input()


class _CallFailedError(Exception):
    """Its arguments are those of a `Failure`."""


class Acp(Adapter):
    two_way = True
    sign_in_prompt: ClassVar[str] = ""  # What it prints, outside the protocol, when it waits for a login.

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        super().__init__(request, emit)
        self._session = ""
        self._prompted = False  # Until then, updates replay the history.
        self._message = _Deltas(emit)
        self._message_id: str | None = None
        self._open_calls: dict[str, schema.ToolCallUpdate] = {}

    def find_login(self, probe: Probe) -> Login:
        """It is asked for a session, which gets no prompt."""
        requests = {
            "initialize": {"protocolVersion": _VERSION, "clientCapabilities": {}},
            "session/new": {"cwd": str(self.request.workdir), "mcpServers": []},
        }
        with probe.dialogue(*self.arguments(), merged=True) as pipes:
            lines = (line for block in pipes.blocks() for line in block.split("\n"))
            for number, (method, params) in enumerate(requests.items()):
                pipes.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
                response = next(filter(None, (self._response(line, number) for line in lines)), None)
                if response and response.error and response.error.code == _LOGIN_REQUIRED:
                    return self._login(refused=True)
                if not response or response.error:
                    return Login("unknown", "it opened no session")
        return self._login(refused=False)

    def _response(self, line: str, number: int) -> _Response | None:
        if self.sign_in_prompt and self.sign_in_prompt in line:
            return _Response(error=_Refusal(code=_LOGIN_REQUIRED))
        with suppress(ValidationError):
            if (response := _Response.model_validate_json(line)).id == number and not response.method:
                return response
        return None

    def _login(self, *, refused: bool) -> Login:
        if refused:
            return Login("none")
        return Login("unknown", "it opens a session, as some agents do without a login")

    def converse(self, pipes: Pipes) -> None:

        asyncio.run(self._converse(pipes))
        for _ in pipes.blocks():  # It may have more to say as it exits.
            pass

    async def _converse(self, pipes: Pipes) -> None:
        from acp import RequestError  # noqa: PLC0415
        from acp.connection import Connection  # noqa: PLC0415

        async with Connection(self._serve, _Transport(pipes, self.emit)) as agent:
            try:
                model = await self._configure(agent, await self._open(agent))
                await self._prompt(agent, model)
            except RequestError as error:
                self._fail(*_explain(error))
            except _CallFailedError as error:
                self._fail(*error.args)
            except ConnectionError:
                self._fail("it ended before it had finished its turn")
            except ValidationError as error:
                self._fail(f"its reply does not follow the Agent Client Protocol: {error}")

    def _fail(self, message: str, fault: CallFault = "other") -> None:
        self._message.flush()
        self.emit(failure(message, fault))

    async def _open(self, agent: Connection) -> _Offer:
        from acp import RequestError, schema  # noqa: PLC0415

        hello = {"protocolVersion": _VERSION, "clientCapabilities": {}}
        greeting = schema.InitializeResponse.model_validate(await agent.send_request("initialize", hello))
        if greeting.protocol_version != _VERSION:
            raise _CallFailedError(f"it speaks version {greeting.protocol_version} of ACP, not {_VERSION}")
        abilities = greeting.agent_capabilities or schema.AgentCapabilities()
        can_load, sessions = abilities.load_session, abilities.session_capabilities
        servers = [
            {"name": server.name, "command": server.program, "args": server.arguments, "env": []}
            for server in filter(None, [self.request.server])
        ]
        place: dict[str, object] = {"cwd": str(self.request.workdir), "mcpServers": servers}
        if self.request.other_dirs and sessions and sessions.additional_directories:
            place["additionalDirectories"] = [str(folder) for folder in self.request.other_dirs]
        if resume := self.request.resume:
            if not can_load:
                raise _CallFailedError("it cannot resume a conversation")
            self._session = resume.id
            try:
                offer = await self._ask(agent, "session/load", **place)
            except RequestError as error:
                raise _CallFailedError(f"it cannot resume the conversation: {_explain(error)[0]}") from None
        else:
            offer = _Offer.model_validate(await agent.send_request("session/new", place))
            self._session = offer.session_id
        if can_load:
            self.emit(ConversationNamed(self._session))
        return offer

    async def _configure(self, agent: Connection, offer: _Offer) -> str:
        """Returns the name of the model that will run, if that is known."""
        modes = self._modes()
        offered = {mode.id for mode in offer.modes.available_modes} if offer.modes else set()
        if (option := offer.option("mode")) and (mode := option.find(*modes)):
            await self._set(agent, option, mode)
        elif mode := next((mode for mode in modes if mode in offered), None):
            await self._ask(agent, "session/set_mode", modeId=mode)
        if self.model:
            offer = await self._choose_model(agent, offer)
        if level := self.request.choice.thinking:
            option = offer.option("thought_level")
            if option and (value := option.find(level, "none" if level == "off" else level)):
                await self._set(agent, option, value)
            else:
                self.emit(Text(f"The agent offers no thinking level `{level}`, so it uses its own."))
        if option := offer.option("model"):
            return str(option.current_value)
        return (self.model or offer.models.current_model_id) if offer.models else ""

    def _modes(self) -> tuple[str, ...]:
        """By preference. In these an agent asks before it acts, so our answers decide."""
        return ("read-only", "default") if self.request.read_only else ("default",)

    async def _choose_model(self, agent: Connection, offer: _Offer) -> _Offer:
        """Returns what is on offer afterwards: thinking levels depend on the model."""
        from acp import RequestError  # noqa: PLC0415

        bare = self.model.split("/", 1)[-1]
        try:
            if option := offer.option("model"):
                return await self._set(agent, option, option.find(self.model, bare) or self.model)
            if offer.models:
                await self._ask(agent, "session/set_model", modelId=bare)
            else:
                self.emit(Text(f"The agent offers no choice of model, so `{self.model}` is not applied."))
        except RequestError as error:
            message, fault = _explain(error)
            raise _CallFailedError(message, "model" if fault == "other" else fault) from None
        return offer

    async def _set(self, agent: Connection, option: _Option, value: str) -> _Offer:
        return await self._ask(agent, "session/set_config_option", configId=option.id, value=value)

    async def _ask(self, agent: Connection, method: str, **params: object) -> _Offer:
        return _Offer.model_validate(
            await agent.send_request(method, {"sessionId": self._session, **params}) or {}
        )

    async def _prompt(self, agent: Connection, model: str) -> None:
        self._prompted = True
        prompt = {"sessionId": self._session, "prompt": [{"type": "text", "text": self.request.prompt}]}
        end = _TurnEnd.model_validate(await agent.send_request("session/prompt", prompt))
        self._message.flush()
        self._count(Used(_usage(end.usage), model) if isinstance(end.usage, _Tokens) else None)
        if end.stop_reason != "end_turn":
            fault: CallFault = "overflow" if end.stop_reason == "max_tokens" else "other"
            raise _CallFailedError(f"it stopped early: {end.stop_reason}", fault)
        self.succeeded = True

    def _count(self, turn: Used | None) -> None:
        if turn:
            self.emit(turn)

    async def _serve(self, method: str, params: Any, is_notification: bool) -> object:
        from acp import RequestError, schema  # noqa: PLC0415

        if method == "session/request_permission":
            return self._decide(schema.RequestPermissionRequest.model_validate(params))
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._prompted:
            with suppress(ValidationError):  # A kind of update that is newer than the package.
                self._follow(schema.SessionNotification.model_validate(params).update)
        return None

    def _follow(self, update: object) -> None:
        from acp import schema  # noqa: PLC0415

        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text), message_id=message_id):
                if message_id != self._message_id:
                    self._message.flush()
                self._message_id = message_id
                self._message.add(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._track(update)
            case schema.UsageUpdate(used=used, size=size, cost=cost):
                self.emit(ContextFill(used, size or None))
                if cost and cost.amount and cost.currency == "USD":
                    # The figure is the whole session's, unless the agent started again from nothing.
                    earlier = (self.request.resume.usage.cost_usd or 0) if self.request.resume else 0
                    self.emit(Billed(round(cost.amount - (earlier if earlier <= cost.amount else 0), 9)))

    def _track(self, news: schema.ToolCallStart | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """Returns all that is known of the call. It is emitted as it starts: its input may come late."""
        from acp import schema  # noqa: PLC0415

        self._message.flush()
        unseen = schema.ToolCallUpdate(tool_call_id=news.tool_call_id, status="pending")
        before = self._open_calls.pop(news.tool_call_id, unseen)
        fields = ("kind", "name", "title", "status", "locations", "raw_input")
        call = before.model_copy(update={name: value for name in fields if (value := getattr(news, name))})
        if before.status == "pending" and call.status != "pending":
            self.emit(_tool_call(call))
        elif call.status == "pending":
            call.status = before.status  # Asking for permission midway does not start it anew.
        if call.status in ("pending", "in_progress"):
            self._open_calls[call.tool_call_id] = call
        if len(self._open_calls) > _MAX_OPEN_CALLS:
            del self._open_calls[next(iter(self._open_calls))]
        return call

    def _decide(self, asked: schema.RequestPermissionRequest) -> dict[str, object]:
        if self._asks_to_enter(asked.tool_call):
            asked.tool_call.kind = None  # What it would do there decides: the kind that the call began with.
        call = self._track(asked.tool_call)
        allowed = self._allows(call)
        self._track(call.model_copy(update={"status": "in_progress"}))
        if not allowed:
            self.emit(Text(f"Permission refused: {call.title}"))
        # An agent may store a lasting answer in the user's settings.
        kinds = ("allow_once", "allow_always") if allowed else ("reject_once",)
        chosen = next((option for kind in kinds for option in asked.options if option.kind == kind), None)
        outcome = (
            {"outcome": "selected", "optionId": chosen.option_id} if chosen else {"outcome": "cancelled"}
        )
        return {"outcome": outcome}

    def _asks_to_enter(self, call: schema.ToolCallUpdate) -> bool:
        """Whether the question is only about leaving the working directory for one of the other folders."""
        folders = [folder.resolve() for folder in self.request.other_dirs]
        paths = [Path(location.path) for location in call.locations or ()]
        return (
            call.kind == "other"
            and bool(paths)
            and all(any(path.resolve().is_relative_to(folder) for folder in folders) for path in paths)
        )

    def _allows(self, call: schema.ToolCallUpdate) -> bool:
        if self.request.server and _calls_reader(call, self.request.server):
            return True
        if self.request.read_only and call.kind not in _HARMLESS:
            return False
        tools = self.request.choice.tools
        return not tools or any(call.kind in _KINDS.get(tool, {tool}) or call.name == tool for tool in tools)


def _calls_reader(call: schema.ToolCallUpdate, server: ToolServer) -> bool:
    """No field names a call's server. Agents put it before the tool's name, or leave it out."""
    pattern = rf"((mcp[_.]+)?{server.name}[_./]+)?({'|'.join(server.readers)})\b"
    return call.kind in ("other", None) and bool(re.match(pattern, call.name or call.title or ""))


def _tool_call(call: schema.ToolCallUpdate) -> ToolCall:
    title, given = (
        call.title or "",
        call.raw_input.get("command") if isinstance(call.raw_input, dict) else None,
    )
    command = (given if isinstance(given, str) else title) if call.kind == "execute" else ""
    paths = tuple(location.path for location in call.locations or ())
    name, detail = call.name or call.kind or "tool", command or ", ".join(paths) or title
    return ToolCall(name, detail, command, paths if call.kind in _WRITING else ())


def _usage(usage: _Tokens) -> Usage:
    """Agents differ on whether the input holds the cache, and the output the thinking. The total tells."""
    read, written = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
    cache_is_apart = usage.input_tokens + usage.output_tokens + read + written <= usage.total_tokens
    input_tokens = usage.input_tokens + (read + written if cache_is_apart else 0)
    return Usage(
        input_tokens=input_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=max(usage.output_tokens, usage.total_tokens - input_tokens),
    )


def _explain(error: RequestError) -> tuple[str, CallFault]:
    """The code is the provider's HTTP status with some agents, and says nothing with others."""
    message = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    if (fault := classify(error.code, message)) == "other":
        fault = classify_words(message)
    return message, "login" if fault == "other" and error.code == _LOGIN_REQUIRED else fault
