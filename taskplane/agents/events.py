"""The events into which every adapter translates its agent's output."""

from collections.abc import Callable
from dataclasses import dataclass

from taskplane.core.models.usage import CallErrorKind, Usage


@dataclass(frozen=True)
class AgentText:
    """Whole lines for the transcript, from the agent or from its adapter."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    detail: str = ""  # What the tool acts on, for the transcript.
    command: str = ""  # Set if the tool runs a shell command.
    writes: tuple[str, ...] = ()  # The files that it edits, absolute or relative to the working directory.


@dataclass(frozen=True)
class TokensUsed:
    """The tokens that were used since the previous event of this type."""

    usage: Usage
    model: str = ""  # The usage is priced by this model if the CLI reports no cost.
    prompt_tokens: int | None = None  # It decides the price tier, where `usage` is not one whole request.


@dataclass(frozen=True)
class CostReported:
    """The CLI's own cost figure for this call so far, without earlier calls. It replaces any estimate."""

    cost_usd: float


@dataclass(frozen=True)
class ContextUsage:
    """How many tokens of the model's context window are in use."""

    tokens: int
    window: int | None = None


@dataclass(frozen=True)
class ConversationNamed:
    """A later call can resume the conversation by this ID."""

    id: str


@dataclass(frozen=True)
class SteeringDelivered:
    """The agent has acknowledged a message that was passed to `Adapter.steer`."""

    key: str


@dataclass(frozen=True)
class AgentAnswer:
    """The agent's last message, or its structured output as JSON. A later answer replaces an earlier one."""

    text: str


@dataclass(frozen=True)
class AgentFailure:
    """The call cannot succeed, whatever its exit code will be, so it is ended at once.

    Only the agent's error events cause a failure. The model's text and a tool's output never do.
    """

    message: str
    fault: CallErrorKind = "other"
    reset_at: int | None = None  # When a rate limit lifts, in milliseconds since the epoch.
    is_account_wide: bool = False  # Most rate limits apply to one model, and leave the others free.


_UsageEvent = TokensUsed | CostReported | ContextUsage
AgentEvent = (
    AgentText | ToolCall | _UsageEvent | ConversationNamed | SteeringDelivered | AgentAnswer | AgentFailure
)
EmitEvent = Callable[[AgentEvent], None]


def total_usage(uncached: int, read: int, written: int, output: int = 0, cost: float | None = None) -> Usage:
    """Add up the counts of a CLI that reports uncached input apart from cache reads and writes."""
    return Usage(
        input_tokens=uncached + read + written,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output,
        cost_usd=cost,
    )
