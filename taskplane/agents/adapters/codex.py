"""Codex, through the JSON-RPC of `codex app-server`, as `codex exec` can be neither steered nor metered."""

import json
import re
import shlex
import threading
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue, ValidationError

from taskplane.agents.adapters.protocol import (
    Adapter,
    AgentRequest,
    Login,
    LoginKind,
    Opening,
    ToolServer,
    flags,
)
from taskplane.agents.adapters.provider_errors import classify
from taskplane.agents.events import (
    AgentEvent,
    Answer,
    ContextFill,
    ConversationNamed,
    Delivered,
    Failure,
    Text,
    ToolCall,
    Used,
)
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallFault, Usage
from taskplane.util.model import Model

_KEY_VARIABLE = "CODEX_API_KEY"
_CONFIG: dict[str, JsonValue] = {
    "allow_login_shell": False,  # Its profile would reset PATH.
    "shell_environment_policy.inherit": "all",
    "shell_environment_policy.ignore_default_excludes": True,  # They match GIT_CONFIG_KEY_0.
    "features.instant_interrupt": False,  # Steering would cut off a request, whose tokens go uncounted.
}
_EFFORTS = {"off": "low", "minimal": "low"}  # No model in Codex's catalogue goes lower.
_UNWANTED = ["item/agentMessage/delta", "item/commandExecution/outputDelta", "turn/diff/updated"]
_FAULTS: dict[str, CallFault] = {
    "contextWindowExceeded": "overflow",
    "modelNotFound": "model",
    "unauthorized": "login",
    "apiKeySpendLimitExceeded": "login",
    "projectSpendLimitExceeded": "login",
    "organizationSpendLimitExceeded": "login",
    "usageLimitExceeded": "rate_limit",
    "rateLimitExceeded": "rate_limit",
    "serverOverloaded": "rate_limit",
    "flexUnavailable": "rate_limit",
}
_NO_KEY_OR_CREDIT = re.compile(r"Missing environment variable|Quota exceeded")  # Neither has its own code.
_METHOD_NOT_FOUND = -32601
_CLIENT = {"name": "taskplane", "version": "1"}
_ACCOUNTS: dict[str, LoginKind] = {"apiKey": "api_key", "chatgpt": "subscription"}


class _HttpError(Model):
    http_status_code: int | None = None


class _Error(Model):
    message: str
    additional_details: str | None = None
    codex_error_info: str | dict[str, _HttpError] | JsonValue = Field(None, union_mode="left_to_right")

    @property
    def text(self) -> str:
        return ": ".join(filter(None, [self.message, self.additional_details]))

    @property
    def status(self) -> int | None:
        causes = self.codex_error_info.values() if isinstance(self.codex_error_info, dict) else ()
        return next((each.http_status_code for each in causes if isinstance(each, _HttpError)), None)

    @property
    def fault(self) -> CallFault:
        if _NO_KEY_OR_CREDIT.match(self.message):
            return "login"
        return _FAULTS.get(str(self.codex_error_info)) or classify(self.status, self.text)


class _ChangeKind(Model):
    move_path: str | None = None


class _Change(Model):
    path: str
    kind: _ChangeKind = _ChangeKind()


class _Item(Model):
    type: str
    client_id: str | None = None
    text: str = ""
    command: str = ""
    changes: tuple[_Change, ...] = ()
    tool: str = ""
    server: str = ""
    query: str = ""
    path: str = ""
    agent_thread_id: str = ""
    model: str | None = None

    @property
    def tool_call(self) -> ToolCall | None:
        match self.type:
            case "commandExecution":
                script = _script(self.command)
                return ToolCall("shell", script, command=script)
            case "fileChange":
                paths = [path for each in self.changes for path in (each.path, each.kind.move_path) if path]
                return ToolCall("apply_patch", ", ".join(paths), writes=tuple(paths))
            case "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall" | "webSearch" | "imageView":
                return ToolCall(self.tool or self.type, self.server or self.query or self.path)
        return None


class _Tokens(Model):
    total_tokens: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.input_tokens,
            cache_read_tokens=self.cached_input_tokens,
            cache_write_tokens=self.cache_write_input_tokens,
            output_tokens=self.output_tokens,
        )


