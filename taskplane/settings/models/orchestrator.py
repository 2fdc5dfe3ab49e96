"""The `orchestrator` section of the config: how a batch is scheduled, merged and recovered."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from taskplane.settings.models import values as v
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.values import section, setting
from taskplane.util.model import Model
from taskplane_supervisor.autonomy import Autonomy

Schedule = Literal["eager", "waves"]
SizeWeights = dict[Literal["S", "M", "L"], v.PositiveAmount]
MAX_LANES = 256
_LOCKS = ("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "go.sum", "requirements*.txt", "constraints.txt")
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "pnpm-workspace.yaml")
_SETUP_INPUTS = (*_LOCKS, *_MANIFESTS, ".npmrc", "*.patch", "*.prisma")
_CHANGELOGS = ("CHANGELOG", "CHANGELOG.md", "CHANGELOG.rst", "CHANGELOG.txt", "CHANGES.md", "CHANGES.rst")


class LaneSettings(Model):
    max_lanes: Annotated[v.PositiveCount, Field(le=MAX_LANES)] = setting(3, "How many workers run at once.")
    schedule: Schedule = setting(
        "eager", "`eager` starts a task once its dependencies have finished; `waves` waits for each wave."
    )
    tmux_socket: v.TmuxName = setting(
        "taskplane", "The socket for `tmux -L`. `default` is your own tmux server."
    )
    worktree_location: Literal["subdirectory", "sibling"] = setting(
        "subdirectory", "Whether `.worktrees/` is in the repository or beside it."
    )
    session_prefix: v.TmuxName = setting("orch", "What tmux session names start with.")
    integration: Literal["manual", "supervised", "auto"] = setting(
        "manual", "`supervised` asks whether to integrate a completed batch; `auto` does if all is green."
    )
    keep_awake: v.Switch = setting(True, "Whether a working batch keeps the machine awake.")
    operator_id: v.OptionalText = setting("", "Your name in branch names. Empty: your login name.")


class DependencySettings(Model):
    source: Literal["prompt", "agent"] = setting(
        "prompt", "`agent` lets an area's `dependencies.json` win over `PROMPT.md`."
    )
    cache: v.Switch = setting(
        True, "Under `source: prompt`, whether to warn of dependencies that only `dependencies.json` has."
    )


def _default_weights() -> SizeWeights:
    return {"S": 1, "M": 2, "L": 4}


class AssignmentSettings(Model):
    strategy: Literal["affinity-first", "exclusive", "round-robin", "load-balanced"] = setting(
        "affinity-first",
        "`affinity-first` prefers tasks that share no source file with running ones. With `exclusive`, "
        "such tasks never overlap. The others ignore file scopes.",
    )
    early_start_depth: v.NonNegativeCount = setting(
        4, "How long a chain of finished but unchecked tasks a dependent may start on. 0: none."
    )
    size_weights: SizeWeights = section(
        _default_weights, "How long a task of each size takes, relative to the others."
    )

    @field_validator("size_weights")
    @classmethod
    def _fill_missing_sizes(cls, weights: SizeWeights) -> SizeWeights:
        return _default_weights() | weights


def _check_placeholders(template: str) -> str:
    if unknown := {*re.findall(r"\{(\w*)\}", template)} - {"id", "title", "type"}:
        raise ValueError(f"{{{min(unknown)}}} is not one of {{id}}, {{title}} and {{type}}")
    return template


CommitSubject = Annotated[str, AfterValidator(_check_placeholders)]


class MergeSettings(RoleSettings):
    verify: v.Texts = setting((), "Shell commands that must pass on the merged tree before a task lands.")
    timeout_minutes: v.PositiveAmount = setting(
        90, "How long each check, worktree command, commit or call of the merger may take."
    )
    order: Literal["fewest-files-first", "sequential"] = setting(
        "fewest-files-first", "The order within a stack. `sequential`: as the tasks finished."
    )
    union_files: v.Texts = setting(
        (*_CHANGELOGS, "CONTEXT.md"),
        "Files in which lines that both sides added are all kept. Globs, matched from the right in any case.",
    )
    squash: v.Switch = setting(
        False, "Whether integration makes one commit for each task. `init` turns it on."
    )
    commit_subject: CommitSubject = setting(
        "",
        "The subject of a task's commit, with `{id}`, `{title}` and `{type}`. "
        "Empty: `{type}: {title}` where the repository uses Conventional Commits, and otherwise `{title}`.",
    )


class VerificationSettings(Model):
    mode: Literal["permissive", "strict"] = setting(
        "strict", "`strict` stops a batch whose base fails a check. `permissive` is `--allow-red-base`."
    )
    require_checks: v.Switch = setting(
        False,
        "Whether nothing lands in a repository that has no check. "
        "Unset: true if the config itself says `mode: strict`.",
    )
    flaky_reruns: v.NonNegativeCount = setting(1, "How often a check with a new failure is run again.")

    @model_validator(mode="before")
    @classmethod
    def _strict_requires_checks(cls, data: object) -> object:
        if not isinstance(data, dict) or data.keys() & {"requireChecks", "require_checks"}:
            return data
        return data | {"requireChecks": True} if data.get("mode") == "strict" else data


class WorktreeSettings(Model):
    copy_files: v.Texts = setting((), "Untracked files to copy in, as gitignore patterns.")
    link_files: Annotated[tuple[v.ProjectPath, ...], v.NO_NULL] = setting(
        (), "Untracked files or folders to link to, as globs. A venv is copied."
    )
    setup: v.Texts = setting((), "Commands that make a new worktree usable.")
    caches: v.Texts = setting(
        (),
        "Ignored files that stay between checks, as gitignore patterns. "
        "Name only what its tool keeps up to date, such as Cargo's `target/`.",
    )
    lock_files: v.Texts = setting(
        _SETUP_INPUTS, "Setup runs again when a file with one of these names changes."
    )
    before_task: v.Texts = setting((), "Commands that run in a lane before each attempt.")
    before_verify: v.Texts = setting((), "Commands that run before each verification.")
    teardown: v.Texts = setting((), "Commands that run before a worktree is removed.")
    max_file_mib: v.PositiveAmount = Field(
        default=50,
        alias="maxFileMiB",
        description="The size of the largest new file that may land, unless LFS takes it.",
    )
    skip_hooks: v.Switch = setting(False, "Whether the runner commits without git's hooks.")
    skip_signing: v.Switch = setting(False, "Whether Taskplane's commits go unsigned.")


class PreWarmSettings(Model):
    auto_detect: v.Switch = setting(
        False, "Add the install command that the lock file suggests to the setup."
    )
    commands: dict[str, str] = section(dict, "More setup commands, by name.")
    always: v.Texts = setting(
        (), "Commands, or names of those, that run before every attempt and verification."
    )


class FailureSettings(Model):
    on_task_failure: Literal["skip-dependents", "stop-wave", "stop-all"] = setting(
        "skip-dependents", "What a failed task stops."
    )
    on_merge_failure: Literal["pause", "abort"] = setting(
        "pause", "Whether an unresolved conflict holds its task alone, or ends the batch."
    )
    max_retries: v.NonNegativeCount = setting(
        3,
        "How often a task is restarted or sent back by the merge queue before its guided "
        "attempt. 0 turns that off too.",
    )
    stall_timeout: v.PositiveAmount = setting(
        30,
        "Minutes in which an agent may print nothing and change no file. "
        "A worker that prints but changes no file is stalled after twice this time.",
    )
    max_worker_minutes: v.PositiveAmount = setting(
        120, "How long one call of a worker, a reviewer or the supervisor may take."
    )
    abort_grace_period: v.Amount = setting(60, "Seconds that `orch-abort` gives agents before it kills them.")


class MonitoringSettings(Model):
    poll_interval: v.PositiveAmount = setting(
        5, "Seconds between polls of the config, the disk and quiet lanes."
    )


class SupervisorSettings(RoleSettings):
    autonomy: Autonomy = setting("supervised", "Which recovery actions are taken without asking.")
    notify: v.OptionalText = setting(
        "", "A shell command that gets JSON on stdin when the batch needs you or ends."
    )


DEFAULT_TASK_USD = 50


class BudgetSettings(Model):
    batch_usd: v.PositiveAmount | None = setting(None, "The most that a batch may cost.")
    task_usd: v.PositiveAmount | None = setting(
        DEFAULT_TASK_USD, "The most that one task may cost. `null` means no limit."
    )


class RateLimitSettings(Model):
    fallback_agent: v.OptionalAgentName = setting(None, "The agent to use while another is rate-limited.")
    backoff_seconds: v.PositiveAmount = setting(
        30,
        "The first wait, where a limit names no reset time or the network is lost. Each next one is doubled.",
    )
    max_backoff_minutes: v.PositiveAmount = setting(30, "The longest such wait.")


class OrchestratorSettings(Model):
    orchestrator: LaneSettings = section(LaneSettings, "Lanes and their names.")
    dependencies: DependencySettings = section(DependencySettings, "Where dependencies come from.")
    assignment: AssignmentSettings = section(AssignmentSettings, "Which task starts next.")
    merge: MergeSettings = section(MergeSettings, "How a finished task lands.")
    verification: VerificationSettings = section(
        VerificationSettings, "How the results of checks are treated."
    )
    worktrees: WorktreeSettings = section(WorktreeSettings, "How worktrees are prepared.")
    pre_warm: PreWarmSettings = section(PreWarmSettings, "More setup, in addition to that of `worktrees`.")
    failure: FailureSettings = section(FailureSettings, "What happens when a task goes wrong.")
    supervisor: SupervisorSettings = section(SupervisorSettings, "How the batch recovers.")
    budget: BudgetSettings = section(BudgetSettings, "Limits on cost, in US dollars.")
    rate_limit: RateLimitSettings = section(RateLimitSettings, "What happens at a rate limit.")
    monitoring: MonitoringSettings = section(MonitoringSettings, "How lanes are watched.")
