"""The config that a new project starts with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from taskplane.settings.files.documents import json_text
from taskplane.settings.files.init_defaults import load_init_defaults
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.config import (
    DEFAULT_AREA,
    Area,
    Config,
    Merge,
    Orchestrator,
    PreWarm,
    TaskRunner,
    Testing,
    Worktrees,
    area_at,
)
from taskplane.util.errors import UserError
from taskplane.util.roots import SOLE_REPOSITORY


def starter_area(folder: str) -> Area:
    try:
        return area_at(folder)
    except ValidationError:
        raise UserError(
            f"--tasks-root must be a path inside the project, relative to its root; found {folder!r}",
            hint="for example, `taskplane init --tasks-root docs/tasks`",
        ) from None


@dataclass(frozen=True)
class Toolchain:
    """What was detected in one repository."""

    test_commands: dict[str, str] = field(default_factory=dict)  # By their names.
    installs: bool = False  # By the commands that its lock files imply.
    setup: tuple[str, ...] | None = None  # In the place of those.
    copies: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()  # Venvs that a worktree would not get by their names.
    caches: tuple[str, ...] = ()


def starter_config(area: Area, agent: str | None, toolchains: Mapping[str, Toolchain], *, full: bool) -> str:
    """The text of the file: what is particular to the project, or with `full` every setting."""
    saved, sole = load_init_defaults(), toolchains.get(SOLE_REPOSITORY, Toolchain())
    config = Config(
        default_agent=agent,
        task_runner=TaskRunner(
            task_areas={DEFAULT_AREA: area},
            testing=Testing(commands=sole.test_commands),
            worker=RoleSettings(model=saved.worker_model, thinking=saved.worker_thinking),
            reviewer=RoleSettings(model=saved.reviewer_model, thinking=saved.reviewer_thinking),
        ),
        orchestrator=Orchestrator(
            merge=Merge(model=saved.merge_model, thinking=saved.merge_thinking),
            pre_warm=PreWarm(auto_detect=any(each.installs for each in toolchains.values())),
            worktrees=Worktrees(
                copy_files=sole.copies,
                link_files=sole.environments,
                setup=sole.setup or (),
                caches=sole.caches,
            ),
        ),
    )
    data: dict[str, Any] = {"configVersion": config.config_version}
    data |= config.model_dump(mode="json", exclude_defaults=not full)
    areas = {"taskAreas": {DEFAULT_AREA: area.model_dump(mode="json")}}
    data["taskRunner"] = areas | data.get("taskRunner", {})
    data.setdefault("workspace", {})["repos"] = {
        repo: {
            "verify": list(each.test_commands.values()),
            "setup": each.setup,
            "copyFiles": each.copies or None,
            "linkFiles": each.environments or None,
            "caches": each.caches or None,
        }
        for repo, each in toolchains.items()
        if each.test_commands and repo != SOLE_REPOSITORY
    }
    return json_text(_without_blanks(data))


def _without_blanks(value: Any) -> Any:
    """A blank in the project's file would hide the preference of whoever runs it."""
    if isinstance(value, dict):
        kept = {name: _without_blanks(item) for name, item in value.items()}
        return {name: item for name, item in kept.items() if item not in ("", None, {})}
    return int(value) if isinstance(value, float) and value.is_integer() else value
