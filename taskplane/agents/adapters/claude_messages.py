"""The fields that we read from Claude Code's output."""

from pydantic import AliasPath, BaseModel, Field, JsonValue

from taskplane.agents import events
from taskplane.agents.adapters.figures import Amount, Count
from taskplane.core.models.usage import Usage


class _Tokens(BaseModel):
    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0

    def input_usage(self) -> Usage:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return events.total_usage(self.input_tokens, read, written)


class _ModelTotals(BaseModel):
    uncached: Count = Field(0, alias="inputTokens")
    read: Count = Field(0, alias="cacheReadInputTokens")
    written: Count = Field(0, alias="cacheCreationInputTokens")
    output: Count = Field(0, alias="outputTokens")
    cost: Amount = Field(0, alias="costUSD")
    basis: str = Field("", alias="costBasis")

    def usage(self) -> Usage:
        return events.total_usage(self.uncached, self.read, self.written, self.output, self.cost)


class ClaudeBlock(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, JsonValue] = {}


class ClaudeMessage(BaseModel):
    id: str = ""
    model: str = ""
    content: list[ClaudeBlock] | str = ""
    usage: _Tokens = _Tokens()


class ClaudeRequest(BaseModel):
    subtype: str = ""
    tool_name: str = ""
    input: dict[str, JsonValue] = {}
    decision_reason_type: str | None = None
    matched_ask_rule: JsonValue = None
    classifier_approvable: bool | None = None  # False for a safety check that only a person may override.

    @property
    def needs_a_person(self) -> bool:
        is_users_wish = self.matched_ask_rule or self.decision_reason_type in ("rule", "hook")
        return bool(is_users_wish) or self.classifier_approvable is False


class ClaudeAccount(BaseModel):
    logged_in: bool = Field(alias="loggedIn")
    method: str = Field("", alias="authMethod")
    key_source: str | None = Field(None, alias="apiKeySource")


class ClaudeLine(BaseModel):
    type: str
    subtype: str = ""
    uuid: str = ""
    session_id: str = ""
    parent_tool_use_id: str | None = None  # Set on a sub-agent's messages.
    message: ClaudeMessage | str = ""
    event_type: str = Field("", validation_alias=AliasPath("event", "type"))
    event_usage: _Tokens = Field(_Tokens(), validation_alias=AliasPath("event", "usage"))
    request_id: str = ""
    request: ClaudeRequest = ClaudeRequest()
    window: int | None = Field(None, validation_alias=AliasPath("response", "response", "maxTokens"))
    limit_status: str = Field("", validation_alias=AliasPath("rate_limit_info", "status"))
    limit_type: str = Field("", validation_alias=AliasPath("rate_limit_info", "rateLimitType"))
    resets_at: Amount = Field(0, validation_alias=AliasPath("rate_limit_info", "resetsAt"))
    error: JsonValue = None
    error_status: int | None = None
    attempt: int = 0
    retry_delay_ms: Amount = 0
    is_error: bool = False  # `subtype` says "success" even for an error.
    api_error_status: int | None = None
    errors: list[str] = []
    result: str | None = None
    startup_failure_reason: str = ""
    model_usage_since_last_result: dict[str, _ModelTotals] | None = None  # Older versions lack it.
    model_usage: dict[str, _ModelTotals] = Field({}, alias="modelUsage")  # It may include earlier calls.
