"""Claude Code, through the two-way JSON stream that its SDK uses."""

import json
import re
import shlex
import shutil
import uuid
from collections import deque
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue

from taskplane.agents.adapters.protocol import Adapter, AgentRequest, Login, Opening, Roots, ToolServer, flags
from taskplane.agents.adapters.provider_errors import classify
from taskplane.agents.events import (
    AgentEvent,
    Answer,
    Billed,
    ContextFill,
    ConversationNamed,
    Delivered,
    Failure,
    Text,
    ToolCall,
    Used,
)
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallFault, Usage
from taskplane.util.clock import now

_TOOLS = {"read": "Read", "write": "Write", "edit": "Edit", "bash": "Bash", "grep": "Grep"}
_TOOLS |= {"find": "Glob", "ls": "Glob"}
_READERS = ("Read", "Grep", "Glob")
_WRITERS = ("Write", "Edit", "NotebookEdit")
# These need a person, leave the lane, or put work off until after the call.
_UNWANTED = "AskUserQuestion,EnterPlanMode,EnterWorktree,CronCreate,ScheduleWakeup"
_GIT_READ = re.compile(r"git (--no-pager )?(blame|diff|log|ls-files|show|status)( [\w ./:=~^@,%+'\"-]*)?")
_GIT_ELSEWHERE = re.compile(r"""git -C (?:'([^']+)'|"([^"$`\\]+)"|([\w./:=@,%+-]+)) (.*)""")
_EFFORT = {"off": "low", "minimal": "low"}
_FAULTS: dict[str, CallFault] = {
    "authentication_failed": "login",
    "billing_error": "login",
    "model_not_found": "model",
    "rate_limit": "rate_limit",
}
_OWN_FIRST_DELAY_MS = 1000  # A longer wait before the first retry is the provider's Retry-After.


class _Tokens(BaseModel):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None

    def inputs(self) -> Usage:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        fresh = self.input_tokens or 0
        return Usage(input_tokens=fresh + read + written, cache_read_tokens=read, cache_write_tokens=written)


class _Bill(BaseModel):
    fresh: int = Field(0, alias="inputTokens")
    read: int = Field(0, alias="cacheReadInputTokens")
    written: int = Field(0, alias="cacheCreationInputTokens")
    output: int = Field(0, alias="outputTokens")
    cost: float = Field(0, alias="costUSD")
    basis: str = Field("", alias="costBasis")

    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.fresh + self.read + self.written,
            cache_read_tokens=self.read,
            cache_write_tokens=self.written,
            output_tokens=self.output,
            cost_usd=self.cost,
        )


class _Block(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, JsonValue] = {}


class _Message(BaseModel):
    id: str = ""
    model: str = ""
    content: list[_Block] | str = ""
    usage: _Tokens = _Tokens()


class _Chunk(BaseModel):
    type: str = ""
    usage: _Tokens = _Tokens()


class _Question(BaseModel):
    subtype: str = ""
    tool_name: str = ""
    input: dict[str, JsonValue] = {}
    decision_reason_type: str | None = None


class _Context(BaseModel):
    window: int | None = Field(None, alias="maxTokens")


class _Response(BaseModel):
    response: _Context = _Context()


class _Limit(BaseModel):
    status: str = ""
    resets_at: float | None = Field(None, alias="resetsAt")


class _Account(BaseModel):
    logged_in: bool = Field(alias="loggedIn")
    method: str = Field("", alias="authMethod")
    key_source: str | None = Field(None, alias="apiKeySource")


class _Line(BaseModel):
    type: str
    subtype: str = ""
    uuid: str = ""
    session_id: str = ""
    parent_tool_use_id: str | None = None  # Set on a sub-agent's messages.
    message: _Message | str = ""
    event: _Chunk = _Chunk()
    request_id: str = ""
    request: _Question = _Question()
    response: _Response = _Response()
    rate_limit_info: _Limit = _Limit()
    error: JsonValue = None
    error_status: int | None = None
    attempt: int = 0
    retry_delay_ms: float = 0
    is_error: bool = False  # `subtype` says "success" even then.
    api_error_status: int | None = None
    errors: list[str] = []
    result: str | None = None
    # The other totals include earlier calls, or leave out sub-agents and compaction.
    model_usage_since_last_result: dict[str, _Bill] = {}


