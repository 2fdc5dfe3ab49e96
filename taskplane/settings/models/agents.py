"""The settings that say who fills each role, and what they are told."""

from typing import Literal

from pydantic import Field, field_validator, model_validator

from taskplane.settings.models import values as v
from taskplane.settings.models.values import section, setting
from taskplane.util.model import Model

# The values after "acp" are the known CLIs, in order of preference. Each has a module in `agents/adapters/`.
AgentProtocol = Literal["text", "acp", "claude", "codex", "pi", "opencode", "gemini"]
ModelTier = Literal["low", "medium", "high"]


class CustomAgentSettings(Model):
    command: tuple[str, ...] = Field(description="The program and its arguments.", min_length=1)
    protocol: AgentProtocol = setting(
        "text",
        "`text` gets the prompt on stdin; `acp` speaks the Agent Client Protocol; "
        "the name of a CLI drives the command as that CLI.",
    )

    @field_validator("command")
    @classmethod
    def _require_program(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        if not command[0].strip():
            raise ValueError("must start with a program")
        return command


class RoleSettings(Model):
    agent: v.OptionalAgentName = setting(None, "The agent for this role, if not the default.")
    model: v.ModelName = setting("", "The model. Empty or `inherit`: the agent's own.")
    thinking: v.Thinking = setting("", "The thinking level. `on` means `high`.")
    tools: v.Tools = setting((), "The tools that it may use. Empty: the usual ones.")


class StandardsSettings(Model):
    docs: v.Texts = setting((), "Files that state the project's standards.")
    rules: v.Texts = setting((), "Rules that workers follow and reviewers check.")

    @model_validator(mode="before")
    @classmethod
    def _read_list_as_rules(cls, value: object) -> object:
        return {"rules": value} if isinstance(value, list) else value


class RosterSettings(Model):
    roles: v.Switch = setting(True, "Each role, what it does, and its agent.")
    triggers: v.Switch = setting(True, "When each role is called.")
    tools: v.Switch = setting(True, "The tools of each role.")
    delegation: v.Switch = setting(True, "Which work goes to which role.")
    categories: v.Switch = setting(True, "The categories, and who works on each.")


class TierSettings(Model):
    agent: v.OptionalAgentName = setting(None, "The agent that works on its tasks.")
    model: v.ModelName = setting("", "Their model, unless the worker or the task's role has one.")


class ModelTierSettings(Model):
    low: TierSettings = section(TierSettings, "For simple work.")
    medium: TierSettings = section(TierSettings, "For ordinary work.")
    high: TierSettings = section(TierSettings, "For hard work.")

    def for_tier(self, tier: ModelTier) -> TierSettings:
        return {"low": self.low, "medium": self.medium, "high": self.high}[tier]


class CategorySettings(Model):
    detection: Literal["off", "capped", "full"] = setting(
        "capped",
        "For a task that states no category. Under `capped`, the one that it seems to have sets "
        "no thinking budget, no temperature and no tier above medium; under `full`, it counts as stated.",
    )
    tiers: ModelTierSettings = section(ModelTierSettings, "Who works on the tasks of each tier.")
