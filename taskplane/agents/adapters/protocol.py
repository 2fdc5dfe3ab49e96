"""What an adapter is given, and what it provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from taskplane.agents.events import AgentEvent
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import Usage
from taskplane.util.model import Model
from taskplane.util.processes import module_command

SHELL = "shell"


class AgentChoice(Model):
    """An agent as the config sets it up for one role."""

    name: str
    protocol: str  # Which adapter drives it.
    command: tuple[str, ...]  # The adapter adds its own arguments.
    model: str = ""  # As the user wrote it, perhaps as `provider/model`.
    thinking: str = ""  # off, minimal, low, medium, high or xhigh.
    # Of read, write, edit, bash, grep, find and ls; any other name is the CLI's own. Empty: the usual ones.
    tools: tuple[str, ...] = ()
    # Those of a task's category, for the few agents that take them.
    thinking_tokens: int | None = None
    temperature: float | None = None

    @property
    def argv(self) -> tuple[str, ...]:
        """The shell agent's command is a module of ours, for the Python of whichever machine runs it."""
        return tuple(module_command(*self.command)) if self.protocol == SHELL else self.command

    def __str__(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


@dataclass(frozen=True)
class Resume:
    id: str
    usage: Usage  # Of the conversation's earlier calls, which some CLIs count again.


@dataclass(frozen=True)
class ToolServer:
    """A stdio MCP server, attached for one call or session. No config file of the user's is changed."""

    name: str
    program: str
    arguments: tuple[str, ...]
    readers: tuple[str, ...]  # Its tools that change nothing, and so need no approval.
    seconds: int  # The longest that a tool may take.


@dataclass(frozen=True)
class Opening:
    """How a CLI is started for a person to talk to."""

    arguments: list[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    workdir: Path | None = None  # If not the request's.


# "other": logged in by some other means, or by one that the CLI does not name.
LoginKind = Literal["subscription", "api_key", "other", "needless", "none", "unknown"]


@dataclass(frozen=True)
class Login:
    kind: LoginKind
    detail: str = ""  # In our own words: what a CLI says of its login may show a key or an account.


@dataclass(frozen=True)
class Roots:
    """CLIs find a worktree's settings by its repository's main folder. A lane's is not the user's."""

    users: Path
    private: Path


@dataclass(frozen=True)
class AgentRequest:
    choice: AgentChoice
    prompt: str
    workdir: Path
    scratch: Path  # For files that the CLI needs. It is outside the worktree, and outlasts the call.
    environment: Mapping[str, str]
    other_dirs: tuple[Path, ...] = ()  # Beside the workdir, what the agent must be able to reach.
    roots: Roots | None = None  # For a call in a lane.
    read_only: bool = False
    resume: Resume | None = None
    server: ToolServer | None = None  # Only where the operator is the one who asks.


class Adapter:
    """One call of one kind of agent. It holds only what differs between agents."""

    two_way: ClassVar[bool] = False  # Otherwise stdin is a file that holds the prompt.
    steerable: ClassVar[bool] = False
    answers_in_file: ClassVar[bool] = False  # Otherwise the answer ends the last message.
    speaks_mcp: ClassVar[bool] = True
    providers: ClassVar[tuple[str, ...]] = ()  # Whose models it runs; empty if anyone's.
    login: ClassVar[str] = "log in with the agent's own command"  # What to do after a login failure.
    succeeded = False  # Set once the stream has shown a proper end; the exit code then counts for nothing.

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        self.request, self.emit = request, emit

    @property
    def model(self) -> str:
        """The chosen model's name, without the prefix of a provider that goes without saying."""
        provider, _, name = self.request.choice.model.partition("/")
        return name if name and provider in self.providers else self.request.choice.model

    def arguments(self) -> list[str]:
        """What follows the choice's command. Other users can read it, so it holds no secret or prompt."""
        return []

    def environment(self) -> dict[str, str]:
        """What is added to the request's."""
        return {}

    def opening(self, server: ToolServer, briefing: Path) -> Opening | None:
        """The CLI's own interface, if it has one. `server` must get the whole environment, for a batch."""
        return None

    def find_login(self, probe: Probe) -> Login:
        """Ask the CLI, in a way that calls no model. An answer that does not fit its model may raise."""
        return Login("unknown", "a plain program cannot be asked")

    def converse(self, pipes: Pipes) -> None:
        """Emit the events of the call, in a thread of its own, until stdout ends.

        A two-way adapter sends the prompt, and closes stdin once the agent has finished. If stdout ends
        before that, the call has failed, even with exit status 0.
        """
        raise NotImplementedError

    def complain(self, text: str) -> None:
        """Take whole lines of stderr, in another thread. The transcript shows them anyway."""

    def steer(self, key: str, text: str) -> None:
        """Pass a message to the running agent, and emit `Delivered(key)` once that is acknowledged.

        Another thread calls this, at any moment. A message that is too early or too late may be dropped.
        """


def flags(options: Mapping[str, str]) -> list[str]:
    """Those that have a value, as arguments."""
    return [word for option, value in options.items() if value for word in (option, value)]
