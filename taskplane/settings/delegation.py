"""The settings that say how work is matched with those who do it."""

from typing import Literal

from pydantic import Field

from taskplane.model import Model
from taskplane.settings.values import AgentName, ModelName, Switch

Tier = Literal["low", "medium", "high"]


class Roster(Model):
    roles: Switch = Field(default=True, description="Each role, what it does, and its agent.")
    triggers: Switch = Field(default=True, description="When each role is called.")
    tools: Switch = Field(default=True, description="The tools of each role.")
    delegation: Switch = Field(default=True, description="Which work goes to which role.")
    categories: Switch = Field(default=True, description="The categories, and who works on each.")


class TierSettings(Model):
    agent: AgentName = Field(default=None, description="The agent that works on its tasks.")
    model: ModelName = Field(
        default="", description="Their model, unless the worker or the task's role has one."
    )


class Tiers(Model):
    low: TierSettings = Field(default_factory=TierSettings, description="For simple work.")
    medium: TierSettings = Field(default_factory=TierSettings, description="For ordinary work.")
    high: TierSettings = Field(default_factory=TierSettings, description="For hard work.")

    def of(self, tier: Tier) -> TierSettings:
        return {"low": self.low, "medium": self.medium, "high": self.high}[tier]


class Categories(Model):
    detection: Literal["off", "capped", "full"] = Field(
        default="capped",
        description="For a task that states no category. Under `capped`, the one that it seems to have sets "
        "no thinking budget, no temperature and no tier above medium; under `full`, it counts as stated.",
    )
    tiers: Tiers = Field(default_factory=Tiers, description="Who works on the tasks of each tier.")