class Claude(Adapter):
    two_way = steerable = True
    providers = ("anthropic",)
    login = "run `claude auth login`, or set ANTHROPIC_API_KEY"

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        super().__init__(request, emit)
        self._pipes: Pipes | None = None
        self._steering: dict[str, str] = {}  # Keys, by the UUID of their message.
        self._recent_messages: deque[str] = deque(maxlen=100)
        self._counted, self._bills = Usage(), Usage()
        self._has_prices = True
        self._main_model = ""
        self._window: int | None = None
        self._reset_at: int | None = None
        self._error = ""
        self._finished = False

    def arguments(self) -> list[str]:
        request = self.request
        if request.roots:
            _copy_local_settings(request.roots)
        arguments = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        arguments += ["--replay-user-messages", "--include-partial-messages", "--disallowedTools", _UNWANTED]
        # Root may not skip permissions, and no list allows every command, so the rest is asked of us.
        arguments += ["--permission-mode", "default", "--permission-prompt-tool", "stdio"]
        tools = [_TOOLS.get(name, name) for name in request.choice.tools]
        if request.read_only:
            tools = [name for name in (*_READERS, "Bash") if name in tools or not tools] or [*_READERS]
            # A rule to ask outranks whatever the user's settings allow.
            arguments += ["--settings", json.dumps({"permissions": {"ask": ["Bash"]}})]
        else:
            arguments += ["--allowedTools", ",".join(("Bash", *_READERS, *_WRITERS))]
        if tools:
            arguments += ["--tools", ",".join(tools)]
            if not any(name.startswith("mcp__") for name in tools):
                arguments.append("--strict-mcp-config")
        for folder in request.other_dirs:  # The user's settings may confine it to its working directories.
            arguments += ["--add-dir", str(folder)]
        if request.server:
            arguments += _attach(request.server)
        if request.resume:
            arguments += ["--resume", request.resume.id]
        return arguments + self._model_arguments()

    def find_login(self, probe: Probe) -> Login:
        # A release without this command refuses the option, and so does not take the words for a prompt.
        account = _Account.model_validate_json(probe.output("auth", "status", "--json"))
        if not account.logged_in:
            return Login("none")
        if account.method == "third_party":
            return Login("unknown", "it uses a cloud provider, whose credentials it does not check")
        if account.method == "oauth_token":  # Its word for a gateway's token too, which wins.
            is_gateways = self.request.environment.get("ANTHROPIC_AUTH_TOKEN")
            is_own = self.request.environment.get("CLAUDE_CODE_OAUTH_TOKEN") and not is_gateways
            return Login("subscription") if is_own else Login("other", "by a token")
        if account.key_source or account.method.startswith("api_key"):
            return Login("api_key")
        return Login("subscription" if account.method == "claude.ai" else "other")

    def opening(self, server: ToolServer, briefing: Path) -> Opening:
        return Opening(
            [*_attach(server), "--append-system-prompt-file", str(briefing), *self._model_arguments()]
        )

    def _model_arguments(self) -> list[str]:
        thinking = self.request.choice.thinking
        return flags({"--model": self.model, "--effort": _EFFORT.get(thinking, thinking)})

    def environment(self) -> dict[str, str]:
        # Work in the background would go on after the turn's result, when we no longer answer.
        variables = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        return variables | ({"MAX_THINKING_TOKENS": "0"} if self.request.choice.thinking == "off" else {})

    def converse(self, pipes: Pipes) -> None:
        context = {"subtype": "get_context_usage", "detail": "summary"}
        pipes.send({"type": "control_request", "request_id": "context", "request": context})
        pipes.send(_user_message(str(uuid.uuid4()), self.request.prompt))
        self._pipes = pipes
        for line in pipes.read(_Line):
            self._take(line, pipes)
        if not self._finished:
            self.emit(Failure("Claude Code ended before it had finished"))

    def steer(self, key: str, text: str) -> None:
        if self._pipes:
            self._steering[message_id := str(uuid.uuid4())] = key
            self._pipes.send(_user_message(message_id, text))

    def _take(self, line: _Line, pipes: Pipes) -> None:
        match line:
            case _Line(type="system", subtype="init"):  # Each turn begins so.
                self._finished = False
                self.emit(ConversationNamed(line.session_id))
            case _Line(type="control_response"):
                self._window = line.response.response.window
            case _Line(type="control_request", request=_Question(subtype="can_use_tool")):
                answer = {"subtype": "success", "request_id": line.request_id}
                pipes.send({"type": "control_response", "response": answer | self._decide(line.request)})
            case _Line(type="user") if line.uuid in self._steering:  # Echoed as it joins the conversation.
                self.emit(Delivered(self._steering.pop(line.uuid)))
            case _Line(type="assistant", error=str(error)):  # Claude Code's words, which the result repeats.
                self._error = self._error if line.parent_tool_use_id else error
            case _Line(type="assistant", message=_Message() as message):
                self._hear(message, is_main=not line.parent_tool_use_id)
            case _Line(type="stream_event", event=_Chunk(type="message_delta", usage=tokens)):
                self._count(Usage(output_tokens=tokens.output_tokens or 0), self._main_model)
            case _Line(type="rate_limit_event", rate_limit_info=limit):
                # Not yet a failure: an account with extra usage goes on.
                at = limit.resets_at
                self._reset_at = round(at * 1000) if at and limit.status == "rejected" else None
            case _Line(type="system", subtype="api_retry"):
                self._judge_retry(line)
            case _Line(type="system", subtype="compact_boundary"):
                self.emit(Text("Claude Code compacted the conversation."))
            case _Line(type="system", subtype="permission_denied"):
                self.emit(Text("Claude Code denied that tool call."))
            case _Line(type="result"):
                self._finished = True
                pipes.close_input()  # A message that is already queued still gets a turn.
                self._settle(line.model_usage_since_last_result)
                self.emit(self._failure(line) if line.is_error else Answer(line.result or ""))

    def _decide(self, question: _Question) -> dict[str, JsonValue]:
        if self.request.read_only:
            command = self._as_if_here(str(question.input.get("command")))
            allowed = question.tool_name in _READERS or _only_reads(command)
            why = "You may only read files, and run one plain git diff, log, show, status or blame at a time."
        else:
            allowed = question.decision_reason_type not in ("rule", "hook")
            why = "The user's settings ask for a person's approval of this, and no one is here."
        if allowed:
            return {"response": {"behavior": "allow", "updatedInput": question.input}}
        self.emit(Text(f"Denied. {why}"))
        return {"response": {"behavior": "deny", "message": why}}

    def _as_if_here(self, command: str) -> str:
        """Without a `-C` that names one of the other folders. Elsewhere, git's config might run code."""
        if match := _GIT_ELSEWHERE.fullmatch(command):
            folder = self.request.workdir / (match[1] or match[2] or match[3])
            if folder.resolve() in [other.resolve() for other in self.request.other_dirs]:
                return f"git {match[4]}"
        return command

    def _hear(self, message: _Message, is_main: bool) -> None:
        inputs = message.usage.inputs()  # Its count of output is a placeholder.
        if inputs.input_tokens and message.id not in self._recent_messages:  # Each block repeats the counts.
            self._recent_messages.append(message.id)
            self._count(inputs, message.model)
            if is_main:
                self.emit(ContextFill(inputs.input_tokens, self._window))
        if is_main:
            self._main_model, self._error = message.model, ""
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "text":
                self.emit(Text(block.text))
            elif block.type == "tool_use":
                self.emit(_tool_call(block))

    def _count(self, usage: Usage, model: str) -> None:
        self._counted += usage
        self.emit(Used(usage, model))

    def _settle(self, bills: dict[str, _Bill]) -> None:
        """Add what no message showed: compaction, and the output of sub-agents."""
        self._bills = sum((bill.usage() for bill in bills.values()), self._bills)
        billed = self._bills.model_dump(exclude={"cost_usd"}, by_alias=False)
        unseen = {name: max(0, tokens - getattr(self._counted, name)) for name, tokens in billed.items()}
        if any(unseen.values()):
            self._count(Usage(**unseen), self._main_model)
        # It makes up a price for a model that it does not know.
        self._has_prices &= all(bill.basis != "unknown" for bill in bills.values())
        if self._has_prices and self._bills.cost_usd:
            self.emit(Billed(self._bills.cost_usd))

    def _judge_retry(self, line: _Line) -> None:
        fault = _FAULTS.get(str(line.error)) or classify(line.error_status, "")
        message = f"the request failed: {line.error_status or 'no response'} ({line.error})"
        if fault == "rate_limit":
            if line.attempt == 1 and line.retry_delay_ms > _OWN_FIRST_DELAY_MS:
                self._reset_at = now() + round(line.retry_delay_ms)
            self.emit(Failure(message, fault, self._reset_at))
        elif fault == "login" and line.attempt > 1:  # The first retry may come with a refreshed token.
            self.emit(Failure(message, fault))
        else:
            self.emit(Text(f"Claude Code tries again, as {message}."))

    def _failure(self, line: _Line) -> Failure:
        message = line.result or "; ".join(line.errors) or line.subtype
        fault = _FAULTS.get(self._error) or classify(line.api_error_status, message)
        return Failure(message, fault, self._reset_at if fault == "rate_limit" else None)


