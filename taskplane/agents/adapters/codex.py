"""The adapter for Codex. It uses `codex app-server`, as `codex exec` can be neither steered nor metered."""

import json
import threading
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from taskplane.agents import events
from taskplane.agents.adapters.base import (
    Adapter,
    AgentChoice,
    AgentNeeds,
    AgentRequest,
    Launch,
    Login,
    LoginKind,
    ToolServer,
    entries_of,
    flags,
    user_folder,
)
from taskplane.agents.adapters.codex_messages import (
    AccountReply,
    CodexBody,
    CodexError,
    CodexItem,
    CodexMessage,
    CodexTokens,
    CodexTokenUsage,
    CodexTurn,
    ConfigReply,
    RequirementsReply,
)
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallErrorKind

_KEY_VARIABLE = "CODEX_API_KEY"
_CONFIG: dict[str, JsonValue] = {
    "allow_login_shell": False,  # A login shell's profile would reset PATH.
    "shell_environment_policy.inherit": "all",
    "shell_environment_policy.ignore_default_excludes": True,  # The excludes match GIT_CONFIG_KEY_0.
    "features.instant_interrupt": False,  # Steering would cut off a request, whose tokens go uncounted.
}
_SETTINGS = "config.toml hooks.json AGENTS.md .env packages plugins prompts rules skills"
_IGNORED_NOTIFICATIONS = ["item/agentMessage/delta", "item/commandExecution/outputDelta", "turn/diff/updated"]
_METHOD_NOT_FOUND = -32601
_REFUSAL = {"code": _METHOD_NOT_FOUND, "message": "Nobody is there to answer. Decide for yourself."}
_CLIENT = {"name": "taskplane", "version": "1"}
_LOGIN_KINDS: dict[str, LoginKind] = {"apiKey": "api_key", "chatgpt": "subscription"}


