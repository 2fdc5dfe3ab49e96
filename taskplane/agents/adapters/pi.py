"""The adapter for pi, which uses its RPC mode."""

import json
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import AliasPath, Field, JsonValue, ValidationError

from taskplane.agents import events
from taskplane.agents.adapters.base import (
    Adapter,
    AgentNeeds,
    AgentRequest,
    Launch,
    Login,
    ToolServer,
    entries_of,
    flags,
    user_folder,
)
from taskplane.agents.adapters.figures import Amount, Count
from taskplane.agents.adapters.provider_errors import classify_error
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.util import clock
from taskplane.util.files import write_anew
from taskplane.util.model import Model

_READ_TOOLS = ("read", "grep", "find", "ls")
_DIALOGS = ("select", "confirm", "input", "editor")
# pi reads stdin only once its extensions have started, so a dialog opened sooner could get no answer from us.
_NO_EARLY_DIALOGS = f"""export default pi => pi.on("session_start", (_, {{ ui }}) => {{
  const usual = {{ ...ui }};
  for (const dialog of {list(_DIALOGS)}) ui[dialog] = async () => undefined;
  pi.on("input", () => void Object.assign(ui, usual));
}});
"""
_SETTINGS = "settings.json models.json mcp.json AGENTS.md bin extensions git npm prompts skills taskplane"
_STDERR_WAIT_SECONDS = 1
# pi reports an error as text, in a shape that depends on the provider.
_STATUS = re.compile(r'(?:^|error \(|"code\\?": ?)([45]\d\d)\b')
_KIND_PATTERNS: dict[CallErrorKind, str] = {
    "login": r"no api key|no model selected|authentication failed|oauth refresh",
    "rate_limit": r"rate.?limit|usage.?limit|overloaded|too many requests|^throttling",
    "outage": r"internal server error|server_error|api_error|bad gateway",
}
_MINUTES_TO_RESET = re.compile(r"Try again in ~(\d+) min")
_BAD_MODEL = re.compile(r'Error: (Model ".*" (?:not found|is ambiguous).*|Unknown provider.*)')


class _Usage(Model):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    total_cost: Amount = Field(0, validation_alias=AliasPath("cost", "total"))

    @property
    def usage(self) -> Usage:
        cost = self.total_cost or None  # A model with no price costs 0.
        return events.total_usage(self.input, self.cache_read, self.cache_write, self.output, cost)


class _Block(Model):
    text: str = ""


class _Message(Model):
    role: str
    content: str | tuple[_Block, ...] = ""
    model: str = ""
    usage: _Usage | None = None
    stop_reason: str = ""
    error_message: str = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(block.text for block in self.content if block.text)


class _SelectedModel(Model):
    provider: str = ""


class _AuthStatus(Model):
    status: str
    auth_type: str = ""


class _ResponseData(Model):
    """The fields that we read from any response."""

    session_id: str = ""
    model: _SelectedModel | None = None
    message_count: int = 0
    disposition: str = ""
    # The count is unknown just after a compaction.
    used_tokens: int | None = Field(None, validation_alias=AliasPath("contextUsage", "tokens"))
    window: int | None = Field(None, validation_alias=AliasPath("contextUsage", "contextWindow"))


class _Metered(Model):
    """A compaction or a session entry, which may have used a model."""

    type: str = ""
    model: str = ""
    usage: _Usage | None = None


class _Event(Model):
    type: str
    id: str = ""
    command: str = ""
    data: _ResponseData = _ResponseData()
    error: str = ""
    error_message: str = ""
    message: _Message | str = ""
    tool_name: str = ""
    args: JsonValue = None
    method: str = ""
    title: str = ""
    reason: str = ""
    aborted: bool = False
    result: _Metered = _Metered()
    entry: _Metered = _Metered()


