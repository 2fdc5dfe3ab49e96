"""The messages that `codex app-server` sends, with the fields that the adapter reads."""

import re
import shlex
from contextlib import suppress

from pydantic import AliasChoices, AliasPath, Field, JsonValue

from taskplane.agents import events
from taskplane.agents.adapters.figures import Amount, Count
from taskplane.agents.adapters.provider_errors import classify_error
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.util.model import Model

_ERROR_KINDS: dict[str, CallErrorKind] = {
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
    "internalServerError": "outage",
    "policyCapacityUnavailable": "outage",
}
_NO_KEY_OR_CREDIT = re.compile(r"Missing environment variable|Quota exceeded")  # These have no error code.


class _HttpError(Model):
    http_status_code: int | None = None


class CodexError(Model):
    message: str
    additional_details: str | None = None
    codex_error_info: str | dict[str, _HttpError] | JsonValue = Field(None, union_mode="left_to_right")

    @property
    def text(self) -> str:
        return ": ".join(filter(None, [self.message, self.additional_details]))

    @property
    def status(self) -> int | None:
        causes = self.codex_error_info.values() if isinstance(self.codex_error_info, dict) else ()
        return next((cause.http_status_code for cause in causes if isinstance(cause, _HttpError)), None)

    @property
    def kind(self) -> CallErrorKind:
        kind = classify_error(self.status, self.text)
        if kind == "login" or _NO_KEY_OR_CREDIT.match(self.message):  # No credit has a usage limit's code.
            return "login"
        return _ERROR_KINDS.get(str(self.codex_error_info)) or kind


class _Change(Model):
    path: str
    move_path: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("kind", "movePath"), AliasPath("kind", "move_path"))
    )


class CodexItem(Model):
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
    def tool_call(self) -> events.ToolCall | None:
        match self.type:
            case "commandExecution":
                script = _unwrap_shell(self.command)
                return events.ToolCall("shell", script, command=script)
            case "fileChange":
                paths = [path for file in self.changes for path in (file.path, file.move_path) if path]
                return events.ToolCall("apply_patch", ", ".join(paths), writes=tuple(paths))
            case "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall" | "webSearch" | "imageView":
                return events.ToolCall(self.tool or self.type, self.server or self.query or self.path)
        return None


class CodexTokens(Model):
    total_tokens: Count = 0
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.input_tokens,
            cache_read_tokens=self.cached_input_tokens,
            cache_write_tokens=self.cache_write_input_tokens,
            output_tokens=self.output_tokens,
        )


class CodexTokenUsage(Model):
    last: CodexTokens
    total: CodexTokens
    model_context_window: int | None = None


class _Window(Model):
    used_percent: Amount = 0
    resets_at: Count = 0


class _RateLimits(Model):
    primary: _Window | None = None
    secondary: _Window | None = None

    @property
    def reset_at(self) -> int | None:
        windows = (self.primary, self.secondary)
        exhausted = [window for window in windows if window and window.used_percent >= 100]
        return max((window.resets_at * 1000 for window in exhausted if window.resets_at), default=None)


class CodexTurn(Model):
    id: str
    status: str = ""
    error: CodexError | None = None


class CodexBody(Model):
    """The fields that we read from any response or notification."""

    thread_id: str = ""
    turn_id: str = ""
    opened_thread: str = Field("", validation_alias=AliasPath("thread", "id"))
    turn: CodexTurn | None = None
    item: CodexItem | None = None
    model: str = ""
    to_model: str = ""
    token_usage: CodexTokenUsage | None = None
    rate_limits: _RateLimits | None = None
    error: CodexError | None = None
    will_retry: bool = False
    message: str = ""


class CodexMessage(Model):
    id: int | str | None = None  # Each of our requests has its method as its ID.
    method: str = ""
    params: JsonValue = None
    result: JsonValue = None
    error: CodexError | None = None


class _Account(Model):
    type: str


class AccountReply(Model):
    account: _Account | None
    requires_openai_auth: bool


class _Provider(Model):
    env_key: str | None = None


class _Settings(Model):
    model_provider: str | None = None
    model_providers: dict[str, _Provider] = Field(default_factory=dict)


class ConfigReply(Model):
    config: _Settings


class _Requirements(Model):
    allowed_sandbox_modes: tuple[str, ...] | None = None
    allowed_approval_policies: tuple[JsonValue, ...] | None = None


class RequirementsReply(Model):
    requirements: _Requirements | None = None

    def forbidden(self) -> list[str]:
        """Return the settings that we need and the requirements do not allow."""
        rules = self.requirements or _Requirements()
        needed = {
            "allowed_sandbox_modes": ("danger-full-access", rules.allowed_sandbox_modes),
            "allowed_approval_policies": ("never", rules.allowed_approval_policies),
        }
        return [
            f"`{value}` in {key}"
            for key, (value, allowed) in needed.items()
            if allowed and value not in allowed
        ]


def _unwrap_shell(command: str) -> str:
    """Return the command that the model wrote, without the `bash -c` that Codex puts around it."""
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-c" | "-lc", script]:
                return script
    return command