class Codex(Adapter):
    two_way = steerable = True
    providers = ("openai", "openai-codex")
    tested_version = "0.177.3"
    login_hint = f"run `codex login`, or set {_KEY_VARIABLE}"

    def __init__(self, request: AgentRequest, emit: events.EmitEvent) -> None:
        super().__init__(request, emit)
        self._api_key = request.environment.get(_KEY_VARIABLE)
        self._thread_id = self._turn_id = ""
        self._models: dict[str, str] = {}  # By thread.
        self._turn_ids: set[str] = set()  # The turns of this call and of its sub-agents.
        self._totals: dict[str, CodexTokens] = {}  # By thread.
        self._reset_at: int | None = None
        self._steering_lock = threading.Lock()
        self._unsent: dict[str, str] = {}
        self._ended = False

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        home = user_folder(environment, "CODEX_HOME", ".codex")
        databases = map(Path, filter(None, [environment.get("CODEX_SQLITE_HOME")]))
        return AgentNeeds((home, *databases), entries_of(home, _SETTINGS), ("OPENAI_*", "CODEX_*"))

    @classmethod
    def only_reads(cls, choice: AgentChoice) -> bool:
        return bool(choice.tools) and not {"write", "edit", "bash"} & {*map(str.lower, choice.tools)}

    @classmethod
    def forbidden_by_policy(cls, probe: Probe) -> str | None:
        with _queries(probe, ["app-server"]) as call:
            forbidden = RequirementsReply.model_validate(call("configRequirements/read") or {}).forbidden()
        return f"its requirements.toml lacks {' and '.join(forbidden)}" if forbidden else None

    def arguments(self) -> list[str]:
        arguments = ["app-server"]
        if self._api_key:
            # Unlike `codex exec`, the server must be sent the key, and would save it over the user's login.
            arguments += ["-c", "cli_auth_credentials_store=ephemeral"]
        if (roots := self.request.roots) and _is_trusted(roots.checkout, self.request.environment):
            # Codex reads a project's own config and rules only if the project is trusted.
            arguments += _trust_arguments(roots.private, is_trusted=True)
        return arguments

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch:
        config = _mcp_config(server) | {
            # Codex gives the server only the variables that are named here.
            f"mcp_servers.{server.name}.env_vars": list(self.request.environment),
            # No setting adds the text of a file.
            "developer_instructions": f"Before you first answer, read your briefing: {briefing}",
            "model_reasoning_effort": self.effort,
        }
        # Codex expects TOML, and the JSON for these values is valid TOML.
        settings = [
            f"-c{key}={json.dumps(value, ensure_ascii=False)}" for key, value in config.items() if value
        ]
        # The shared daemon would start the server in an environment of its own.
        return Launch(["--no-daemon", *settings, *flags({"--model": self.model})])

    def take_over_launch(self) -> Launch:
        request, arguments = self.request, ["resume", self.conversation] if self.conversation else []
        if request.sandbox.is_on:  # Its own sandbox cannot start inside ours.
            arguments += ["--sandbox", "danger-full-access"]
        if roots := request.roots:  # It would ask, and could not save the answer in its read-only config.
            is_trusted = _is_trusted(roots.checkout, request.environment)
            arguments += _trust_arguments(roots.private, is_trusted=is_trusted)
        return Launch([*arguments, "--no-daemon", *flags({"--model": self.model})])

    def find_login(self, probe: Probe) -> Login:
        """Ask the server for the login, because `codex login status` ignores a provider in the config."""
        with _queries(probe, self.arguments()) as call:
            access = AccountReply.model_validate(call("account/read", refreshToken=False))
            if access.requires_openai_auth:
                kind = _LOGIN_KINDS.get(access.account.type, "other") if access.account else "none"
                return Login("api_key" if self._api_key else kind)
            settings = ConfigReply.model_validate(call("config/read", includeLayers=False)).config
        provider = settings.model_providers.get(settings.model_provider or "")
        if not (provider and provider.env_key):
            return Login("unknown", "its config names another provider")
        if self.request.environment.get(provider.env_key):
            return Login("api_key")
        return Login("none", "the variable that its provider's env_key names is not set")

    def converse(self, pipes: Pipes) -> None:
        self._pipes = pipes
        capabilities = {"optOutNotificationMethods": _IGNORED_NOTIFICATIONS}
        self._request("initialize", clientInfo=_CLIENT, capabilities=capabilities)
        for message in pipes.read(CodexMessage):
            with suppress(ValidationError):  # An unknown kind of message may reuse a field's name.
                self._handle(message)
        self._fail("Codex ended before it had finished")

    def steer(self, key: str, text: str) -> None:
        with self._steering_lock:
            self._unsent[key] = text
        self._send_steering()

    def _send_steering(self) -> None:
        with self._steering_lock:
            while self._turn_id and self._unsent:
                key = next(iter(self._unsent))
                params = {"expectedTurnId": self._turn_id, "clientUserMessageId": key}
                params |= self._input(self._unsent.pop(key))
                self._pipes.send({"id": f"turn/steer {key}", "method": "turn/steer", "params": params})

    def _input(self, text: str) -> dict[str, Any]:
        return {"threadId": self._thread_id, "input": [{"type": "text", "text": text}]}

    def _request(self, method: str, **params: object) -> None:
        self._pipes.send({"id": method, "method": method, "params": params})

    def _handle(self, message: CodexMessage) -> None:
        if message.method and message.id is not None:  # A question or a request for approval.
            self.show(f"Refused Codex's {message.method}: nobody is there to answer it.")
            self._pipes.send({"id": message.id, "error": _REFUSAL})
        elif message.method:
            self._on_notification(message.method, CodexBody.model_validate(message.params))
        elif not message.error:
            self._on_response(message.id, CodexBody.model_validate(message.result))
        elif message.id == "account/login/start":
            self._fail(message.error.text, "login")
        elif not str(message.id).startswith("turn/steer"):  # A late steering message is no failure.
            self._fail(message.error.text, message.error.kind)

    def _on_response(self, method: int | str | None, result: CodexBody) -> None:
        if method == "initialize":
            self._pipes.send({"method": "initialized"})
        match method:
            case "initialize" if self._api_key:
                self._request("account/login/start", type="apiKey", apiKey=self._api_key)
            case "initialize" | "account/login/start":
                self._open_thread()
            case "thread/start" | "thread/resume" if result.opened_thread:
                self._thread_id = result.opened_thread
                self._models[self._thread_id] = result.model
                self.emit(events.ConversationNamed(self._thread_id))
                self._request("turn/start", effort=self.effort or None, **self._input(self.request.prompt))

    def _open_thread(self) -> None:
        """Start or resume the thread. Passing `cwd` would mark the repository as trusted in the config."""
        tools, config = set(self.request.choice.tools), dict(_CONFIG)
        read_only = self.request.read_only or self.only_reads(self.request.choice)
        # Codex's own sandbox cannot start inside ours, which makes the worktree read-only instead.
        uses_own_sandbox = read_only and not self.request.sandbox.is_on
        if uses_own_sandbox:
            config |= self._read_only_profile()
        # A read-only call keeps the shell, which it needs to read.
        if not read_only and tools and "bash" not in tools:
            config["features.shell_tool"] = False
        if self.request.server:
            config |= _mcp_config(self.request.server)
        if tools and "web_search" not in tools:
            config["web_search"] = "disabled"
        settings = {
            "model": self.model or None,
            "sandbox": None if uses_own_sandbox else "danger-full-access",
            "approvalPolicy": "never",
            "config": config,
        }
        if resume := self.request.resume:
            self._request("thread/resume", threadId=resume.id, excludeTurns=True, **settings)
        else:
            self._request("thread/start", **settings)

    def _read_only_profile(self) -> dict[str, JsonValue]:
        """Build a sandbox that hides one path. Otherwise commands that the user's rules allow bypass it."""
        hidden = self.request.scratch / "hidden"
        hidden.mkdir(exist_ok=True)
        profile: JsonValue = {"filesystem": {":root": "read", str(hidden): "deny"}}
        return {"default_permissions": "taskplane-judge", "permissions.taskplane-judge": profile}

    def _on_notification(self, method: str, body: CodexBody) -> None:
        is_main = body.thread_id == self._thread_id  # Other threads belong to sub-agents.
        match method:
            case "turn/started" if body.turn:
                self._turn_ids.add(body.turn.id)
                if is_main:
                    self._turn_id = body.turn.id
                    self._send_steering()
            case "item/started" if body.item and (call := body.item.tool_call):
                self.emit(call)
            case "item/started" if body.item and body.item.agent_thread_id and body.item.model:
                self._models[body.item.agent_thread_id] = body.item.model
            case "item/completed" if body.item and is_main:
                self._on_item_completed(body.item)
            case "thread/tokenUsage/updated" if body.token_usage:
                self._count(body, body.token_usage)
            case "account/rateLimits/updated" if body.rate_limits:
                self._reset_at = body.rate_limits.reset_at
            case "model/rerouted":
                self._models[body.thread_id] = body.to_model
            case "warning":
                self.show(body.message)
            case "error" if body.error and body.will_retry and is_main:
                self._on_retry(body.error)
            case "turn/completed" if body.turn and is_main:
                self._on_turn_completed(body.turn)

    def _on_item_completed(self, item: CodexItem) -> None:
        if item.type == "agentMessage" and item.text:
            self.show(item.text)
            self.emit(events.AgentAnswer(item.text))
        elif item.type == "userMessage" and item.client_id:  # A steering message has joined the conversation.
            self.emit(events.SteeringDelivered(item.client_id))
        elif item.type == "contextCompaction":
            self.show("Codex compacted its context.")

    def _count(self, body: CodexBody, tokens: CodexTokenUsage) -> None:
        """Emit a request's usage. Skip the figures that Codex repeats after an error and on resuming."""
        repeated = self._totals.get(body.thread_id) == tokens.total
        self._totals[body.thread_id] = tokens.total
        if body.turn_id not in self._turn_ids or not tokens.last.input_tokens or repeated:
            return
        model = self._models.get(body.thread_id) or self._models.get(self._thread_id, "")
        self.emit(events.TokensUsed(tokens.last.usage, model))
        if body.thread_id == self._thread_id:
            self.emit(events.ContextUsage(tokens.last.total_tokens, tokens.model_context_window))

    def _on_retry(self, error: CodexError) -> None:
        # A proxy may refuse a WebSocket with any status. Codex then falls back to HTTP.
        is_refused_websocket = "url: ws" in error.text and error.status not in (401, 429)
        is_offline = "waiting for network" in error.message  # Codex would wait forever.
        is_final = error.kind in ("login", "rate_limit", "model") and not is_refused_websocket
        if is_offline or (is_final and not self.overloads.allows(error.status, error.text)):
            self._fail(error.additional_details or error.message, error.kind, self._reset_at)
        else:
            self.show(error.text)

    def _on_turn_completed(self, turn: CodexTurn) -> None:
        if turn.error:
            self._fail(turn.error.text, turn.error.kind, self._reset_at)
        elif turn.status != "completed":
            self._fail(f"Codex's turn was {turn.status}")
        else:
            self.succeeded = not self._ended
            self._ended = True
            self._pipes.close_input()

    def _fail(self, message: str, kind: CallErrorKind = "other", reset_at: int | None = None) -> None:
        if not self._ended:
            self._ended = True
            reset_at = reset_at if kind == "rate_limit" else None  # It is that of a window of the plan.
            self.emit(events.AgentFailure(message, kind, reset_at, is_account_wide=bool(reset_at)))
            self._pipes.close_input()


