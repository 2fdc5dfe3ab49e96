"""opencode, through its JSON stream. Its ACP mode tells of usage only once the turn has ended."""

import json
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import Field, JsonValue

from taskplane.agents.adapters.protocol import (
    Adapter,
    AgentRequest,
    Login,
    LoginKind,
    Opening,
    ToolServer,
    flags,
)
from taskplane.agents.adapters.provider_errors import classify, classify_words, failure
from taskplane.agents.events import (
    AgentEvent,
    Answer,
    ContextFill,
    ConversationNamed,
    Failure,
    Text,
    ToolCall,
    Used,
)
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import Usage
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import fold, printable

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AGENT = "taskplane"
_LOG_SECONDS = 5

_PERMISSIONS = {"write": "edit", "find": "glob", "ls": "list"}  # Of the tools whose names differ.
_READING = ("read", "grep", "glob", "list")
_BUILT_IN = (*_READING, "edit", "bash", "task", "todowrite", "webfetch", "websearch", "skill", "lsp")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)

# `small` marks a request that the call can do without, such as one for a title.
_REQUEST_FAILED = re.compile(
    r'^timestamp=.* message="stream error" .* small=false .*? error[.\w]*="(.*)', re.M
)
_CRASHED = re.compile(r'^timestamp=\S+ level=ERROR \S+ message=failed ref=\S+ error="((?:\\.|[^"])*)', re.M)
# Without a login, a provider's models are not found, and the very one that was asked for is suggested.
_NO_LOGIN = re.compile(r"NoProvidersError|not found: [^/]+/(\S+)\. Did you mean:(?: \S+,)* \1[,?]")
# A row of `opencode auth list`: a provider, then the kind of its stored login or the name of a variable.
_CREDENTIAL = re.compile(r"^\S  (\D.*) (api|oauth|wellknown|[A-Z][A-Z\d_]+)$", re.MULTILINE)
_LOGINS: dict[str, LoginKind] = {"api": "api_key", "oauth": "subscription", "wellknown": "other"}


class _Settings(Model):
    model: str = ""


class _Cache(Model):
    read: int = 0
    write: int = 0


class _Tokens(Model):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: _Cache = Field(default_factory=_Cache)


class _ToolState(Model):
    input: dict[str, JsonValue] = Field(default_factory=dict)
    title: str = ""

    def given(self, name: str) -> str:
        return value if isinstance(value := self.input.get(name), str) else ""


class _Part(Model):
    text: str = ""
    synthetic: bool = False
    tool: str = ""
    state: _ToolState = Field(default_factory=_ToolState)
    reason: str = ""
    tokens: _Tokens = Field(default_factory=_Tokens)
    cost: float = 0


class _ErrorData(Model):
    message: str = ""
    status_code: int | None = None
    response_body: str = ""
    ref: str = ""


class _Error(Model):
    name: str = ""
    data: _ErrorData = Field(default_factory=_ErrorData)


class _Line(Model):
    type: str = ""
    session: str = Field("", alias="sessionID")
    part: _Part = Field(default_factory=_Part)
    error: _Error = Field(default_factory=_Error)


