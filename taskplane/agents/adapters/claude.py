"""The adapter for Claude Code, which uses the same two-way JSON stream as its SDK."""

import json
import re
import shlex
import shutil
import sys
import uuid
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from pydantic import JsonValue

from taskplane.agents import events
from taskplane.agents.adapters.base import (
    Adapter,
    AgentNeeds,
    AgentRequest,
    Launch,
    Login,
    RepoRoots,
    ToolServer,
    entries_of,
    flags,
    user_folder,
)
from taskplane.agents.adapters.claude_messages import (
    ClaudeAccount,
    ClaudeBlock,
    ClaudeLine,
    ClaudeMessage,
    ClaudeRequest,
)
from taskplane.agents.adapters.claude_policy import ManagedPolicy
from taskplane.agents.adapters.provider_errors import classify_error
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.util.clock import now

_TOOLS = {"read": "Read", "write": "Write", "edit": "Edit", "bash": "Bash", "grep": "Grep"}
_TOOLS |= {"find": "Glob", "ls": "Glob"}
_READ_TOOLS = ("Read", "Grep", "Glob")
_WRITE_TOOLS = ("Write", "Edit", "NotebookEdit")
# These tools need a person, leave the lane, or postpone work until after the call.
_DISALLOWED_TOOLS = "AskUserQuestion,EnterPlanMode,EnterWorktree,CronCreate,ScheduleWakeup"
_GIT_READ = re.compile(r"git (--no-pager )?(blame|diff|log|ls-files|show|status)( [\w ./:=~^@,%+'\"-]*)?")
_GIT_IN_FOLDER = re.compile(r"""git -C (?:'([^']+)'|"([^"$`\\]+)"|([\w./:=@,%+-]+)) (.*)""")
_ERROR_KINDS: dict[str, CallErrorKind] = {
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "account_on_hold": "login",
    "verification_required": "login",
    "billing_error": "login",
    "cloud_credential_error": "login",
    "model_not_found": "model",
    "rate_limit": "rate_limit",
    "overloaded": "rate_limit",
}
# Why it refuses to start, where only a person or an administrator can change that.
_BLOCKED_START = re.compile(
    "org_(pin|config_refused|signin)|provider_not|managed_settings_invalid|gateway_|consumer_terms"
    "|cli_version|sandbox_required|config_file_invalid"
)
_ACCOUNT_LIMITS = ("five_hour", "seven_day")  # The others are those of one model.
_SETTINGS = "settings.json CLAUDE.md agents commands hooks local plugins rules skills"
_MAX_FIRST_BACKOFF_MS = 1000  # A longer wait before the first retry is the provider's Retry-After.


