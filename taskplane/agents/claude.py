"""Claude Code."""

from collections.abc import Iterator

from pydantic import BaseModel, JsonValue, ValidationError

from taskplane.agents.protocol import AgentChoice, AgentEvent, Failure, Text, ToolCall
from taskplane.batch.events import Usage

# Skipping permissions altogether is refused for root; a list works for every user.
_TOOLS = "Bash,Edit,Write,Read,Glob,Grep,NotebookEdit"
_EFFORT = {"off": "low", "minimal": "low"}


class _Block(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, JsonValue] = {}


class _Message(BaseModel):
    content: list[_Block] | str = []


class _Tokens(BaseModel):
    input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    output_tokens: int = 0


class _Line(BaseModel):
    type: str
    subtype: str = ""
    message: _Message | str = ""
    error: JsonValue = None
    is_error: bool = False
    result: str | None = None
    usage: _Tokens = _Tokens()
    total_cost_usd: float | None = None


class Claude:
    def argv(self, choice: AgentChoice) -> list[str]:
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--permission-mode", "dontAsk", "--allowedTools", _TOOLS]
        if choice.model:
            argv += ["--model", choice.model.removeprefix("anthropic/")]
        if choice.thinking:
            argv += ["--effort", _EFFORT.get(choice.thinking, choice.thinking)]
        return argv

    def parse(self, line: str) -> Iterator[AgentEvent]:
        try:
            event = _Line.model_validate_json(line)
        except ValidationError:
            yield Text(line)
            return
        match event:
            case _Line(type="assistant", message=_Message(content=list(blocks))):
                for block in blocks:
                    if block.type == "text":
                        yield Text(block.text)
                    elif block.type == "tool_use":
                        yield ToolCall(block.name, _subject(block))
            case _Line(type="system", subtype="api_retry"):
                yield Text(f"The request failed ({event.error}); Claude Code tries again.")
            case _Line(type="system", subtype="permission_denied"):
                yield Text("Claude Code denied that tool call.")
            case _Line(type="result", usage=tokens):
                cached = tokens.cache_read_input_tokens + tokens.cache_creation_input_tokens
                yield Usage(
                    input_tokens=tokens.input_tokens + cached,
                    output_tokens=tokens.output_tokens,
                    cost_usd=event.total_cost_usd,
                )
                if event.is_error:  # `subtype` says "success" even then.
                    yield Failure(event.result or event.subtype)


def _subject(call: _Block) -> str:
    keys = ("command", "file_path", "pattern", "url", "description")
    return next((str(call.input[key]) for key in keys if key in call.input), "")