class Opencode(Adapter):
    login = "run `opencode auth login`, or set the provider's API key"

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        super().__init__(request, emit)
        self._crash_logged = threading.Event()
        self._ending = Failure("it ended before it had finished its turn")

    def arguments(self) -> list[str]:
        request = self.request
        options = {
            "--dir": str(request.workdir),
            "--title": "Taskplane",  # Otherwise the model is asked for one.
            "--model": self.model,
            "--variant": "none" if request.choice.thinking == "off" else request.choice.thinking,
            "--agent": _AGENT if self._permissions() else "",
            "--session": request.resume.id if request.resume else "",
        }
        return ["run", "--format", "json", "--auto", "--print-logs", "--log-level", "ERROR", *flags(options)]

    def environment(self) -> dict[str, str]:
        """An agent's own permissions outrank all others, so a call with limits gets an agent."""
        if not (permissions := self._permissions()):
            return {}
        return self._configured(permissions, self.request.server)

    def opening(self, server: ToolServer, briefing: Path) -> Opening:
        permissions = {f"{server.name}_*": "ask"} | dict.fromkeys(_readers(server), "allow")
        return Opening(
            flags({"--agent": _AGENT, "--model": self.model}),
            self._configured(permissions, server, [str(briefing)]),
        )

    def _configured(
        self, permissions: Mapping[str, str], server: ToolServer | None, instructions: Sequence[str] = ()
    ) -> dict[str, str]:
        users = self.request.environment.get(_CONFIG, "")
        try:
            config = json.loads(users or "{}")
            config.setdefault("agent", {})[_AGENT] = {"mode": "primary", "permission": permissions}
            if instructions:
                config.setdefault("instructions", []).extend(instructions)
            if server:
                config.setdefault("mcp", {})[server.name] = {
                    "type": "local",
                    "command": [server.program, *server.arguments],
                    "environment": {_CONFIG: users},  # Or the workers of a batch would get the server too.
                    "timeout": server.seconds * 1000,
                }
        except (ValueError, AttributeError, TypeError):
            raise UserError(f"{_CONFIG} must be a plain JSON object, with no comments") from None
        return {_CONFIG: json.dumps(config)}

    def _permissions(self) -> dict[str, str]:
        tools = [_PERMISSIONS.get(tool, tool) for tool in self.request.choice.tools]
        if self.request.read_only:  # With no shell: a pattern that allows `git diff` allows its `--output`.
            reading = [tool for tool in _READING if tool in tools or not tools]
            reading += _readers(self.request.server) if self.request.server else []
            return {"*": "deny"} | dict.fromkeys([*reading, "external_directory"], "allow")
        return {tool: "deny" for tool in _BUILT_IN if tools and tool not in tools}

    def find_login(self, probe: Probe) -> Login:
        model = self.model or _Settings.model_validate_json(probe.output("debug", "config")).model
        provider, kinds = model.partition("/")[0], dict[str, LoginKind]()
        for name, how in _CREDENTIAL.findall(printable(probe.output("auth", "list"))):
            kinds.setdefault(fold(name), _LOGINS.get(how, "api_key" if how.endswith("KEY") else "other"))
        if not provider:  # It picks among those that it has.
            found = {*kinds.values()} or {"unknown"}
            return Login(
                found.pop() if len(found) == 1 else "other", "no model is set, so it picks a provider"
            )
        if kind := kinds.get(fold(provider)):
            return Login(kind)
        usable = {line.partition("/")[0] for line in probe.output("models").splitlines()}
        if probe.code or provider in usable:
            return Login("unknown", "it lists no login under that provider's name")
        return Login("none", "it offers no model of that provider")

    def converse(self, pipes: Pipes) -> None:
        session = ""
        for line in pipes.read(_Line):
            if line.session and not session:
                self.emit(ConversationNamed(session := line.session))
            self._follow(line)
        if not self.succeeded:
            self.emit(self._ending)

    def _follow(self, line: _Line) -> None:
        part = line.part
        match line.type:
            case "step_start":
                self.succeeded = False
            case "text" if part.synthetic:  # What follows a summary of the conversation.
                self.succeeded = False
            case "text" if part.text.strip():
                self.emit(Text(part.text))
                self.emit(Answer(part.text))
            case "tool_use":
                self.emit(_tool_call(part))
            case "step_finish":
                self._finish_step(part)
            case "error":
                self._take_error(line.error)

    def _finish_step(self, step: _Part) -> None:
        tokens = step.tokens
        usage = Usage(
            input_tokens=tokens.input + tokens.cache.read + tokens.cache.write,
            cache_read_tokens=tokens.cache.read,
            cache_write_tokens=tokens.cache.write,
            output_tokens=tokens.output + tokens.reasoning,
            cost_usd=step.cost or None,
        )
        self.emit(Used(usage, self.model))
        if usage.input_tokens:
            self.emit(ContextFill(usage.input_tokens + usage.output_tokens))
        self.succeeded = step.reason == "stop"
        self._ending = Failure(f"it ended before it had finished its turn, after a step with `{step.reason}`")

    def _take_error(self, error: _Error) -> None:
        self.succeeded = False
        message = error.data.message or error.name
        if error.data.ref:  # The cause is in the log alone, which another thread reads.
            self._crash_logged.wait(_LOG_SECONDS)
        if error.name == "ContextOverflowError":  # It may yet compact the conversation and go on.
            self._ending = Failure(message, "overflow")
            return
        fault = classify(error.data.status_code, f"{message} {error.data.response_body}")
        self._ending = failure(message, "login" if error.name == "ProviderAuthError" else fault)

    def complain(self, text: str) -> None:
        """Only the log shows a request that will be retried, perhaps after an hour, or a wrong model."""
        for message in _REQUEST_FAILED.findall(text):
            if (fault := classify_words(message)) in ("rate_limit", "login"):
                self.emit(failure(message.removesuffix('"').removeprefix("AI_APICallError: "), fault))
        for message in _CRASHED.findall(text):
            self.emit(Failure(message, "login" if _NO_LOGIN.search(message) else classify_words(message)))
            self._crash_logged.set()


def _readers(server: ToolServer) -> list[str]:
    return [f"{server.name}_{tool}" for tool in server.readers]


def _tool_call(part: _Part) -> ToolCall:
    state = part.state
    command, path = state.given("command") if part.tool == "bash" else "", state.given("filePath")
    writes = [path] if part.tool in ("write", "edit") else _PATCHED_FILE.findall(state.given("patchText"))
    return ToolCall(part.tool, command or path or state.title, command, tuple(filter(None, writes)))
