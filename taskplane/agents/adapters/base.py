"""The base class of all adapters, with the types that they take and return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from taskplane.agents.adapters.provider_errors import OverloadRetries
from taskplane.agents.events import AgentEvent, AgentText, EmitEvent, TokensUsed
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import Usage
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.model import Model
from taskplane.util.processes import module_command

SHELL = "shell"
# The variables of the model providers that an agent with a free choice of them may use.
_PROVIDER_VARIABLES = """
    ANTHROPIC_* OPENAI_* AZURE_OPENAI_* GEMINI_* GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_* OPENROUTER_* GROQ_*
    MISTRAL_* DEEPSEEK_* XAI_* CEREBRAS_* TOGETHER_* FIREWORKS_* MOONSHOT_* KIMI_* MINIMAX_* ZAI_* ZHIPU_*
    DASHSCOPE_* COHERE_* PERPLEXITY_* AI_GATEWAY_* LITELLM_* OLLAMA_* OPENCODE_* COPILOT_* CURSOR_*
    AWS_BEARER_TOKEN_BEDROCK
"""


class AgentChoice(Model):
    """An agent as the config sets it up for one role."""

    name: str
    protocol: str  # Which adapter drives it.
    command: tuple[str, ...]  # The adapter adds its own arguments.
    model: str = ""  # As the user wrote it, perhaps as `provider/model`.
    thinking: str = ""  # off, minimal, low, medium, high or xhigh.
    # Any of read, write, edit, bash, grep, find and ls, or the CLI's own names. Empty means its defaults.
    tools: tuple[str, ...] = ()
    # These two come from the task's category. Few agents accept them.
    thinking_tokens: int | None = None
    temperature: float | None = None

    @property
    def argv(self) -> tuple[str, ...]:
        """The command to run. The shell agent is a Taskplane module, run by this machine's Python."""
        return tuple(module_command(*self.command)) if self.protocol == SHELL else self.command

    def __str__(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


@dataclass(frozen=True)
class ResumePoint:
    id: str
    usage: Usage  # What the conversation's earlier calls used. Some CLIs report it again.


@dataclass(frozen=True)
class ToolServer:
    """A stdio MCP server, attached for one call or session. No config file of the user's is changed."""

    name: str
    program: str
    arguments: tuple[str, ...]
    read_only_tools: tuple[str, ...]  # These need no approval.
    timeout_seconds: int  # The limit for one tool call.


@dataclass(frozen=True)
class Launch:
    """How to start a CLI for an interactive session."""

    arguments: list[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    workdir: Path | None = None  # None means the request's working directory.


# "other" means logged in by another method, or by one that the CLI does not name.
LoginKind = Literal["subscription", "api_key", "other", "needless", "none", "unknown"]


@dataclass(frozen=True)
class Login:
    kind: LoginKind
    detail: str = ""  # This is never the CLI's own text, which may show a key or an account.


@dataclass(frozen=True)
class RepoRoots:
    """The main folders of the user's repository and of the lane's. CLIs look there for project settings."""

    checkout: Path
    private: Path


@dataclass(frozen=True)
class AgentNeeds:
    """What a CLI needs of the user's files and variables. Its files are hidden from every other command."""

    state: tuple[Path, ...] = ()  # The folders of its login and its sessions, which it may write.
    # What the user's next session would obey or run, which stays read-only. No suffix means a folder.
    settings: tuple[Path, ...] = ()
    variables: tuple[str, ...] = tuple(_PROVIDER_VARIABLES.split())
    blank_texts: Mapping[str, str] = field(default_factory=dict)  # By file name, where `{}` is not valid.


@dataclass(frozen=True)
class AgentRequest:
    choice: AgentChoice
    prompt: str
    workdir: Path
    scratch: Path  # For files that the CLI needs. It is outside the worktree, and outlasts the call.
    environment: Mapping[str, str]
    other_dirs: tuple[Path, ...] = ()  # Folders outside the workdir that the agent must be able to reach.
    roots: RepoRoots | None = None  # Set for a call in a lane.
    read_only: bool = False
    resume: ResumePoint | None = None
    server: ToolServer | None = None  # Set only when the operator talks to the agent.
    sandbox: Sandbox = field(default_factory=Sandbox)


class Adapter:
    """Drives one call of one kind of agent. A subclass holds only what differs between agents."""

    two_way: ClassVar[bool] = False  # Otherwise stdin is a file that holds the prompt.
    steerable: ClassVar[bool] = False
    answers_in_file: ClassVar[bool] = False  # Otherwise the answer ends the last message.
    speaks_mcp: ClassVar[bool] = True
    providers: ClassVar[tuple[str, ...]] = ()  # The providers whose models it runs. Empty means any.
    tested_version: ClassVar[str] = ""
    login_hint: ClassVar[str] = "log in with the agent's own command"  # What to do after a login failure.
    succeeded = False  # Set once the output shows a proper end. The exit code is then ignored.

    def __init__(self, request: AgentRequest, emit: EmitEvent) -> None:
        self.request, self._emit = request, emit
        self.overloads = OverloadRetries()

    def emit(self, event: AgentEvent) -> None:
        if isinstance(event, TokensUsed):  # The provider has answered.
            self.overloads.reset()
        self._emit(event)

    @property
    def conversation(self) -> str:
        """The ID of the conversation to continue, or an empty string."""
        return self.request.resume.id if self.request.resume else ""

    @classmethod
    def forbidden_by_policy(cls, probe: Probe) -> str | None:
        """Return why an organisation's settings keep the CLI from working unattended, if they do."""
        return None

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        return AgentNeeds()

    @classmethod
    def only_reads(cls, choice: AgentChoice) -> bool:
        """Whether none of its tools can change a file. One of the CLI's own names may be of such a tool."""
        return bool(choice.tools) and {*map(str.lower, choice.tools)} <= {"read", "grep", "find", "ls"}

    @property
    def model(self) -> str:
        """The chosen model's name, without its provider if that is one of the CLI's own."""
        provider, _, name = self.request.choice.model.partition("/")
        return name if name and provider in self.providers else self.request.choice.model

    @property
    def effort(self) -> str:
        """The thinking level, for a CLI whose lowest level is `low`."""
        thinking = self.request.choice.thinking
        return "low" if thinking in ("off", "minimal") else thinking

    def show(self, text: str) -> None:
        """Add text to the transcript."""
        self.emit(AgentText(text))

    def arguments(self) -> list[str]:
        """Return the CLI's arguments. Other users can see them, so they hold no secret and no prompt."""
        return []

    def environment(self) -> dict[str, str]:
        """Return the variables to add to the request's environment."""
        return {}

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch | None:
        """Return how to start the CLI's own interface, or None if it has none.

        `server` must get the whole environment, because it may start a batch.
        """
        return None

    def take_over_launch(self) -> Launch | None:
        """Return how to open the CLI's own interface on the worker's conversation, or None if it has none."""
        return None

    def find_login(self, probe: Probe) -> Login:
        """Ask the CLI for its login, without calling a model. An odd reply may raise `ValidationError`."""
        return Login("unknown", "a plain program cannot be asked")

    def converse(self, pipes: Pipes) -> None:
        """Emit the call's events until stdout ends. This runs in its own thread.

        A two-way adapter sends the prompt, and closes stdin once the agent has finished. If stdout ends
        before that, the call has failed, even with exit status 0.
        """
        raise NotImplementedError

    def on_stderr(self, text: str) -> None:
        """Inspect whole lines of stderr, in another thread. The transcript shows them in any case."""

    def steer(self, key: str, text: str) -> None:
        """Pass a message to the running agent, and emit `Delivered(key)` once that is acknowledged.

        Another thread calls this, at any moment. A message that is too early or too late may be dropped.
        """


def flags(options: Mapping[str, str]) -> list[str]:
    """Turn options into command-line arguments, leaving out those whose value is empty."""
    return [word for option, value in options.items() if value for word in (option, value)]


def user_folder(environment: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that the variable names, or else `default` in the home folder."""
    return Path(
        environment.get(variable) or Path(environment.get("HOME") or Path.home(), default)
    ).expanduser()


def entries_of(folder: Path, names: str) -> tuple[Path, ...]:
    return tuple(folder / name for name in names.split())
