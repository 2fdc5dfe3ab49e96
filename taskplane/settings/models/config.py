"""`Config`, the root of all settings that have an effect. Keys that have none are in `ignored_keys`.

The journal stores a `Config` and reads it back in later releases, so a new field needs a default. A model's
name, docstring and field descriptions are published in the JSON Schema.
"""

from typing import Annotated

from pydantic import Field

from taskplane.settings.models import features
from taskplane.settings.models import values as v
from taskplane.settings.models.agents import (
    CategorySettings,
    CustomAgentSettings,
    RoleSettings,
    RosterSettings,
)
from taskplane.settings.models.autopilot import AutopilotOptions
from taskplane.settings.models.orchestrator import OrchestratorSettings, WorktreeSettings
from taskplane.settings.models.task_runner import TaskRunnerSettings
from taskplane.settings.models.values import section, setting
from taskplane.util.errors import UserError
from taskplane.util.model import Model


class RepoSettings(Model):
    """A key that is not set is taken from `merge` or `worktrees`."""

    verify: v.Texts | None = setting(None, "Its checks, instead of `merge.verify`. `[]`: none.")
    setup: v.Texts | None = setting(None, "Its setup commands. If set, nothing of `preWarm` runs in it.")
    before_task: v.Texts | None = setting(None, "Commands that run before each attempt.")
    before_verify: v.Texts | None = setting(None, "Commands that run before its checks.")
    teardown: v.Texts | None = setting(None, "Commands that run before a worktree is removed.")
    copy_files: v.Texts | None = setting(None, "Untracked files to copy in.")
    link_files: tuple[v.ProjectPath, ...] | None = setting(None, "Untracked files to link.")
    caches: v.Texts | None = setting(None, "Ignored files that stay between checks.")
    needs: Annotated[tuple[v.OptionalRepoId, ...], v.NO_NULL] = setting(
        (),
        "The repositories that its build or its checks read. Its checks also run when one of those changes.",
    )


class WorkspaceSettings(Model):
    repos: dict[str, RepoSettings] = section(dict, "What differs in a repository, by its ID.")


class Config(Model):
    """The settings of a Taskplane project."""

    config_version: Annotated[v.PositiveCount, Field(le=1)] = setting(1, "The version of this format.")
    agents: dict[str, CustomAgentSettings] = section(
        dict, "Programs of your own that act as agents, by name."
    )
    default_agent: v.OptionalAgentName = setting(
        None, "The agent for a role that names none. Unset: the first known CLI on PATH."
    )
    roles: dict[str, RoleSettings] = section(
        dict, "The agent and model of each planning, validating or custom role, by its name."
    )
    roster: RosterSettings = section(
        RosterSettings, "What the planner and the supervisor are told of the roles."
    )
    categories: CategorySettings = section(
        CategorySettings, "How a task's category chooses its agent and model."
    )
    task_runner: TaskRunnerSettings = section(TaskRunnerSettings, "How one task is worked on.")
    orchestrator: OrchestratorSettings = section(OrchestratorSettings, "How a batch is run.")
    autopilot: AutopilotOptions = section(AutopilotOptions, "How thorough `autopilot` and `plan` are.")
    sandbox: features.SandboxSettings = section(
        features.SandboxSettings, "What agents and checks may reach. Only your preferences can set it."
    )
    cluster: features.ClusterSettings = section(features.ClusterSettings, "Lanes on other machines.")
    workspace: WorkspaceSettings = section(
        WorkspaceSettings,
        "What differs in the repositories of a workspace, by ID. "
        "A key that is not set is taken from `merge` or `worktrees`.",
    )
    diagnostics: features.DiagnosticsSettings = section(
        features.DiagnosticsSettings, "Tools for `taskplane diagnostics`."
    )
    extensions: dict[str, features.ExtensionSettings] = section(
        dict, "Commands or roles that give advice during a cross-repository project, by name."
    )

    def find_area_name(self, wanted: str | None) -> str:
        """Return the proper name of an area, matched in any case. For None, return the first area's."""
        areas = self.task_runner.task_areas
        for name in areas:
            if wanted is None or name.lower() == wanted.lower():
                return name
        raise UserError(f"no area is called {wanted}", hint=f"pass --area with one of: {', '.join(areas)}")

    def extensions_at(self, point: features.ExtensionPoint) -> dict[str, features.ExtensionSettings]:
        return {
            name: extension
            for name, extension in self.extensions.items()
            if extension.at == point and (extension.command or extension.role)
        }

    def repo_settings(self, repo: str) -> RepoSettings:
        return self.workspace.repos.get(repo) or RepoSettings()

    def checks_in(self, repo: str) -> tuple[str, ...]:
        verify = self.repo_settings(repo).verify
        return self.verify_commands if verify is None else tuple(filter(str.strip, verify))

    def test_commands_in(self, repo: str) -> dict[str, str]:
        """Return the named test commands, or none if the repository has checks of its own."""
        return self.task_runner.testing.commands if self.repo_settings(repo).verify is None else {}

    def worktrees_in(self, repo: str) -> WorktreeSettings:
        """Return the worktree settings, overridden by the repository's own."""
        own = self.repo_settings(repo).model_dump(
            by_alias=False, exclude_none=True, exclude={"verify", "needs"}
        )
        return self.orchestrator.worktrees.model_copy(update=own)

    @property
    def may_sign(self) -> bool:
        return not self.orchestrator.worktrees.skip_signing

    @property
    def call_minutes(self) -> float:
        return self.task_runner.context.max_worker_minutes or self.orchestrator.failure.max_worker_minutes

    @property
    def is_strict(self) -> bool:
        return self.orchestrator.verification.mode == "strict"

    @property
    def requires_checks(self) -> bool:
        return self.orchestrator.verification.require_checks

    def with_red_base_allowed(self) -> "Config":
        permissive = self.orchestrator.verification.model_copy(update={"mode": "permissive"})
        orchestrator = self.orchestrator.model_copy(update={"verification": permissive})
        return self.model_copy(update={"orchestrator": orchestrator})

    def without_sandbox(self) -> "Config":
        return self.model_copy(update={"sandbox": self.sandbox.model_copy(update={"enabled": False})})

    def refuse_blank_checks(self) -> None:
        """Raise if a check is an empty command, which would pass whatever the code does."""
        checks = {"orchestrator.merge.verify": self.orchestrator.merge.verify}
        for name, command in self.task_runner.testing.commands.items():
            checks[f"taskRunner.testing.commands.{name}"] = (command,)
        for id, repo in self.workspace.repos.items():
            checks[f"workspace.repos.{id}.verify"] = repo.verify or ()
        for key, commands in checks.items():
            if not all(map(str.strip, commands)):
                hint = f"run `taskplane config {key} 'YOUR TEST COMMAND'`, or remove it from the config"
                raise UserError(f"{key} has an empty command, which would check nothing", hint=hint)

    @property
    def verify_commands(self) -> tuple[str, ...]:
        """The commands that must pass before a task lands, unless its repository has its own."""
        verify = tuple(filter(str.strip, self.orchestrator.merge.verify))
        return verify or tuple(filter(str.strip, self.task_runner.testing.commands.values()))
