"""What an organisation's managed settings change in the way that we may drive Claude Code."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasPath, BaseModel, Field, ValidationError

from taskplane.util.files import text_if_any

_MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class _Settings(BaseModel):
    only_own_rules: bool = Field(False, alias="allowManagedPermissionRulesOnly")
    ask_rules: list[str] = Field([], validation_alias=AliasPath("permissions", "ask"))


@dataclass(frozen=True)
class ManagedPolicy:
    ignores_our_rules: bool
    has_ask_rules: bool
    has_mcp_servers: bool

    @classmethod
    def read(cls, claude_home: Path) -> "ManagedPolicy":
        files = [
            _MANAGED_FOLDER / "managed-settings.json",
            *_MANAGED_FOLDER.glob("managed-settings.d/*.json"),
        ]
        found = []
        for file in (*files, claude_home / "remote-settings.json"):
            with suppress(ValidationError):  # The file is missing, or Claude Code will refuse it itself.
                found.append(_Settings.model_validate_json(text_if_any(file)))
        return cls(
            ignores_our_rules=any(settings.only_own_rules for settings in found),
            has_ask_rules=any(settings.ask_rules for settings in found),
            has_mcp_servers=(_MANAGED_FOLDER / "managed-mcp.json").exists(),
        )

    @property
    def prompts_without_cause(self) -> bool:
        """Whether a prompt means only that our rule, which allows every command, was ignored."""
        return self.ignores_our_rules and not self.has_ask_rules