class _TokenUsage(Model):
    last: _Tokens
    total: _Tokens
    model_context_window: int | None = None


class _Window(Model):
    used_percent: float = 0
    resets_at: int | None = None


class _RateLimits(Model):
    primary: _Window | None = None
    secondary: _Window | None = None

    @property
    def reset_at(self) -> int | None:
        full = [each for each in (self.primary, self.secondary) if each and each.used_percent >= 100]
        return max((each.resets_at * 1000 for each in full if each.resets_at), default=None)


class _Thread(Model):
    id: str


class _Turn(Model):
    id: str
    status: str = ""
    error: _Error | None = None


class _Body(Model):
    """The fields that we read, of any response or notification."""

    thread_id: str = ""
    turn_id: str = ""
    thread: _Thread | None = None
    turn: _Turn | None = None
    item: _Item | None = None
    model: str = ""
    to_model: str = ""
    token_usage: _TokenUsage | None = None
    rate_limits: _RateLimits | None = None
    error: _Error | None = None
    will_retry: bool = False
    message: str = ""


class _Message(Model):
    id: int | str | None = None  # Each of our requests has its method as its ID.
    method: str = ""
    params: JsonValue = None
    result: JsonValue = None
    error: _Error | None = None


class _Account(Model):
    type: str


class _Access(Model):
    account: _Account | None
    requires_openai_auth: bool


class _Provider(Model):
    env_key: str | None = None


class _Settings(Model):
    model_provider: str | None = None
    model_providers: dict[str, _Provider] = Field(default_factory=dict)


class _Configured(Model):
    config: _Settings


