"""The one stream of events into which every agent's output is turned."""

from dataclasses import dataclass

from taskplane.core.models.usage import CallFault, Usage


@dataclass(frozen=True)
class Text:
    """Whole lines for the transcript: the agent's words, or what its adapter has to say."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    detail: str = ""  # What it acts on, for the transcript.
    command: str = ""  # If it runs a shell.
    writes: tuple[str, ...] = ()  # The files that it edits, absolute or from the working directory.


@dataclass(frozen=True)
class Used:
    """What was used since the last such event."""

    usage: Usage
    model: str = ""  # To price it by, if it has no cost.


@dataclass(frozen=True)
class Billed:
    """The CLI's own figure for all of this call so far, and for no earlier call. It replaces any estimate."""

    cost_usd: float


@dataclass(frozen=True)
class ContextFill:
    tokens: int
    window: int | None = None


@dataclass(frozen=True)
class ConversationNamed:
    """A later call can resume the conversation by this ID."""

    id: str


@dataclass(frozen=True)
class Delivered:
    """The agent has acknowledged a message that `Adapter.steer` was given."""

    key: str


@dataclass(frozen=True)
class Answer:
    """The agent's last message, or its structured output as JSON. A later one replaces it."""

    text: str


@dataclass(frozen=True)
class Failure:
    """The call cannot succeed, whatever its exit code will be, so it is ended at once.

    It comes from the agent's error events alone, never from the model's words or a tool's output.
    """

    message: str
    fault: CallFault = "other"
    reset_at: int | None = None  # When a rate limit lifts, in milliseconds since the epoch.


AgentEvent = Text | ToolCall | Used | Billed | ContextFill | ConversationNamed | Delivered | Answer | Failure
