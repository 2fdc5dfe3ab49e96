"""Our own models of Agent Client Protocol messages, which need no import of the `acp` library."""

from pydantic import Field, JsonValue, NonNegativeInt

from taskplane.core.models.usage import Usage
from taskplane.util.model import Model

ACP_VERSION = 1
INITIALIZE_PARAMS = {"protocolVersion": ACP_VERSION, "clientCapabilities": {}}
LOGIN_REQUIRED = -32000


class RpcError(Model):
    code: int


class RpcResponse(Model):
    id: int | str | None = None
    method: str = ""
    error: RpcError | None = None


class _Value(Model):
    value: str = ""
    name: str = ""
    options: tuple["_Value", ...] = ()  # Set if this is a group of values.


class ConfigOption(Model):
    id: str
    category: str | None = None
    current_value: str | bool = ""
    options: tuple[_Value, ...] = ()

    def find(self, *wanted: str) -> str | None:
        """Return the first of the wanted values that the agent offers, matched by its ID or its name."""
        choices = [choice for group in self.options for choice in group.options or [group]]
        matches = (choice for name in wanted for choice in choices if name in (choice.value, choice.name))
        return next((choice.value for choice in matches), None)


class _Mode(Model):
    id: str


class _Modes(Model):
    available_modes: tuple[_Mode, ...] = ()


class _Models(Model):
    current_model_id: str = ""


class SessionOptions(Model):
    """What can be set in a session. The library's own model drops `models`, which agents still send."""

    session_id: str = ""
    config_options: tuple[ConfigOption, ...] | None = None
    modes: _Modes | None = None
    models: _Models | None = None

    def option(self, category: str) -> ConfigOption | None:
        return next((option for option in self.config_options or () if option.category == category), None)


class TurnTokens(Model):
    total_tokens: NonNegativeInt
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    cached_read_tokens: NonNegativeInt | None = None
    cached_write_tokens: NonNegativeInt | None = None

    def normalized(self) -> Usage:
        """Convert the counts. The total shows if input includes the cache, and output the thinking."""
        read, written = self.cached_read_tokens or 0, self.cached_write_tokens or 0
        excludes_cache = self.input_tokens + self.output_tokens + read + written <= self.total_tokens
        input_tokens = self.input_tokens + (read + written if excludes_cache else 0)
        return Usage(
            input_tokens=input_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=max(self.output_tokens, self.total_tokens - input_tokens),
        )


class TurnEnd(Model):
    """The reply to a prompt. The library's model drops `usage`; here a malformed `usage` is ignored."""

    stop_reason: str
    usage: TurnTokens | JsonValue = Field(default=None, union_mode="left_to_right")
