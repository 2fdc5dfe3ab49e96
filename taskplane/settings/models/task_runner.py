"""The `taskRunner` section of the config: where tasks are, and how one task is worked on."""

from typing import Literal

from pydantic import Field, field_validator

from taskplane.settings.models.agents import (
    NotepadSettings,
    QualityGateSettings,
    RoleSettings,
    StandardsSettings,
)
from taskplane.settings.models.values import (
    IdPrefix,
    NonNegativeCount,
    OptionalProjectPath,
    OptionalRepoId,
    Percent,
    PositiveAmount,
    PositiveCount,
    ProjectPath,
    Texts,
    section,
)
from taskplane.util.model import Model

DEFAULT_AREA = "general"
DEFAULT_TASKS_FOLDER = "taskplane-tasks"


class AreaSettings(Model):
    path: ProjectPath = Field(description="The folder that holds the task folders.")
    prefix: IdPrefix = Field(default="TP", description="What the IDs of new tasks start with.")
    context: OptionalProjectPath = Field(default="", description="A file of background for its tasks.")
    repo_id: OptionalRepoId = Field(
        default="", description="In a workspace, the repository of tasks that name none."
    )


def area_at(folder: str) -> AreaSettings:
    return AreaSettings(path=folder, context=f"{folder}/CONTEXT.md")


def _default_areas() -> dict[str, AreaSettings]:
    return {DEFAULT_AREA: area_at(DEFAULT_TASKS_FOLDER)}


class TestingSettings(Model):
    commands: dict[str, str] = Field(
        default_factory=dict,
        description="The project's checks, by name. They verify merges when `merge.verify` is empty.",
    )


class ContextSettings(Model):
    max_worker_iterations: PositiveCount = Field(
        default=20, description="The most calls of the worker between two reviews, in one attempt."
    )
    no_progress_limit: PositiveCount = Field(
        default=3, description="How many calls in a row may make no progress."
    )
    max_review_cycles: NonNegativeCount = Field(
        default=2, description="How often one review may send the work back before the task is held."
    )
    warn_percent: Percent = Field(
        default=70, description="At this fill of its context, the worker is told to wrap up."
    )
    kill_percent: Percent = Field(default=85, description="At this fill, a fresh call takes over.")
    worker_context_window: NonNegativeCount = Field(
        default=0, description="In tokens. 0: that of the worker's model."
    )
    max_worker_minutes: PositiveAmount | None = Field(
        default=None, description="If set, it wins over `failure.maxWorkerMinutes`."
    )


class TaskRunnerSettings(Model):
    task_areas: dict[str, AreaSettings] = Field(
        default_factory=_default_areas,
        description="Where task folders are, by the name of each area. Unset: the area `general` in "
        "`taskplane-tasks`, or in a workspace's `tasks_root`.",
    )
    testing: TestingSettings = section(TestingSettings, "How the project is checked.")
    worker: RoleSettings = section(RoleSettings, "Who works on tasks.")
    reviewer: RoleSettings = section(RoleSettings, "Who reviews them.")
    model_fallback: Literal["inherit", "fail"] = Field(
        default="inherit",
        description="When a model is unavailable, the agent's own stands in; or the task fails.",
    )
    quality_gate: QualityGateSettings = section(QualityGateSettings, "A last review of each task.")
    notepad: NotepadSettings = section(NotepadSettings, "What workers are told of others' finds.")
    standards: StandardsSettings = section(
        StandardsSettings, "What all work must meet. A plain list here is `rules`."
    )
    standards_overrides: dict[str, StandardsSettings] = Field(
        default_factory=dict, description="Other docs or rules for the tasks of an area, by its name."
    )
    reference_docs: dict[str, str] = Field(
        default_factory=dict, description="Files that agents read when they need them, by topic."
    )
    never_load: Texts = Field(default=(), description="Files that agents are told not to read.")
    protected_docs: Texts = Field(
        default=(),
        description="Files, folders or globs, from the project root, in which a worker's edits are undone.",
    )
    context: ContextSettings = section(ContextSettings, "Limits on the worker's loop.")

    @field_validator("task_areas")
    @classmethod
    def _at_least_one_area(cls, areas: dict[str, AreaSettings]) -> dict[str, AreaSettings]:
        return areas or _default_areas()
