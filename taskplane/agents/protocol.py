"""What an adapter provides: a command line, and one stream of events from the agent's output."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from taskplane.batch.events import Usage
from taskplane.model import Model


class AgentChoice(Model):
    """An agent as the config sets it up for one role."""

    name: str
    command: tuple[str, ...] = ()  # Set for the config's own agents.
    model: str = ""
    thinking: str = ""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    detail: str


@dataclass(frozen=True)
class Failure:
    """The agent's own word that the call failed; exit codes do not always say so."""

    message: str


AgentEvent = Text | ToolCall | Usage | Failure


class Adapter(Protocol):
    def argv(self, choice: AgentChoice) -> list[str]:
        """The agent runs in the worktree, with its prompt on stdin."""

    def parse(self, line: str) -> Iterable[AgentEvent]:
        """The events in one line of stdout, whatever it holds."""
