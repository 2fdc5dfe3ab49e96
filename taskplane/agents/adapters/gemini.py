"""The adapter for Gemini CLI, which uses its ACP mode.

The CLI's JSON stream reports no context usage, and in that mode the CLI rewrites the prompt: `@property` in a
diff becomes the name and the text of some matching file.
"""

import json
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path

from taskplane.agents.adapters.acp import Acp
from taskplane.agents.adapters.base import (
    AgentNeeds,
    AgentRequest,
    Launch,
    Login,
    LoginKind,
    ToolServer,
    entries_of,
    flags,
    user_folder,
)
from taskplane.agents.events import AgentEvent, AgentFailure, AgentText, EmitEvent
from taskplane.agents.pipes import Pipes
from taskplane.util.errors import UserError
from taskplane.util.files import read_text, write_anew

_SHELL = "run_shell_command"
_READ_TOOLS = {"read": "read_file", "grep": "grep_search", "find": "glob", "ls": "list_directory"}
_TOOLS = _READ_TOOLS | {"write": "write_file", "edit": "replace", "bash": _SHELL}

_SETTINGS = "settings.json trustedFolders.json GEMINI.md agents commands extensions hooks policies skills"
_LOGIN_KINDS: dict[str, LoginKind] = {"gemini-api-key": "api_key", "oauth-personal": "subscription"}
_AUTH_TYPE = re.compile(r'^(?!\s*//).*"selectedType"\s*:\s*"([^"]*)"', re.MULTILINE)  # Skips comments.


class Gemini(Acp):
    providers = ("google", "google-gemini-cli", "google-vertex")
    tested_version = "0.72.0"
    login_hint = "run `gemini` and sign in, or set GEMINI_API_KEY"
    sign_in_prompt = "visit the following URL to authorize"

    def __init__(self, request: AgentRequest, emit: EmitEvent) -> None:
        def emit_and_detect_sign_in(event: AgentEvent) -> None:
            emit(event)
            # Gemini shows this prompt on the protocol's own pipes, and would wait forever for a reply.
            asks = isinstance(event, AgentText) and self.sign_in_prompt in event.text
            if asks and not self._prompted.is_set():
                emit(AgentFailure("it asks to be signed in to a Google account", "login"))

        super().__init__(request, emit_and_detect_sign_in)
        self._prompted = threading.Event()
        self._home = _home(request.environment)

    @classmethod
    def needs(cls, environment: Mapping[str, str]) -> AgentNeeds:
        home = _home(environment)
        return AgentNeeds((home,), entries_of(home, _SETTINGS), ("GEMINI_*", "GOOGLE_API_KEY"))

    def arguments(self) -> list[str]:
        # An organisation may forbid `yolo`, so we answer the prompts.
        arguments = ["--acp", "--skip-trust", "--approval-mode", "default"]
        if rules := self._policy_rules():
            policy = self.request.scratch / "gemini-policy.toml"
            write_anew(policy, rules)
            # `--policy` replaces the user's own policy folder, so that folder is passed too.
            for path in (policy, self._home / "policies"):
                arguments += ["--policy", _without_comma(path, self.request.workdir)]
        for folder in map(str, self.request.other_dirs):
            if "," not in folder:
                arguments += ["--include-directories", folder]
        return arguments

    def environment(self) -> dict[str, str]:
        # Gemini splits an option at every comma, so folders with a comma go in the variable for editors.
        folders = os.pathsep.join(folder for folder in map(str, self.request.other_dirs) if "," in folder)
        variables = {"NO_BROWSER": "true"}
        if folders:
            variables["GEMINI_CLI_IDE_WORKSPACE_PATH"] = folders
        if self.request.sandbox.is_on:  # Its own sandbox cannot start inside ours.
            variables["GEMINI_SANDBOX"] = "false"
        return variables

    def take_over_launch(self) -> Launch:
        options = flags({"--resume": self.conversation, "--model": self.model})
        return Launch(["--skip-trust", *options], self.environment())

    def interactive_launch(self, server: ToolServer, briefing: Path) -> Launch:
        """Start in a folder with our own settings, because no option adds a server or a briefing."""
        request = self.request
        # Gemini hides secret variables from a server unless they are named, and expands each value twice.
        names = [name for name, value in request.environment.items() if "$" not in value]
        entry = {
            "command": server.program,
            "args": server.arguments,
            "env": {name: f"${name}" for name in names if name.isidentifier()},
            "timeout": server.timeout_seconds * 1000,
        }
        settings = {
            "mcpServers": {server.name: entry},
            "context": {
                "fileName": ["GEMINI.md", briefing.name],
                "includeDirectories": [str(request.workdir)],
            },
            "tools": {"allowed": _read_only_tools(server)},
        }
        (briefing.parent / ".gemini").mkdir(exist_ok=True)
        (briefing.parent / ".gemini/settings.json").write_text(json.dumps(settings))
        return Launch(flags({"--model": self.model}), workdir=briefing.parent)

    async def _run_session(self, pipes: Pipes) -> None:
        from taskplane.agents.adapters import gemini_session  # noqa: PLC0415 (It imports `acp`.)

        await gemini_session.GeminiSession(self, self._prompted, self._home).run(pipes)

    def _describe_login(self, *, refused: bool) -> Login:
        """Read the kind of login from the settings. Gemini refuses a session without a key or an account."""
        files = (folder / "settings.json" for folder in (self.request.workdir / ".gemini", self._home))
        chosen = (name for file in files if file.is_file() for name in _AUTH_TYPE.findall(read_text(file)))
        default = "gateway" if self.request.environment.get("GOOGLE_GEMINI_BASE_URL") else "gemini-api-key"
        kind = _LOGIN_KINDS.get(next(chosen, default))
        if refused and kind == "subscription":
            return Login("none", "Google has not confirmed its account, or is out of reach")
        if refused:
            return Login("none")
        if kind:
            return Login(kind)
        return Login("unknown", "it uses a cloud or a gateway, whose credentials it does not check")

    def _policy_rules(self) -> str:
        """Return the tool policy. It overrides the user's rules in a read-only call, and otherwise yields."""
        tools = [_TOOLS.get(tool, tool) for tool in self.request.choice.tools]
        if not self.request.read_only:
            return _rule(["*"], "deny", 0) + _rule(tools, "allow", 1) if tools else ""
        tools = tools or list(_TOOLS.values())
        readers = _read_only_tools(self.request.server) if self.request.server else []
        return (
            _rule(["*"], "deny", 998)
            + _rule([tool for tool in tools if tool in _READ_TOOLS.values()] + readers, "allow", 999)
            + _rule([tool for tool in tools if tool == _SHELL], "ask_user", 999)
        )


def _home(environment: Mapping[str, str]) -> Path:
    return user_folder(environment, "GEMINI_CLI_HOME", ".") / ".gemini"


def _without_comma(path: Path, workdir: Path) -> str:
    """Spell the path without a comma, at which Gemini would cut it off and then run without the policy."""
    for spelling in (str(path), os.path.relpath(path.resolve(), workdir.resolve())):
        if "," not in spelling:
            return spelling
    raise UserError(f"Gemini CLI cannot load {path}. Rename the folder that has a comma in its name.")


def _read_only_tools(server: ToolServer) -> list[str]:
    return [f"mcp_{server.name}_{tool}" for tool in server.read_only_tools]


def _rule(tools: list[str], decision: str, priority: int) -> str:
    fields = f'toolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'
    return f"[[rule]]\n{fields}" if tools else ""