class Claude(Adapter):
    two_way = steerable = True
    providers = ("anthropic",)
    tested_version = "2.1.358"
    login_hint = "run `claude auth login`, or set ANTHROPIC_API_KEY"

    def __init__(self, request: AgentRequest, emit: events.EmitEvent) -> None:
        super().__init__(request, emit)
        self._pipes: Pipes | None = None
        self._steering_keys: dict[str, str] = {}  # By the UUID of the message.
        self._recent_messages: deque[str] = deque(maxlen=100)
        self._counted, self._reported = Usage(), Usage()
        self._has_prices = True
        self._main_model = ""
        self._window: int | None = None
        self._reset_at: int | None = None
        self._is_account_limited = False
        self._prompt_tokens = 0  # Of the main agent's latest request.
        self._error = ""
        self._finished = False
        self._policy = ManagedPolicy.read(user_folder(request.environment, "CLAUDE_CONFIG_DIR", ".claude"))

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        home = user_folder(environment, "CLAUDE_CONFIG_DIR", ".claude")
        account = user_folder(environment, "CLAUDE_CONFIG_DIR", ".") / ".claude.json"  # It names MCP servers.
        keychain = user_folder(environment, "", "Library/Keychains")
        return AgentNeeds(
            state=(home, keychain) if sys.platform == "darwin" else (home,),
            settings=(account, *entries_of(home, _SETTINGS)),
            variables=("ANTHROPIC_*", "CLAUDE_*"),
        )

    def arguments(self) -> list[str]:
        request = self.request
        if request.roots:
            _copy_local_settings(request.roots)
        arguments = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        arguments += ["--replay-user-messages", "--include-partial-messages"]
        arguments += ["--disallowedTools", _DISALLOWED_TOOLS]
        # Root may not skip permissions, and no allowlist covers every command, so we answer the prompts.
        arguments += ["--permission-mode", "default", "--permission-prompt-tool", "stdio"]
        tools = [_TOOLS.get(name, name) for name in request.choice.tools]
        # Its own sandbox cannot start inside ours.
        settings: dict[str, JsonValue] = {"sandbox": {"enabled": False}} if request.sandbox.is_on else {}
        if request.read_only:
            tools = [name for name in (*_READ_TOOLS, "Bash") if name in tools or not tools] or [*_READ_TOOLS]
            # An `ask` rule overrides whatever the user's settings allow.
            settings["permissions"] = {"ask": ["Bash"]}
            if self._policy.ignores_our_rules:
                tools = [name for name in tools if name != "Bash"] or [*_READ_TOOLS]
        else:
            arguments += ["--allowedTools", ",".join(("Bash", *_READ_TOOLS, *_WRITE_TOOLS))]
        if settings:
            arguments += ["--settings", json.dumps(settings)]
        if tools:
            arguments += ["--tools", ",".join(tools)]
            if not any(name.startswith("mcp__") for name in tools):
                # Where an organisation provides the MCP servers, the first way is an error.
                strict, denied = ["--strict-mcp-config"], ["--disallowedTools", "mcp__*"]
                arguments += denied if self._policy.has_mcp_servers else strict
        for folder in request.other_dirs:  # The user's settings may confine the agent to these folders.
            arguments += ["--add-dir", str(folder)]
        if request.server:
            arguments += _mcp_arguments(request.server)
        if request.resume:
            arguments += ["--resume", request.resume.id]
        return arguments + self._model_arguments()

    def find_login(self, probe: Probe) -> Login:
        # A release without this command refuses the option, and so does not run it as a prompt.
        account = ClaudeAccount.model_validate_json(probe.output("auth", "status", "--json"))
        if not account.logged_in:
            return Login("none")
        if account.method == "third_party":
            return Login("unknown", "it uses a cloud provider, whose credentials it does not check")
        if account.method == "oauth_token":  # This also covers a gateway's token, which takes precedence.
            variables = self.request.environment
            if variables.get("CLAUDE_CODE_OAUTH_TOKEN") and not variables.get("ANTHROPIC_AUTH_TOKEN"):
                return Login("subscription")
            return Login("other", "by a token")
        if account.key_source or account.method.startswith("api_key"):
            return Login("api_key")
        return Login("subscription" if account.method == "claude.ai" else "other")

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch:
        system_prompt = ["--append-system-prompt-file", str(briefing)]
        return Launch([*_mcp_arguments(server), *system_prompt, *self._model_arguments()])

    def take_over_launch(self) -> Launch:
        return Launch([*flags({"--resume": self.conversation}), *self._model_arguments()], self.environment())

    def _model_arguments(self) -> list[str]:
        return flags({"--model": self.model, "--effort": self.effort})

    def environment(self) -> dict[str, str]:
        # Background tasks would continue after the turn's result, when we no longer answer prompts.
        variables = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if (sandbox := self.request.sandbox).is_on:  # Otherwise it uses /tmp, whatever TMPDIR says.
            variables["CLAUDE_CODE_TMPDIR"] = str(sandbox.temp_inside)
        return variables | ({"MAX_THINKING_TOKENS": "0"} if self.request.choice.thinking == "off" else {})

    def converse(self, pipes: Pipes) -> None:
        context = {"subtype": "get_context_usage", "detail": "summary"}
        pipes.send({"type": "control_request", "request_id": "context", "request": context})
        pipes.send(_user_message(str(uuid.uuid4()), self.request.prompt))
        self._pipes = pipes
        for line in pipes.read(ClaudeLine):
            self._handle(line, pipes)
        if not self._finished:
            self.emit(events.AgentFailure("Claude Code ended before it had finished"))

    def steer(self, key: str, text: str) -> None:
        if self._pipes:
            self._steering_keys[message_id := str(uuid.uuid4())] = key
            self._pipes.send(_user_message(message_id, text))

    def _handle(self, line: ClaudeLine, pipes: Pipes) -> None:
        match line:
            case ClaudeLine(type="system", subtype="init"):  # This begins each turn.
                self._finished = False
                self.emit(events.ConversationNamed(line.session_id))
            case ClaudeLine(type="control_response"):
                self._window = line.window
            case ClaudeLine(type="control_request", request=ClaudeRequest(subtype="can_use_tool")):
                answer = {"subtype": "success", "request_id": line.request_id}
                pipes.send({"type": "control_response", "response": answer | self._authorize(line.request)})
            case ClaudeLine(type="user") if line.uuid in self._steering_keys:  # The echo confirms delivery.
                self.emit(events.SteeringDelivered(self._steering_keys.pop(line.uuid)))
            case ClaudeLine(type="assistant", error=str(error)):  # The result repeats this message's text.
                if not line.parent_tool_use_id:
                    self._error = error
            case ClaudeLine(type="assistant", message=ClaudeMessage() as message):
                self._on_message(message, is_main=not line.parent_tool_use_id)
            case ClaudeLine(type="stream_event", event_type="message_delta", event_usage=tokens):
                self._count_part(Usage(output_tokens=tokens.output_tokens))
            case ClaudeLine(type="rate_limit_event"):
                # This is not yet a failure, because an account with extra usage continues.
                is_rejected = line.limit_status == "rejected"
                self._reset_at = round(line.resets_at * 1000) if is_rejected and line.resets_at else None
                self._is_account_limited = is_rejected and line.limit_type in _ACCOUNT_LIMITS
            case ClaudeLine(type="system", subtype="api_retry"):
                self._on_retry(line)
            case ClaudeLine(type="system", subtype="compact_boundary"):
                self.show("Claude Code compacted the conversation.")
            case ClaudeLine(type="system", subtype="permission_denied"):
                self.show("Claude Code denied that tool call.")
            case ClaudeLine(type="result"):
                self._finished = True
                pipes.close_input()  # A message that is already queued still gets a turn.
                self._reconcile_usage(line)
                self.emit(self._failure(line) if line.is_error else events.AgentAnswer(line.result or ""))

    def _authorize(self, request: ClaudeRequest) -> dict[str, JsonValue]:
        if self.request.read_only:
            command = self._strip_known_folder(str(request.input.get("command")))
            allowed = request.tool_name in _READ_TOOLS or _is_read_only_git(command)
            why = "You may only read files, and run one plain git diff, log, show, status or blame at a time."
        elif request.decision_reason_type == "subcommandResults" and not self._policy.prompts_without_cause:
            allowed = False  # Claude Code does not say whether the cause is an `ask` rule.
            why = "A part of this command may need a person's approval. Run its parts one at a time."
        else:
            allowed = not request.needs_a_person
            why = "This needs a person's approval, and no one is here."
        if allowed:
            return {"response": {"behavior": "allow", "updatedInput": request.input}}
        self.show(f"Denied. {why}")
        return {"response": {"behavior": "deny", "message": why}}

    def _strip_known_folder(self, command: str) -> str:
        """Remove a `git -C` that names one of `other_dirs`. In other folders, git's config might run code."""
        if match := _GIT_IN_FOLDER.fullmatch(command):
            folder = self.request.workdir / (match[1] or match[2] or match[3])
            if folder.resolve() in [other.resolve() for other in self.request.other_dirs]:
                return f"git {match[4]}"
        return command

    def _on_message(self, message: ClaudeMessage, is_main: bool) -> None:
        usage = message.usage.input_usage()  # The message's output count is only a placeholder.
        if usage.input_tokens and message.id not in self._recent_messages:  # Each block repeats the counts.
            self._recent_messages.append(message.id)
            self._count(usage, message.model)
            if is_main:
                self._prompt_tokens = usage.input_tokens
                self.emit(events.ContextUsage(usage.input_tokens, self._window))
        if is_main:
            self._main_model, self._error = message.model, ""
        if isinstance(message.content, str):
            return
        for block in message.content:
            if block.type == "text":
                self.show(block.text)
            elif block.type == "tool_use":
                self.emit(_tool_call(block))

    def _count(self, usage: Usage, model: str, prompt_tokens: int | None = None) -> None:
        self._counted += usage
        self.emit(events.TokensUsed(usage, model, prompt_tokens))

    def _count_part(self, usage: Usage) -> None:
        self._count(usage, self._main_model, self._prompt_tokens)

    def _reconcile_usage(self, line: ClaudeLine) -> None:
        """Emit the cost, and the usage that no message showed: compaction and the output of sub-agents."""
        totals = line.model_usage_since_last_result or line.model_usage
        if line.model_usage_since_last_result is not None:
            recent = line.model_usage_since_last_result.values()
            self._reported = sum((total.usage() for total in recent), self._reported)
        elif totals:
            self._reported = self._without_earlier_calls(
                sum((total.usage() for total in totals.values()), Usage())
            )
        reported = self._reported.model_dump(exclude={"cost_usd"}, by_alias=False)
        uncounted = {name: max(0, tokens - getattr(self._counted, name)) for name, tokens in reported.items()}
        if any(uncounted.values()):
            self._count_part(Usage(**uncounted))
        # Claude Code makes up a price for a model that it does not know.
        self._has_prices &= all(total.basis != "unknown" for total in totals.values())
        if self._has_prices and self._reported.cost_usd:
            self.emit(events.CostReported(self._reported.cost_usd))

    def _without_earlier_calls(self, total: Usage) -> Usage:
        """A resumed conversation continues from its saved totals, but only if it was able to save them."""
        earlier = self.request.resume.usage if self.request.resume else Usage()
        if total.input_tokens < earlier.input_tokens + self._counted.input_tokens:
            return total
        return Usage(
            **{name: max(0, (amount or 0) - (getattr(earlier, name) or 0)) for name, amount in total}
        )

    def _on_retry(self, line: ClaudeLine) -> None:
        kind = _ERROR_KINDS.get(str(line.error)) or classify_error(line.error_status, "")
        message = f"the request failed: {line.error_status or 'no response'} ({line.error})"
        if kind == "rate_limit" and line.attempt == 1 and line.retry_delay_ms > _MAX_FIRST_BACKOFF_MS:
            self._reset_at = now() + round(line.retry_delay_ms)
            self.emit(self._failure_of(message, kind))
        elif kind == "rate_limit" and not self.overloads.allows(line.error_status, str(line.error)):
            self.emit(self._failure_of(message, kind))
        elif kind == "login" and line.attempt > 1:  # The first retry may come with a refreshed token.
            self.emit(events.AgentFailure(message, kind))
        else:
            self.show(f"Claude Code tries again, as {message}.")

    def _failure(self, line: ClaudeLine) -> events.AgentFailure:
        message = line.result or "; ".join(line.errors) or line.subtype
        kind = _ERROR_KINDS.get(self._error) or classify_error(line.api_error_status, message)
        if _BLOCKED_START.match(line.startup_failure_reason):
            kind = "login"
        elif kind == "other" and self._error == "server_error":
            kind = "outage"
        return self._failure_of(message, kind)

    def _failure_of(self, message: str, kind: CallErrorKind) -> events.AgentFailure:
        if kind != "rate_limit":
            return events.AgentFailure(message, kind)
        return events.AgentFailure(message, kind, self._reset_at, self._is_account_limited)


