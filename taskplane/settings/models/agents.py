"""The settings that say who fills each role, what they are told, and what they may spend."""

from typing import Literal

from pydantic import Field, field_validator, model_validator

from taskplane.settings.models.values import (
    ModelName,
    NonNegativeCount,
    OptionalAgentName,
    OptionalText,
    PositiveAmount,
    PositiveCount,
    Switch,
    Texts,
    Thinking,
    Tools,
    section,
)
from taskplane.util.model import Model
from taskplane_supervisor.autonomy import Autonomy

# The values after "acp" are the known CLIs, in order of preference. Each has a module in `agents/adapters/`.
AgentProtocol = Literal["text", "acp", "claude", "codex", "pi", "opencode", "gemini"]
ModelTier = Literal["low", "medium", "high"]


class CustomAgentSettings(Model):
    command: tuple[str, ...] = Field(description="The program and its arguments.", min_length=1)
    protocol: AgentProtocol = Field(
        default="text",
        description="`text` gets the prompt on stdin; `acp` speaks the Agent Client Protocol; "
        "the name of a CLI drives the command as that CLI.",
    )

    @field_validator("command")
    @classmethod
    def _require_program(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        if not command[0].strip():
            raise ValueError("must start with a program")
        return command


class RoleSettings(Model):
    agent: OptionalAgentName = Field(default=None, description="The agent for this role, if not the default.")
    model: ModelName = Field(default="", description="Its model. Empty or `inherit`: the agent's own.")
    thinking: Thinking = Field(default="", description="Its thinking level. `on` means `high`.")
    tools: Tools = Field(default=(), description="The tools that it may use. Empty: the usual ones.")


class SupervisorSettings(RoleSettings):
    autonomy: Autonomy = Field(default="supervised", description="Which remedies are used without asking.")
    notify: OptionalText = Field(
        default="", description="A shell command that gets JSON on stdin when the batch needs you or ends."
    )


class StandardsSettings(Model):
    docs: Texts = Field(default=(), description="Files that state the project's standards.")
    rules: Texts = Field(default=(), description="Rules that workers follow and reviewers hold them to.")

    @model_validator(mode="before")
    @classmethod
    def _read_list_as_rules(cls, value: object) -> object:
        return {"rules": value} if isinstance(value, list) else value


class QualityGateSettings(Model):
    enabled: Switch = Field(default=False, description="Whether every task ends with a review of the whole.")
    review_model: ModelName = Field(default="", description="Its model, if not the reviewer's.")
    max_review_cycles: PositiveCount = Field(
        default=2,
        description="The task is held once the gate has failed this often, or the fixes are used up.",
    )
    max_fix_cycles: NonNegativeCount = Field(
        default=1,
        description="How often the worker may mend its findings; at most `maxReviewCycles` less one.",
    )
    pass_threshold: Literal["no_critical", "no_important", "all_clear"] = Field(
        default="no_critical",
        description="A CRITICAL finding fails it. Under `no_important`, so do three MAJOR ones; "
        "under `all_clear`, any.",
    )


class NotepadSettings(Model):
    max_prompt_chars: NonNegativeCount = Field(
        default=4000, description="How many characters of the notepad a worker's prompt may hold. 0: none."
    )


class BudgetSettings(Model):
    batch_usd: PositiveAmount | None = Field(default=None, description="The most that a batch may cost.")
    task_usd: PositiveAmount | None = Field(default=None, description="The most that one task may cost.")


class RateLimitSettings(Model):
    fallback_agent: OptionalAgentName = Field(
        default=None, description="The agent that stands in for a limited one."
    )
    backoff_seconds: PositiveAmount = Field(
        default=30,
        description="The first wait, where a limit names no reset time or the network is lost. "
        "Each next one is doubled.",
    )
    max_backoff_minutes: PositiveAmount = Field(default=30, description="The longest such wait.")


class RosterSettings(Model):
    roles: Switch = Field(default=True, description="Each role, what it does, and its agent.")
    triggers: Switch = Field(default=True, description="When each role is called.")
    tools: Switch = Field(default=True, description="The tools of each role.")
    delegation: Switch = Field(default=True, description="Which work goes to which role.")
    categories: Switch = Field(default=True, description="The categories, and who works on each.")


class TierSettings(Model):
    agent: OptionalAgentName = Field(default=None, description="The agent that works on its tasks.")
    model: ModelName = Field(
        default="", description="Their model, unless the worker or the task's role has one."
    )


class ModelTierSettings(Model):
    low: TierSettings = section(TierSettings, "For simple work.")
    medium: TierSettings = section(TierSettings, "For ordinary work.")
    high: TierSettings = section(TierSettings, "For hard work.")

    def for_tier(self, tier: ModelTier) -> TierSettings:
        return {"low": self.low, "medium": self.medium, "high": self.high}[tier]


class CategorySettings(Model):
    detection: Literal["off", "capped", "full"] = Field(
        default="capped",
        description="For a task that states no category. Under `capped`, the one that it seems to have sets "
        "no thinking budget, no temperature and no tier above medium; under `full`, it counts as stated.",
    )
    tiers: ModelTierSettings = section(ModelTierSettings, "Who works on the tasks of each tier.")
