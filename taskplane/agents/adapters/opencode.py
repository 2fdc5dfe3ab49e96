"""The adapter for opencode. It uses the JSON stream, as the ACP mode reports usage only after the turn."""

import json
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import AliasPath, Field, JsonValue

from taskplane.agents import events
from taskplane.agents.adapters.base import (
    Adapter,
    AgentNeeds,
    AgentRequest,
    Launch,
    Login,
    LoginKind,
    ToolServer,
    flags,
    user_folder,
)
from taskplane.agents.adapters.figures import Amount, Count
from taskplane.agents.adapters.provider_errors import classify_error, classify_message, failure_event
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import normalize_name, printable

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_AGENT_NAME = "taskplane"
_LOG_SECONDS = 5
_UNFINISHED = "it ended before it had finished its turn"

_PERMISSIONS = {"write": "edit", "find": "glob", "ls": "list"}  # Where opencode's names differ from ours.
_READ_TOOLS = ("read", "grep", "glob", "list")
_BUILT_IN_TOOLS = (*_READ_TOOLS, "edit", "bash", "task", "todowrite", "webfetch", "websearch", "skill", "lsp")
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
_LOGIN_KINDS: dict[str, LoginKind] = {"api": "api_key", "oauth": "subscription", "wellknown": "other"}


class _Settings(Model):
    model: str = ""


class _Tokens(Model):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache_read: Count = Field(0, validation_alias=AliasPath("cache", "read"))
    cache_write: Count = Field(0, validation_alias=AliasPath("cache", "write"))


class _ToolState(Model):
    input: dict[str, JsonValue] = Field(default_factory=dict)
    title: str = ""

    def argument(self, name: str) -> str:
        return value if isinstance(value := self.input.get(name), str) else ""


