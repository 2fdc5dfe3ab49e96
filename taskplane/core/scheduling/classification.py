"""Finding a task's category, and the model tier and settings that follow from it."""

from typing import Literal

from taskplane.settings.models.agents import ModelTier, TierSettings
from taskplane.settings.models.config import Config
from taskplane.tasks.categories import CATEGORIES, THINKING_TOKENS, CategoryName, TaskCategory
from taskplane.tasks.task import Task
from taskplane.util.model import Model

CategorySource = Literal["stated", "detected", "size"]


class Classification(Model):
    category: CategoryName
    source: CategorySource
    tier: ModelTier
    capped: bool = False  # The category is only a guess, so it must not raise the cost.

    @property
    def kind(self) -> TaskCategory:
        return CATEGORIES[self.category]

    @property
    def guidance(self) -> str:
        """Advice for the worker. There is none if the category only comes from the task's size."""
        return "" if self.source == "size" else self.kind.guidance

    @property
    def thinking(self) -> str:
        """The thinking level. It is never `xhigh`, which not every model accepts."""
        if self.capped:
            return ""
        return "high" if self.kind.thinking == "max" else self.kind.thinking

    @property
    def thinking_tokens(self) -> int | None:
        return None if self.capped else THINKING_TOKENS[self.kind.thinking]

    @property
    def temperature(self) -> float | None:
        return None if self.capped else self.kind.temperature


def classify(task: Task, config: Config) -> Classification | None:
    if task.category:
        tier = task.tier or CATEGORIES[task.category].tier
        return Classification(category=task.category, source="stated", tier=tier)
    detection = config.categories.detection
    if detection == "off" and not task.tier:
        return None
    detected = None if detection == "off" else task.detected
    by_size: CategoryName = "unspecified-low" if task.size == "S" else "unspecified-high"
    name = detected.category if detected else by_size
    tier, capped = CATEGORIES[name].tier, detection != "full"
    return Classification(
        category=name,
        source="detected" if detected else "size",
        tier=task.tier or ("medium" if capped and tier == "high" else tier),
        capped=capped,
    )


def worker_key(task: Task, config: Config) -> tuple[str | None, str | None, TierSettings | None]:
    """Return a key that is equal for tasks whose workers use the same agent."""
    found = None if task.agent else classify(task, config)
    return task.agent, task.role, config.categories.tiers.for_tier(found.tier) if found else None