class Codex(Adapter):
    two_way = True
    steerable = True
    providers = ("openai", "openai-codex")
    login = f"run `codex login`, or set {_KEY_VARIABLE}"

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        super().__init__(request, emit)
        self.succeeded = False
        self._key = request.environment.get(_KEY_VARIABLE)
        self._thread = self._turn = ""
        self._models: dict[str, str] = {}  # By thread.
        self._turns: set[str] = set()  # Those of this call, with its sub-agents'.
        self._totals: dict[str, _Tokens] = {}  # By thread.
        self._reset_at: int | None = None
        self._steering = threading.Lock()
        self._unsent: dict[str, str] = {}
        self._over = False

    def arguments(self) -> list[str]:
        # Unlike `codex exec`, the server must be handed the key, and would save it over the user's login.
        arguments = ["app-server", *(["-c", "cli_auth_credentials_store=ephemeral"] if self._key else [])]
        if (roots := self.request.roots) and _is_trusted(roots.users, self.request.environment):
            # Codex reads a project's own config and rules only if the project is trusted.
            name = json.dumps(str(roots.private), ensure_ascii=False)
            arguments += ["-c", f'projects={{{name}={{trust_level="trusted"}}}}']
        return arguments

    def opening(self, server: ToolServer, briefing: Path) -> Opening:
        thinking = self.request.choice.thinking
        config = _attach(server) | {
            # It passes on only the variables that are named.
            f"mcp_servers.{server.name}.env_vars": list(self.request.environment),
            # No setting adds the text of a file.
            "developer_instructions": f"Before you first answer, read your briefing: {briefing}",
            "model_reasoning_effort": _EFFORTS.get(thinking, thinking),
        }
        # This much of JSON is TOML too.
        settings = [f"-c{key}={json.dumps(it, ensure_ascii=False)}" for key, it in config.items() if it]
        # The shared daemon would start the server in an environment of its own.
        return Opening(["--no-daemon", *settings, *flags({"--model": self.model})])

    def find_login(self, probe: Probe) -> Login:
        """`codex login status` knows nothing of a provider in the config."""
        with probe.dialogue(*self.arguments()) as self._pipes:
            messages = self._pipes.read(_Message)

            def answer(method: str, **params: object) -> JsonValue:
                self._ask(method, **params)
                return next((each.result for each in messages if each.id == method), None)

            answer("initialize", clientInfo=_CLIENT)
            access = _Access.model_validate(answer("account/read", refreshToken=False))
            if access.requires_openai_auth:
                kind = _ACCOUNTS.get(access.account.type, "other") if access.account else "none"
                return Login("api_key" if self._key else kind)
            settings = _Configured.model_validate(answer("config/read")).config
        if not (variable := settings.model_providers.get(settings.model_provider or "", _Provider()).env_key):
            return Login("unknown", "its config names another provider")
        if self.request.environment.get(variable):
            return Login("api_key")
        return Login("none", "the variable that its provider's env_key names is not set")

    def converse(self, pipes: Pipes) -> None:
        self._pipes = pipes
        self._ask("initialize", clientInfo=_CLIENT, capabilities={"optOutNotificationMethods": _UNWANTED})
        for message in pipes.read(_Message):
            with suppress(ValidationError):  # A kind of message that we do not know may reuse a field's name.
                self._take(message)
        self._fail(Failure("Codex ended before it had finished"))

    def steer(self, key: str, text: str) -> None:
        with self._steering:
            self._unsent[key] = text
        self._send_steering()

    def _send_steering(self) -> None:
        with self._steering:
            while self._turn and self._unsent:
                key = next(iter(self._unsent))
                params = {"expectedTurnId": self._turn, "clientUserMessageId": key}
                params |= self._input(self._unsent.pop(key))
                self._pipes.send({"id": f"turn/steer {key}", "method": "turn/steer", "params": params})

    def _input(self, text: str) -> dict[str, Any]:
        return {"threadId": self._thread, "input": [{"type": "text", "text": text}]}

    def _ask(self, method: str, **params: object) -> None:
        self._pipes.send({"id": method, "method": method, "params": params})

    def _take(self, message: _Message) -> None:
        if message.method and message.id is not None:  # A question or a request for approval.
            self.emit(Text(f"Refused Codex's {message.method}: nobody is there to answer it."))
            refusal = {
                "code": _METHOD_NOT_FOUND,
                "message": "Nobody is there to answer. Decide for yourself.",
            }
            self._pipes.send({"id": message.id, "error": refusal})
        elif message.method:
            self._notice(message.method, _Body.model_validate(message.params))
        elif not message.error:
            self._proceed(message.id, _Body.model_validate(message.result))
        elif message.id == "account/login/start":
            self._fail(Failure(message.error.text, "login"))
        elif not str(message.id).startswith("turn/steer"):  # That one came too late.
            self._fail(Failure(message.error.text, message.error.fault))

    def _proceed(self, answered: int | str | None, result: _Body) -> None:
        if answered == "initialize":
            self._pipes.send({"method": "initialized"})
        match answered:
            case "initialize" if self._key:
                self._ask("account/login/start", type="apiKey", apiKey=self._key)
            case "initialize" | "account/login/start":
                self._open_thread()
            case "thread/start" | "thread/resume" if result.thread:
                self._thread = result.thread.id
                self._models[self._thread] = result.model
                self.emit(ConversationNamed(self._thread))
                thinking = self.request.choice.thinking
                effort = _EFFORTS.get(thinking, thinking) or None
                self._ask("turn/start", effort=effort, **self._input(self.request.prompt))

    def _open_thread(self) -> None:
        """It gets no `cwd`, or Codex would mark the repository as trusted in the user's config."""
        tools, config = set(self.request.choice.tools), dict(_CONFIG)
        read_only = self.request.read_only or bool(tools and not tools & {"write", "edit", "bash"})
        if read_only:
            config |= self._read_only_profile()
        elif tools and "bash" not in tools:  # A reader keeps the shell, as Codex has no other way to read.
            config["features.shell_tool"] = False
        if self.request.server:
            config |= _attach(self.request.server)
        if tools and "web_search" not in tools:
            config["web_search"] = "disabled"
        settings = {
            "model": self.model or None,
            "sandbox": None if read_only else "danger-full-access",
            "approvalPolicy": "never",
            "config": config,
        }
        if resume := self.request.resume:
            self._ask("thread/resume", threadId=resume.id, excludeTurns=True, **settings)
        else:
            self._ask("thread/start", **settings)

    def _read_only_profile(self) -> dict[str, JsonValue]:
        """A command that the user's rules allow runs outside the sandbox, unless that has a path to hide."""
        hidden = self.request.scratch / "hidden"
        hidden.mkdir(exist_ok=True)
        profile: JsonValue = {"filesystem": {":root": "read", str(hidden): "deny"}}
        return {"default_permissions": "taskplane-judge", "permissions.taskplane-judge": profile}

    def _notice(self, method: str, body: _Body) -> None:
        own = body.thread_id == self._thread  # Otherwise it is a sub-agent's.
        match method:
            case "turn/started" if body.turn:
                self._turns.add(body.turn.id)
                if own:
                    self._turn = body.turn.id
                    self._send_steering()
            case "item/started" if body.item and (call := body.item.tool_call):
                self.emit(call)
            case "item/started" if body.item and body.item.agent_thread_id and body.item.model:
                self._models[body.item.agent_thread_id] = body.item.model
            case "item/completed" if body.item and own:
                self._complete(body.item)
            case "thread/tokenUsage/updated" if body.token_usage:
                self._count(body, body.token_usage)
            case "account/rateLimits/updated" if body.rate_limits:
                self._reset_at = body.rate_limits.reset_at
            case "model/rerouted":
                self._models[body.thread_id] = body.to_model
            case "warning":
                self.emit(Text(body.message))
            case "error" if body.error and body.will_retry and own:
                self._on_retry(body.error)
            case "turn/completed" if body.turn and own:
                self._finish(body.turn)

    def _complete(self, item: _Item) -> None:
        if item.type == "agentMessage" and item.text:
            self.emit(Text(item.text))
            self.emit(Answer(item.text))
        elif item.type == "userMessage" and item.client_id:  # It is now in the conversation.
            self.emit(Delivered(item.client_id))
        elif item.type == "contextCompaction":
            self.emit(Text("Codex compacted its context."))

    def _count(self, body: _Body, tokens: _TokenUsage) -> None:
        """Codex repeats its last figures after an error, and on resuming."""
        repeated = self._totals.get(body.thread_id) == tokens.total
        self._totals[body.thread_id] = tokens.total
        if body.turn_id not in self._turns or not tokens.last.input_tokens or repeated:
            return
        self.emit(Used(tokens.last.usage, self._models.get(body.thread_id) or self._models[self._thread]))
        if body.thread_id == self._thread:
            self.emit(ContextFill(tokens.last.total_tokens, tokens.model_context_window))

    def _on_retry(self, error: _Error) -> None:
        # A proxy may refuse a WebSocket with any status. Codex then falls back to HTTP.
        refused_socket = "url: ws" in error.text and error.status not in (401, 429)
        is_offline = "waiting for network" in error.message  # It would wait for ever.
        if is_offline or (error.fault in ("login", "rate_limit", "model") and not refused_socket):
            self._fail_with(error.additional_details or error.message, error.fault)
        else:
            self.emit(Text(error.text))

    def _finish(self, turn: _Turn) -> None:
        if turn.error:
            self._fail_with(turn.error.text, turn.error.fault)
        elif turn.status != "completed":
            self._fail(Failure(f"Codex's turn was {turn.status}"))
        else:
            self.succeeded, self._over = not self._over, True
            self._pipes.close_input()

    def _fail_with(self, message: str, fault: CallFault) -> None:
        self._fail(Failure(message, fault, self._reset_at if fault == "rate_limit" else None))

    def _fail(self, failure: Failure) -> None:
        if not self._over:
            self._over = True
            self.emit(failure)
            self._pipes.close_input()


def _attach(server: ToolServer) -> dict[str, JsonValue]:
    """Codex runs a tool that is marked read-only without asking."""
    settings: dict[str, JsonValue] = {
        "command": server.program,
        "args": list(server.arguments),
        "required": True,  # Otherwise the first turn may begin without it.
        "tool_timeout_sec": server.seconds,
    }
    return {f"mcp_servers.{server.name}.{key}": value for key, value in settings.items()}


def _script(command: str) -> str:
    """What the model wrote, without the `bash -c` that Codex puts around it."""
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-c" | "-lc", script]:
                return script
    return command


def _is_trusted(folder: Path, environment: Mapping[str, str]) -> bool:
    home = environment.get("CODEX_HOME") or Path(environment.get("HOME", ""), ".codex")
    with suppress(OSError, ValueError, LookupError, TypeError), Path(home, "config.toml").open("rb") as file:
        return bool(tomllib.load(file)["projects"][str(folder)]["trust_level"] == "trusted")
    return False