@contextmanager
def _queries(probe: Probe, arguments: list[str]) -> Iterator[Callable[..., JsonValue]]:
    """Start the server, and yield a function that returns the result of a request, or None for an error."""
    with probe.connect(*arguments) as pipes:
        messages = pipes.read(CodexMessage)

        def call(method: str, **params: object) -> JsonValue:
            pipes.send({"id": method, "method": method, "params": params or None})
            return next((message.result for message in messages if message.id == method), None)

        call("initialize", clientInfo=_CLIENT)
        yield call


def _mcp_config(server: ToolServer) -> dict[str, JsonValue]:
    """Return the settings that attach the server. Codex runs its read-only tools without asking."""
    settings: dict[str, JsonValue] = {
        "command": server.program,
        "args": list(server.arguments),
        "required": True,  # Otherwise the first turn may begin without it.
        "tool_timeout_sec": server.timeout_seconds,
    }
    return {f"mcp_servers.{server.name}.{key}": value for key, value in settings.items()}


def _trust_arguments(folder: Path, *, is_trusted: bool) -> list[str]:
    name, level = json.dumps(str(folder), ensure_ascii=False), "trusted" if is_trusted else "untrusted"
    return ["-c", f'projects={{{name}={{trust_level="{level}"}}}}']


def _is_trusted(folder: Path, environment: Mapping[str, str]) -> bool:
    home = user_folder(environment, "CODEX_HOME", ".codex")
    with suppress(OSError, ValueError, LookupError, TypeError), Path(home, "config.toml").open("rb") as file:
        return bool(tomllib.load(file)["projects"][str(folder)]["trust_level"] == "trusted")
    return False