class _Part(Model):
    text: str = ""
    synthetic: bool = False
    tool: str = ""
    state: _ToolState = Field(default_factory=_ToolState)
    reason: str = ""
    tokens: _Tokens = Field(default_factory=_Tokens)
    cost: Amount = 0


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
    tested_version = "1.19.5"
    login_hint = "run `opencode auth login`, or set the provider's API key"

    def __init__(self, request: AgentRequest, emit: events.EmitEvent) -> None:
        super().__init__(request, emit)
        self._crash_logged = threading.Event()
        self._failure_on_exit = events.AgentFailure(_UNFINISHED)

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        data, state, config = (
            user_folder(environment, f"XDG_{kind}_HOME", default) / "opencode"
            for kind, default in (("DATA", ".local/share"), ("STATE", ".local/state"), ("CONFIG", ".config"))
        )
        # It fails if it cannot create the .gitignore.
        return AgentNeeds((data, state), (config, config / ".gitignore", data / "bin"))

    def arguments(self) -> list[str]:
        request = self.request
        options = {
            "--dir": str(request.workdir),
            "--title": "Taskplane",  # Otherwise the model is asked for one.
            "--model": self.model,
            "--variant": "none" if request.choice.thinking == "off" else request.choice.thinking,
            "--agent": _AGENT_NAME if self._permissions() else "",
            "--session": self.conversation,
        }
        return ["run", "--format", "json", "--auto", "--print-logs", "--log-level", "ERROR", *flags(options)]

    def environment(self) -> dict[str, str]:
        """Define an opencode agent for a restricted call, as an agent's permissions override all others."""
        permissions = self._permissions()
        return self._config_environment(permissions, self.request.server) if permissions else {}

    def take_over_launch(self) -> Launch:
        return Launch(flags({"--session": self.conversation, "--model": self.model}), self.environment())

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch:
        permissions = {f"{server.name}_*": "ask"} | dict.fromkeys(_read_only_tools(server), "allow")
        return Launch(
            flags({"--agent": _AGENT_NAME, "--model": self.model}),
            self._config_environment(permissions, server, [str(briefing)]),
        )

    def _config_environment(
        self, permissions: Mapping[str, str], server: ToolServer | None, instructions: Sequence[str] = ()
    ) -> dict[str, str]:
        user_config = self.request.environment.get(_CONFIG_VARIABLE, "")
        try:
            config = json.loads(user_config or "{}")
            config.setdefault("agent", {})[_AGENT_NAME] = {"mode": "primary", "permission": permissions}
            if instructions:
                config.setdefault("instructions", []).extend(instructions)
            if server:
                config.setdefault("mcp", {})[server.name] = {
                    "type": "local",
                    "command": [server.program, *server.arguments],
                    "environment": {_CONFIG_VARIABLE: user_config},  # Workers must not inherit the server.
                    "timeout": server.timeout_seconds * 1000,
                }
        except (ValueError, AttributeError, TypeError):
            raise UserError(f"{_CONFIG_VARIABLE} must be a plain JSON object, with no comments") from None
        return {_CONFIG_VARIABLE: json.dumps(config)}

    def _permissions(self) -> dict[str, str]:
        tools = [_PERMISSIONS.get(tool, tool) for tool in self.request.choice.tools]
        if self.request.read_only:  # The shell is denied, as allowing `git diff` would allow `--output`.
            allowed = [tool for tool in _READ_TOOLS if tool in tools or not tools]
            if self.request.server:
                allowed += _read_only_tools(self.request.server)
            return {"*": "deny"} | dict.fromkeys([*allowed, "external_directory"], "allow")
        return {tool: "deny" for tool in _BUILT_IN_TOOLS if tools and tool not in tools}

    def find_login(self, probe: Probe) -> Login:
        model = self.model or _Settings.model_validate_json(probe.output("debug", "config")).model
        provider, kinds = model.partition("/")[0], dict[str, LoginKind]()
        for name, method in _CREDENTIAL.findall(printable(probe.output("auth", "list"))):
            default: LoginKind = "api_key" if method.endswith("KEY") else "other"
            kinds.setdefault(normalize_name(name), _LOGIN_KINDS.get(method, default))
        if not provider:  # opencode picks one of the providers that it has a login for.
            found = {*kinds.values()} or {"unknown"}
            only_kind = found.pop() if len(found) == 1 else "other"
            return Login(only_kind, "no model is set, so it picks a provider")
        if kind := kinds.get(normalize_name(provider)):
            return Login(kind)
        usable = {line.partition("/")[0] for line in probe.output("models").splitlines()}
        if probe.exit_code or provider in usable:
            return Login("unknown", "it lists no login under that provider's name")
        return Login("none", "it offers no model of that provider")

    def converse(self, pipes: Pipes) -> None:
        session = ""
        for line in pipes.read(_Line):
            if line.session and not session:
                session = line.session
                self.emit(events.ConversationNamed(session))
            self._handle(line)
        if not self.succeeded:
            self.emit(self._failure_on_exit)

    def _handle(self, line: _Line) -> None:
        part = line.part
        match line.type:
            case "step_start":
                self.succeeded = False
            case "text" if part.synthetic:  # opencode adds such text after it compacts the conversation.
                self.succeeded = False
            case "text" if part.text.strip():
                self.show(part.text)
                self.emit(events.AgentAnswer(part.text))
            case "tool_use":
                self.emit(_tool_call(part))
            case "step_finish":
                self._finish_step(part)
            case "error":
                self._on_error(line.error)

    def _finish_step(self, step: _Part) -> None:
        tokens = step.tokens
        output, cost = tokens.output + tokens.reasoning, step.cost or None
        usage = events.total_usage(tokens.input, tokens.cache_read, tokens.cache_write, output, cost)
        self.emit(events.TokensUsed(usage, self.model))
        if usage.input_tokens:
            self.emit(events.ContextUsage(usage.input_tokens + usage.output_tokens))
        self.succeeded = step.reason == "stop"
        self._failure_on_exit = events.AgentFailure(f"{_UNFINISHED}, after a step with `{step.reason}`")

    def _on_error(self, error: _Error) -> None:
        self.succeeded = False
        message = error.data.message or error.name
        if error.data.ref:  # The cause is in the log alone, which another thread reads.
            self._crash_logged.wait(_LOG_SECONDS)
        if error.name == "ContextOverflowError":  # opencode may still compact and continue.
            self._failure_on_exit = events.AgentFailure(message, "overflow")
            return
        kind = classify_error(error.data.status_code, f"{message} {error.data.response_body}")
        self._failure_on_exit = failure_event(message, "login" if error.name == "ProviderAuthError" else kind)

    def on_stderr(self, text: str) -> None:
        """Watch the log, which alone shows a wrong model or a request that may be retried an hour later."""
        for message in _REQUEST_FAILED.findall(text):
            kind = classify_message(message)
            if kind in ("rate_limit", "login") and not self.overloads.allows(None, message):
                self.emit(failure_event(message.removesuffix('"').removeprefix("AI_APICallError: "), kind))
        for message in _CRASHED.findall(text):
            kind = "login" if _NO_LOGIN.search(message) else classify_message(message)
            self.emit(events.AgentFailure(message, kind))
            self._crash_logged.set()


def _read_only_tools(server: ToolServer) -> list[str]:
    return [f"{server.name}_{tool}" for tool in server.read_only_tools]


def _tool_call(part: _Part) -> events.ToolCall:
    state = part.state
    command = state.argument("command") if part.tool == "bash" else ""
    path = state.argument("filePath")
    writes = [path] if part.tool in ("write", "edit") else _PATCHED_FILE.findall(state.argument("patchText"))
    return events.ToolCall(part.tool, command or path or state.title, command, tuple(filter(None, writes)))
