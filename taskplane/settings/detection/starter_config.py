"""Builds the config that `init` writes, and stores the models that a user wants in each new project."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from taskplane.settings.files.documents import json_text
from taskplane.settings.files.sources import INIT_DEFAULTS, preferences_source
from taskplane.settings.loading import Settings
from taskplane.settings.models.config import Config
from taskplane.settings.models.task_runner import DEFAULT_AREA, AreaSettings, area_at
from taskplane.settings.models.values import ModelName, Thinking
from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY


def starter_area(folder: str) -> AreaSettings:
    try:
        return area_at(folder)
    except ValidationError:
        raise UserError(
            f"--tasks-root must be a path inside the project, relative to its root; found {folder!r}",
            hint="for example, `taskplane init --tasks-root docs/tasks`",
        ) from None


@dataclass(frozen=True)
class Toolchain:
    """The checks and the worktree setup that were detected in one repository."""

    test_commands: dict[str, str] = field(default_factory=dict)  # Keyed by name.
    installs: bool = False  # Whether setup runs the install commands that the lock files imply.
    setup: tuple[str, ...] | None = None  # Explicit setup commands, used instead of the implied ones.
    copies: tuple[str, ...] = ()  # Gitignore patterns of files to copy into each worktree.
    environments: tuple[str, ...] = ()  # Venvs with unusual names, which a worktree does not get by default.
    caches: tuple[str, ...] = ()


def starter_config(
    area: AreaSettings, agent: str | None, toolchains: Mapping[str, Toolchain], *, full: bool
) -> str:
    """Return the config file's text: only the detected settings, or with `full` the defaults too."""
    saved, single = load_init_defaults(), toolchains.get(SOLE_REPOSITORY, Toolchain())
    runner = {
        "taskAreas": {DEFAULT_AREA: area},
        "testing": {"commands": single.test_commands},
        "worker": {"model": saved.worker_model, "thinking": saved.worker_thinking},
        "reviewer": {"model": saved.reviewer_model, "thinking": saved.reviewer_thinking},
    }
    orchestrator = {
        "merge": {"model": saved.merge_model, "thinking": saved.merge_thinking, "squash": True},
        "preWarm": {"autoDetect": any(toolchain.installs for toolchain in toolchains.values())},
        "worktrees": _worktree_settings(single),
    }
    config = Config.model_validate(
        {"defaultAgent": agent, "taskRunner": runner, "orchestrator": orchestrator}
    )
    data: dict[str, Any] = {"configVersion": config.config_version}
    data |= config.model_dump(mode="json", exclude_defaults=not full, exclude={"sandbox"})
    areas = {"taskAreas": {DEFAULT_AREA: area.model_dump(mode="json")}}
    data["taskRunner"] = areas | data.get("taskRunner", {})
    data.setdefault("workspace", {})["repos"] = {
        repo: {"verify": list(toolchain.test_commands.values()), **_worktree_settings(toolchain)}
        for repo, toolchain in toolchains.items()
        if toolchain.test_commands and repo != SOLE_REPOSITORY
    }
    return json_text(_without_blanks(data))


def _worktree_settings(toolchain: Toolchain) -> dict[str, tuple[str, ...]]:
    """Return the detected settings. An empty `setup` is kept, since it turns off the implied commands."""
    files = {"copyFiles": toolchain.copies, "linkFiles": toolchain.environments, "caches": toolchain.caches}
    setup = {} if toolchain.setup is None else {"setup": toolchain.setup}
    return setup | {key: patterns for key, patterns in files.items() if patterns}


def _without_blanks(value: Any) -> Any:
    """Drop blank values, which would override the user's preferences, and write 3.0 as 3."""
    if isinstance(value, dict):
        kept = {name: _without_blanks(item) for name, item in value.items()}
        return {name: item for name, item in kept.items() if item not in ("", None, {})}
    return int(value) if isinstance(value, float) and value.is_integer() else value


class InitDefaults(Model):
    worker_model: ModelName = ""
    worker_thinking: Thinking = ""
    reviewer_model: ModelName = ""
    reviewer_thinking: Thinking = ""
    merge_model: ModelName = ""
    merge_thinking: Thinking = ""


def load_init_defaults() -> InitDefaults:
    source = preferences_source()
    document = source.parse(source.text())
    try:
        return InitDefaults.model_validate(document.data.get(INIT_DEFAULTS) or {})
    except ValidationError as invalid:
        errors = {(INIT_DEFAULTS, *error["loc"]): error["msg"] for error in invalid.errors()}
        raise UserError.of(
            Problem(f"{'.'.join(map(str, location))}: {message}", source.name, document.lines.get(location))
            for location, message in errors.items()
        ) from None


def save_init_defaults(settings: Settings) -> dict[str, object]:
    runner, merge = settings.config.task_runner, settings.config.orchestrator.merge
    choices = InitDefaults(
        worker_model=runner.worker.model,
        worker_thinking=runner.worker.thinking,
        reviewer_model=runner.reviewer.model,
        reviewer_thinking=runner.reviewer.thinking,
        merge_model=merge.model,
        merge_thinking=merge.thinking,
    ).model_dump()
    source = preferences_source()
    text = source.text()
    source.save(json_text(source.parse(text).data | {INIT_DEFAULTS: choices}, like=text))
    return choices