class Pi(Adapter):
    two_way = steerable = True
    tested_version = "1.10.0"
    login_hint = "run `pi` and enter `/login`, or set the provider's API key"

    def __init__(self, request: AgentRequest, emit: events.EmitEvent) -> None:
        super().__init__(request, emit)
        self._pipes: Pipes | None = None
        self._model = ""
        self._undelivered: dict[str, str] = {}  # Steering messages, by key.
        self._last_error: events.AgentFailure | None = None  # pi may still recover from this error.
        self._started = False
        self._ended = threading.Event()

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        home = user_folder(environment, "PI_CODING_AGENT_DIR", ".pi/agent")
        blanks = {"models.json": '{"providers": {}}\n', "mcp.json": '{"mcpServers": {}}\n'}
        return AgentNeeds((home,), entries_of(home, _SETTINGS), blank_texts=blanks)

    def arguments(self) -> list[str]:
        request, choice = self.request, self.request.choice
        extension = request.scratch / "no-early-dialogs.js"
        write_anew(extension, _NO_EARLY_DIALOGS)
        options = {
            "--mode": "rpc",
            "--extension": str(extension),
            **self._session_options(),
            "--model": self.model,
            "--thinking": choice.thinking,
            "--tools": ",".join(self._tools()),
        }
        if server := request.server:
            if request.read_only:  # Naming these leaves out the tools of every other server.
                for tool in server.read_only_tools:
                    options["--tools"] += f",mcp__{server.name}__{tool}"
            return [*flags(options), *self._mcp_arguments(server)]
        return [*flags(options), "--no-mcp"] if request.read_only else flags(options)

    def take_over_launch(self) -> Launch:
        return Launch(flags({**self._session_options(), "--model": self.model}), self.environment())

    def _session_options(self) -> dict[str, str]:
        return {"--session-dir": str(self.request.scratch / "pi-sessions"), "--session-id": self.conversation}

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch:
        options = flags({"--model": self.model, "--thinking": self.request.choice.thinking})
        return Launch([*self._mcp_arguments(server), "--append-system-prompt", str(briefing), *options])

    def find_login(self, probe: Probe) -> Login:
        """Open a session to learn which provider pi will use, then check the login for that provider."""
        with probe.connect(*self.arguments()) as pipes:
            pipes.send({"type": "get_state"})
            state = next((event.data for event in pipes.read(_Event) if event.command == "get_state"), None)
        if not state:
            is_bad_model = _BAD_MODEL.search(probe.stderr)
            return Login("unknown", "it does not find that model" if is_bad_model else "it opened no session")
        if not state.model or (provider := state.model.provider) == "unknown":
            return Login("none")
        check = ("auth", "check", "--json", "--no-refresh", "--provider", provider)
        readiness = _AuthStatus.model_validate_json(probe.output(*check))
        if readiness.status != "ready":
            return Login("none") if readiness.status == "not_ready" else Login("unknown", "it cannot tell")
        if readiness.auth_type == "oauth":
            return Login("subscription")
        # pi reports this OAuth token as an API key.
        may_be_token = provider == "anthropic" and self.request.environment.get("ANTHROPIC_OAUTH_TOKEN")
        return Login("api_key" if readiness.auth_type == "api_key" and not may_be_token else "other")

    def _mcp_arguments(self, server: ToolServer) -> list[str]:
        """Attach the server through an extension, which is the only way to add one for a single session."""
        config = {
            "command": server.program,
            "args": server.arguments,
            "exposure": "direct",
            "timeout": server.timeout_seconds,
        }
        extension = self.request.scratch / "tool-server.js"
        write_anew(
            extension,
            f"export default pi => pi.registerMcpServer({json.dumps(server.name)}, {json.dumps(config)});\n",
        )
        return ["--extension", str(extension)]

    def _tools(self) -> tuple[str, ...]:
        """Return the tools to enable. pi has no sandbox, so a read-only call gets only known read tools."""
        tools = self.request.choice.tools
        if not self.request.read_only:
            return tools
        if not tools or "bash" in tools:  # The read tools replace the shell.
            return _READ_TOOLS
        return tuple(tool for tool in _READ_TOOLS if tool in tools) or ("read",)

    def converse(self, pipes: Pipes) -> None:
        self._pipes = pipes
        pipes.send({"type": "get_state"})
        for line in pipes.json_lines():
            with suppress(ValidationError):  # An unknown kind of event may reuse a field's name.
                self._handle(_Event.model_validate_json(line))
        if not self._started:  # The reason may still arrive on stderr.
            self._ended.wait(_STDERR_WAIT_SECONDS)
        self._end(events.AgentFailure("pi ended before it had finished"))

    def on_stderr(self, text: str) -> None:
        if not self._started and (match := _BAD_MODEL.search(text)):
            self._end(events.AgentFailure(match[1], "model"))

    def steer(self, key: str, text: str) -> None:
        if self._pipes:
            self._undelivered[key] = text
            self._send(type="steer", message=text)

    def _send(self, **message: object) -> None:
        assert self._pipes
        self._pipes.send(message)

    def _handle(self, event: _Event) -> None:
        match event.type:
            case "response":
                self._on_response(event)
            case "message_end" if isinstance(event.message, _Message):
                self._on_message(event.message)
            case "tool_execution_start":
                self.emit(_tool_call(event.tool_name, event.args))
            case "entry_appended" if event.entry.type == "usage":  # Keeping a cache warm causes this.
                self._count(event.entry.usage, event.entry.model)
            case "compaction_start":
                self.show("pi is compacting its context.")
                if event.reason == "overflow" and self._last_error:  # pi detects more overflows than we do.
                    self._last_error = replace(self._last_error, fault="overflow")
            case "compaction_end" | "summarization_retry_scheduled":
                self._count(event.result.usage)
                if event.error_message:
                    self._on_error(event.error_message)
            case "extension_ui_request" if event.method in _DIALOGS:
                self.show(f"Dismissed an extension's dialog: {event.title}")
                self._send(type="extension_ui_response", id=event.id, cancelled=True)
            case "extension_error":
                self.show(f"An extension failed: {event.error}")
            case "agent_settled":
                interruption = events.AgentFailure("pi was interrupted") if event.aborted else None
                self._end(self._last_error or interruption)

    def _on_response(self, response: _Event) -> None:
        data = response.data
        match response.command:
            case "get_state" | "prompt" if response.error:
                self._end(_failure(response.error))
            case "get_state" if self.request.resume and not data.message_count:
                self._end(events.AgentFailure("pi has no record of the conversation"))
            case "get_state":
                self._started = True
                self.emit(events.ConversationNamed(data.session_id))
                self._send(type="prompt", message=self.request.prompt)
            case "prompt" if data.disposition == "handled":
                self._end(events.AgentFailure("an extension of pi took the prompt, so no work was started"))
            case "get_session_stats" if data.used_tokens:
                self.emit(events.ContextUsage(data.used_tokens, data.window))

    def _on_message(self, message: _Message) -> None:
        self._model = message.model or self._model
        self._count(message.usage)
        if message.role == "user":  # The response to `steer` says only that the message is queued.
            for key, text in list(self._undelivered.items()):
                if text == message.text:
                    del self._undelivered[key]
                    self.emit(events.SteeringDelivered(key))
                    break
        elif message.role == "assistant" and message.stop_reason in ("error", "aborted"):
            self._last_error = self._on_error(message.error_message or "the model's reply was cut off")
        elif message.role == "assistant":
            self._last_error = None
            self._send(type="get_session_stats")
            if message.text:
                self.show(message.text)
                self.emit(events.AgentAnswer(message.text))

    def _count(self, tokens: _Usage | None, model: str = "") -> None:
        if tokens and tokens.usage != Usage():
            self.emit(events.TokensUsed(tokens.usage, model or self._model))

    def _on_error(self, message: str) -> events.AgentFailure:
        failure = _failure(message)
        is_final = failure.fault in ("login", "rate_limit", "model")
        if is_final and not self.overloads.allows(_status(message), message):
            self._end(failure)
        else:
            self.show(message)
        return failure

    def _end(self, failure: events.AgentFailure | None) -> None:
        if self._ended.is_set():
            return
        self.succeeded = not failure
        if failure:
            self.emit(failure)
        self._ended.set()
        if self._pipes:
            self._pipes.close_input()


def _status(message: str) -> int | None:
    return int(found[1]) if (found := _STATUS.search(message)) else None


def _failure(message: str) -> events.AgentFailure:
    fault = classify_error(_status(message), message)
    if fault == "other":
        matching = (kind for kind, pattern in _KIND_PATTERNS.items() if re.search(pattern, message, re.I))
        fault = next(matching, fault)
    minutes = _MINUTES_TO_RESET.search(message)
    return events.AgentFailure(message, fault, clock.now() + int(minutes[1]) * 60_000 if minutes else None)


def _tool_call(name: str, arguments: JsonValue) -> events.ToolCall:
    values = arguments if isinstance(arguments, dict) else {}
    command, path, pattern = (str(values.get(key) or "") for key in ("command", "path", "pattern"))
    detail = command or " ".join(filter(None, [pattern, path]))
    writes = (path,) if path and name in ("write", "edit") else ()
    return events.ToolCall(name, detail, command if name == "bash" else "", writes)
