"""Gemini CLI, in its ACP mode.

Its JSON stream tells nothing of the context, and there it rewrites the prompt: `@property` in a diff
becomes the name and the text of some file that matches.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import AwareDatetime, ValidationError

from taskplane.agents.adapters.acp import Acp
from taskplane.agents.adapters.protocol import AgentRequest, Login, LoginKind, Opening, ToolServer, flags
from taskplane.agents.adapters.provider_errors import classify, classify_words
from taskplane.agents.events import AgentEvent, Failure, Text, Used
from taskplane.agents.pipes import MAX_LINE_BYTES
from taskplane.core.models.usage import CallFault, Usage
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model

if TYPE_CHECKING:
    from acp import schema

_SHELL = "run_shell_command"
_READING = {"read": "read_file", "grep": "grep_search", "find": "glob", "ls": "list_directory"}
_TOOLS = _READING | {"write": "write_file", "edit": "replace", "bash": _SHELL}
# No character that a shell acts on, and no `--output`.
_READS_HISTORY = re.compile(r"git (diff|log|show|status)( (?!--ou)[\w./:=@%,~^-]+)*")

_LOGINS: dict[str, LoginKind] = {"gemini-api-key": "api_key", "oauth-personal": "subscription"}
_SELECTED = re.compile(r'^(?!\s*//).*"selectedType"\s*:\s*"([^"]*)"', re.MULTILINE)  # It allows comments.
# Sent as a thought. Those of the model start with a subject in bold.
_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)\. Retrying in \d+s", re.DOTALL)
_STATUS = re.compile(r'"code\W+(\d{3})\b')


class _Tokens(Model):
    input: int = 0
    cached: int = 0
    tool: int = 0
    output: int = 0
    thoughts: int = 0


class _Reply(Model):
    id: str
    timestamp: AwareDatetime
    model: str = ""
    tokens: _Tokens


class _Record:
    """Gemini's own record of a conversation. Only there is each request's usage, with its model."""

    def __init__(self, home: Path) -> None:
        self._home, self._since = home, datetime.now(UTC)
        self._offsets: dict[Path, int] = {}
        self.counted: set[str] = set()  # A reply is written again whenever it changes.

    def news(self, session: str) -> Iterator[Used]:
        for pattern in (f"session-*-{session[:8]}.jsonl", f"{session}/*.jsonl"):  # Then its subagents.
            for path in self._home.glob(f"tmp/*/chats/{pattern}"):
                for reply in self._replies(path):
                    if reply.timestamp >= self._since and reply.id not in self.counted:
                        self.counted.add(reply.id)
                        yield Used(_usage(reply.tokens), reply.model)

    def _replies(self, path: Path) -> Iterator[_Reply]:
        try:
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n") or len(line) == MAX_LINE_BYTES:
                    self._offsets[path] = file.tell()
                    try:
                        yield _Reply.model_validate_json(line)
                    except ValidationError:
                        continue
        except OSError:
            return


class Gemini(Acp):
    providers = ("google", "google-gemini-cli", "google-vertex")
    login = "run `gemini` and sign in, or set GEMINI_API_KEY"
    sign_in_prompt = "visit the following URL to authorize"

    def __init__(self, request: AgentRequest, emit: Callable[[AgentEvent], None]) -> None:
        def watch(event: AgentEvent) -> None:
            emit(event)
            # It holds this dialog on the protocol's own pipes, and would wait for ever.
            if not self._prompted and isinstance(event, Text) and self.sign_in_prompt in event.text:
                emit(Failure("it asks to be signed in to a Google account", "login"))

        super().__init__(request, watch)
        home = request.environment.get("GEMINI_CLI_HOME") or request.environment.get("HOME") or Path.home()
        self._home = Path(home, ".gemini")
        self._record = _Record(self._home)

    def arguments(self) -> list[str]:
        arguments = [
            "--acp",
            "--skip-trust",
            "--approval-mode",
            "default" if self.request.read_only else "yolo",
        ]
        if rules := self._rules():
            policy = self.request.scratch / "gemini-policy.toml"
            policy.write_text(rules, encoding="utf-8")
            # The option takes the place of the user's own folder of policies.
            for path in (policy, self._home / "policies"):
                arguments += ["--policy", _without_comma(path, self.request.workdir)]
        for folder in map(str, self.request.other_dirs):
            if "," not in folder:
                arguments += ["--include-directories", folder]
        return arguments

    def environment(self) -> dict[str, str]:
        # It splits an option at every comma, so such folders go in the list that an editor would give it.
        folders = os.pathsep.join(folder for folder in map(str, self.request.other_dirs) if "," in folder)
        return {"NO_BROWSER": "true"} | ({"GEMINI_CLI_IDE_WORKSPACE_PATH": folders} if folders else {})

    def opening(self, server: ToolServer, briefing: Path) -> Opening:
        """No option adds a server or a briefing, so it starts in a folder whose settings are ours."""
        request = self.request
        # It keeps secrets from a server unless they are named, and expands what it is given twice.
        names = [name for name, value in request.environment.items() if "$" not in value]
        entry = {
            "command": server.program,
            "args": server.arguments,
            "env": {name: f"${name}" for name in names if name.isidentifier()},
            "timeout": server.seconds * 1000,
        }
        settings = {
            "mcpServers": {server.name: entry},
            "context": {
                "fileName": ["GEMINI.md", briefing.name],
                "includeDirectories": [str(request.workdir)],
            },
            "tools": {"allowed": _readers(server)},
        }
        (briefing.parent / ".gemini").mkdir(exist_ok=True)
        (briefing.parent / ".gemini/settings.json").write_text(json.dumps(settings))
        return Opening(flags({"--model": self.model}), workdir=briefing.parent)

    def _login(self, *, refused: bool) -> Login:
        """It opens no session without a key or an account. Which it uses, only its settings say."""
        files = (folder / "settings.json" for folder in (self.request.workdir / ".gemini", self._home))
        chosen = (name for file in files if file.is_file() for name in _SELECTED.findall(read_text(file)))
        usual = "gateway" if self.request.environment.get("GOOGLE_GEMINI_BASE_URL") else "gemini-api-key"
        kind = _LOGINS.get(next(chosen, usual))
        if refused:
            asks_google = kind == "subscription"
            return Login("none", "Google has not confirmed its account, or is out of reach" * asks_google)
        if kind:
            return Login(kind)
        return Login("unknown", "it uses a cloud or a gateway, whose credentials it does not check")

    def _rules(self) -> str:
        """A judge's rules outrank the user's own, and a worker's yield to them."""
        tools = [_TOOLS.get(tool, tool) for tool in self.request.choice.tools]
        if not self.request.read_only:
            return _rule(["*"], "deny", 0) + _rule(tools, "allow", 1) if tools else ""
        tools = tools or list(_TOOLS.values())
        readers = _readers(self.request.server) if self.request.server else []
        return (
            _rule(["*"], "deny", 998)
            + _rule([tool for tool in tools if tool in _READING.values()] + readers, "allow", 999)
            + _rule([tool for tool in tools if tool == _SHELL], "ask_user", 999)
        )

    def _modes(self) -> tuple[str, ...]:
        return ()

    def _allows(self, call: schema.ToolCallUpdate) -> bool:
        if self.request.read_only and call.kind == "execute":
            return bool(_READS_HISTORY.fullmatch(call.title or ""))
        return not self.request.read_only or super()._allows(call)

    def _follow(self, update: object) -> None:
        from acp import schema  # noqa: PLC0415

        super()._follow(update)
        match update:
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.UsageUpdate():
                self._count(None)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                if retry := _RETRY.match(text):
                    self._retrying(retry[1])

    def _retrying(self, error: str) -> None:
        if status := _STATUS.search(error):
            fault = classify(int(status[1]), error)
        else:  # While a tool runs, the error may be that of a web page.
            fault = "other" if self._open_calls else classify_words(error)
        if fault == "other":
            self.emit(Text(f"Retrying after: {error}"))
        else:
            self._fail(error, fault)

    def _count(self, turn: Used | None) -> None:
        for used in self._record.news(self._session):
            self.emit(used)
        if not self._record.counted:
            super()._count(turn)

    def _fail(self, message: str, fault: CallFault = "other") -> None:
        self._count(None)
        super()._fail(message, fault)


def _without_comma(path: Path, workdir: Path) -> str:
    """Gemini would take a comma for the end of the path, and run without the policy."""
    for spelling in (str(path), os.path.relpath(path.resolve(), workdir.resolve())):
        if "," not in spelling:
            return spelling
    raise UserError(f"Gemini CLI cannot load {path}. Rename the folder that has a comma in its name.")


def _readers(server: ToolServer) -> list[str]:
    return [f"mcp_{server.name}_{tool}" for tool in server.readers]


def _rule(tools: list[str], decision: str, priority: int) -> str:
    fields = f'toolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'
    return f"[[rule]]\n{fields}" if tools else ""


def _usage(tokens: _Tokens) -> Usage:
    return Usage(
        input_tokens=tokens.input + tokens.tool,
        cache_read_tokens=tokens.cached,
        output_tokens=tokens.output + tokens.thoughts,
    )