def _mcp_arguments(server: ToolServer) -> list[str]:
    # Without `alwaysLoad`, the model would have to search for each tool first.
    entry = {"command": server.program, "args": server.arguments, "alwaysLoad": True}
    readers = ",".join(f"mcp__{server.name}__{tool}" for tool in server.read_only_tools)
    return ["--mcp-config", json.dumps({"mcpServers": {server.name: entry}}), "--allowedTools", readers]


def _user_message(message_id: str, text: str) -> dict[str, JsonValue]:
    return {"type": "user", "uuid": message_id, "message": {"role": "user", "content": text}}


def _tool_call(block: ClaudeBlock) -> events.ToolCall:
    keys = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
    subject = next((str(block.input[key]) for key in keys if key in block.input), "")
    command = subject if block.name == "Bash" else ""
    return events.ToolCall(block.name, subject, command, (subject,) if block.name in _WRITE_TOOLS else ())


def _is_read_only_git(command: str) -> bool:
    try:
        writes_output = any(word.startswith("--ou") for word in shlex.split(command))  # As in `--output`.
    except ValueError:
        return False
    return bool(_GIT_READ.fullmatch(command)) and not writes_output


def _copy_local_settings(roots: RepoRoots) -> None:
    """Copy the user's local settings to the lane's repository, since their rules may deny commands."""
    source, copy = (root / ".claude/settings.local.json" for root in (roots.checkout, roots.private))
    copy.unlink(missing_ok=True)
    if source.is_file():
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(source, copy)
