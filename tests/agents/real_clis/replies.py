"""What a test can make the model do."""

import threading
from dataclasses import dataclass, field

# What a reply reports, unless it says otherwise. The input includes the cached part.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50


@dataclass(frozen=True, kw_only=True)
class Reply:
    input_tokens: int = INPUT_TOKENS
    after: threading.Event | None = None  # The request is kept waiting until this is set.


@dataclass(frozen=True)
class Say(Reply):
    text: str


@dataclass(frozen=True)
class Call(Reply):
    tool: str
    arguments: dict | str  # A string is the input of a free-form tool, which only Responses has.
    namespace: str = ""  # Of an MCP server's tool, in Responses.


@dataclass(frozen=True)
class Shell(Reply):
    """A call of the shell tool that the request offers, or of the usual one if it offers none."""

    command: str


@dataclass(frozen=True)
class Error(Reply):
    status: int
    message: str = ""  # By default, one that fits the status.
    headers: dict = field(default_factory=dict)
    body: dict | None = None  # In place of the provider's usual one.


@dataclass(frozen=True)
class Overflow(Reply):
    pass


@dataclass(frozen=True)
class UnknownModel(Reply):
    pass


@dataclass(frozen=True)
class Raw(Reply):
    body: str
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)
