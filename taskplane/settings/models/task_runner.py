"""The `taskRunner` section of the config: where tasks are, and how one task is worked on."""

from typing import Literal

from pydantic import Field, field_validator

from taskplane.settings.models import values as v
from taskplane.settings.models.agents import RoleSettings, StandardsSettings
from taskplane.settings.models.values import section, setting
from taskplane.util.model import Model

DEFAULT_AREA = "general"
DEFAULT_TASKS_FOLDER = "taskplane-tasks"


class AreaSettings(Model):
    path: v.ProjectPath = Field(description="The folder that holds the task folders.")
    prefix: v.IdPrefix = setting("TP", "What the IDs of new tasks start with.")
    context: v.OptionalProjectPath = setting("", "A file of background for its tasks.")
    repo_id: v.OptionalRepoId = setting("", "In a workspace, the repository of tasks that name none.")


def area_at(folder: str) -> AreaSettings:
    return AreaSettings(path=folder, context=f"{folder}/CONTEXT.md")


def _default_areas() -> dict[str, AreaSettings]:
    return {DEFAULT_AREA: area_at(DEFAULT_TASKS_FOLDER)}


class TestingSettings(Model):
    commands: dict[str, str] = section(
        dict, "The project's checks, by name. They verify merges when `merge.verify` is empty."
    )


class ContextSettings(Model):
    max_worker_iterations: v.PositiveCount = setting(
        20, "The most calls of the worker between two reviews, in one attempt."
    )
    no_progress_limit: v.PositiveCount = setting(3, "How many calls in a row may make no progress.")
    max_review_cycles: v.NonNegativeCount = setting(
        2, "How often one review may send the work back before the task is held."
    )
    warn_percent: v.Percent = setting(70, "At this context usage, the worker is told to wrap up.")
    kill_percent: v.Percent = setting(85, "At this context usage, the call ends and a fresh one continues.")
    worker_context_window: v.NonNegativeCount = setting(0, "In tokens. 0: that of the worker's model.")
    max_worker_minutes: v.PositiveAmount | None = setting(
        None, "If set, it wins over `failure.maxWorkerMinutes`."
    )


class QualityGateSettings(Model):
    enabled: v.Switch = setting(False, "Whether every task ends with a review of the whole.")
    review_model: v.ModelName = setting("", "Its model, if not the reviewer's.")
    max_review_cycles: v.PositiveCount = setting(
        2, "The task is held once the gate has failed this often, or the fixes are used up."
    )
    max_fix_cycles: v.NonNegativeCount = setting(
        1, "How often the worker may fix its findings; at most `maxReviewCycles` less one."
    )
    pass_threshold: Literal["no_critical", "no_important", "all_clear"] = setting(
        "no_critical",
        "A CRITICAL finding fails it. Under `no_important`, so do three MAJOR ones; under `all_clear`, any.",
    )


class NotepadSettings(Model):
    max_prompt_chars: v.NonNegativeCount = setting(
        4000, "How many characters of the notepad a worker's prompt may hold. 0: none."
    )


class TaskRunnerSettings(Model):
    task_areas: dict[str, AreaSettings] = section(
        _default_areas,
        "Where task folders are, by the name of each area. Unset: the area `general` in "
        "`taskplane-tasks`, or in a workspace's `tasks_root`.",
    )
    testing: TestingSettings = section(TestingSettings, "How the project is checked.")
    worker: RoleSettings = section(RoleSettings, "Who works on tasks.")
    reviewer: RoleSettings = section(RoleSettings, "Who reviews them.")
    model_fallback: Literal["inherit", "fail"] = setting(
        "inherit", "When a model is unavailable, fall back to the agent's own, or fail the task."
    )
    quality_gate: QualityGateSettings = section(QualityGateSettings, "A last review of each task.")
    notepad: NotepadSettings = section(NotepadSettings, "What workers are told of each other's notes.")
    standards: StandardsSettings = section(
        StandardsSettings, "What all work must meet. A plain list here is `rules`."
    )
    standards_overrides: dict[str, StandardsSettings] = section(
        dict, "Other docs or rules for the tasks of an area, by its name."
    )
    reference_docs: dict[str, str] = section(dict, "Files that agents read when they need them, by topic.")
    never_load: v.Texts = setting((), "Files that agents are told not to read.")
    protected_docs: v.Texts = setting(
        (), "Files, folders or globs, from the project root, in which a worker's edits are undone."
    )
    context: ContextSettings = section(ContextSettings, "Limits on the worker's loop.")

    @field_validator("task_areas")
    @classmethod
    def _at_least_one_area(cls, areas: dict[str, AreaSettings]) -> dict[str, AreaSettings]:
        return areas or _default_areas()