def _attach(server: ToolServer) -> list[str]:
    # Without `alwaysLoad`, the model would have to search for each tool first.
    entry = {"command": server.program, "args": server.arguments, "alwaysLoad": True}
    readers = ",".join(f"mcp__{server.name}__{tool}" for tool in server.readers)
    return ["--mcp-config", json.dumps({"mcpServers": {server.name: entry}}), "--allowedTools", readers]


def _user_message(message_id: str, text: str) -> dict[str, JsonValue]:
    return {"type": "user", "uuid": message_id, "message": {"role": "user", "content": text}}


def _tool_call(block: _Block) -> ToolCall:
    keys = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
    subject = next((str(block.input[key]) for key in keys if key in block.input), "")
    return ToolCall(
        block.name,
        subject,
        command=subject if block.name == "Bash" else "",
        writes=(subject,) if block.name in _WRITERS else (),
    )


def _only_reads(command: str) -> bool:
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    return bool(_GIT_READ.fullmatch(command)) and not any(
        word.startswith("--ou") for word in words
    )  # --output


def _copy_local_settings(roots: Roots) -> None:
    """They may hold rules that deny commands."""
    source, copy = (root / ".claude/settings.local.json" for root in (roots.users, roots.private))
    copy.unlink(missing_ok=True)
    if source.is_file():
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(source, copy)
