"""The `orchestrator` section of the config: how a batch is scheduled, merged and recovered."""

from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from taskplane.settings.models.agents import (
    BudgetSettings,
    RateLimitSettings,
    RoleSettings,
    SupervisorSettings,
)
from taskplane.settings.models.values import (
    NO_NULL,
    Amount,
    NonNegativeCount,
    OptionalText,
    PositiveAmount,
    PositiveCount,
    ProjectPath,
    Switch,
    Texts,
    TmuxName,
    section,
)
from taskplane.util.model import Model

Schedule = Literal["eager", "waves"]
SizeWeights = dict[Literal["S", "M", "L"], PositiveAmount]
MAX_LANES = 256
LOCK_FILES = (
    "*.lock",
    "*.lockb",
    "*-lock.json",
    "*-lock.yaml",
    "go.sum",
    "requirements*.txt",
    "constraints.txt",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pnpm-workspace.yaml",
    ".npmrc",
    "*.patch",
    "*.prisma",
)


class LaneSettings(Model):
    max_lanes: Annotated[PositiveCount, Field(le=MAX_LANES)] = Field(
        default=3, description="How many workers run at once."
    )
    schedule: Schedule = Field(
        default="eager",
        description="`eager` starts a task once its dependencies have landed; `waves` waits for each wave.",
    )
    tmux_socket: TmuxName = Field(
        default="taskplane", description="The socket for `tmux -L`. `default` is your own tmux server."
    )
    worktree_location: Literal["subdirectory", "sibling"] = Field(
        default="subdirectory", description="Whether `.worktrees/` is in the repository or beside it."
    )
    session_prefix: TmuxName = Field(default="orch", description="What tmux session names start with.")
    integration: Literal["manual", "supervised", "auto"] = Field(
        default="manual",
        description="`supervised` asks whether to integrate a completed batch; `auto` does if all is green.",
    )
    keep_awake: Switch = Field(default=True, description="Whether a working batch keeps the machine awake.")
    operator_id: OptionalText = Field(
        default="", description="Your name in branch names. Empty: your login name."
    )


class DependencySettings(Model):
    source: Literal["prompt", "agent"] = Field(
        default="prompt", description="`agent` lets an area's `dependencies.json` win over `PROMPT.md`."
    )
    cache: Switch = Field(
        default=True,
        description="Under `source: prompt`, whether to warn of edges that only `dependencies.json` has.",
    )


def _default_weights() -> SizeWeights:
    return {"S": 1, "M": 2, "L": 4}


class AssignmentSettings(Model):
    strategy: Literal["affinity-first", "round-robin", "load-balanced"] = Field(
        default="affinity-first",
        description="`affinity-first` orders tasks that name the same source file; the others ignore scopes.",
    )
    size_weights: SizeWeights = Field(
        default_factory=_default_weights,
        description="How long a task of each size takes, relative to the others.",
    )

    @field_validator("size_weights")
    @classmethod
    def _fill_missing_sizes(cls, weights: SizeWeights) -> SizeWeights:
        return _default_weights() | weights


class MergeSettings(RoleSettings):
    verify: Texts = Field(
        default=(), description="Shell commands that must pass on the merged tree before a task lands."
    )
    timeout_minutes: PositiveAmount = Field(
        default=90,
        description="How long each check, worktree command, commit or call of the merger may take.",
    )
    order: Literal["fewest-files-first", "sequential"] = Field(
        default="fewest-files-first",
        description="The order within a stack. `sequential`: as the tasks finished.",
    )
    union_files: Texts = Field(
        default=(
            "CHANGELOG",
            "CHANGELOG.md",
            "CHANGELOG.rst",
            "CHANGELOG.txt",
            "CHANGES.md",
            "CHANGES.rst",
            "CONTEXT.md",
        ),
        description="Files in which lines that both sides added are all kept. "
        "Globs, matched from the right in any case.",
    )


class VerificationSettings(Model):
    mode: Literal["permissive", "strict"] = Field(
        default="strict",
        description="`strict` stops a batch whose base fails a check. `permissive` is `--allow-red-base`.",
    )
    require_checks: Switch = Field(
        default=False,
        description="Whether nothing lands in a repository that has no check. "
        "Unset: true if the config itself says `mode: strict`.",
    )
    flaky_reruns: NonNegativeCount = Field(
        default=1, description="How often a check with a new failure is run again."
    )

    @model_validator(mode="before")
    @classmethod
    def _strict_requires_checks(cls, data: object) -> object:
        if not isinstance(data, dict) or data.keys() & {"requireChecks", "require_checks"}:
            return data
        return data | {"requireChecks": True} if data.get("mode") == "strict" else data


class WorktreeSettings(Model):
    copy_files: Texts = Field(default=(), description="Untracked files to copy in, as gitignore patterns.")
    link_files: Annotated[tuple[ProjectPath, ...], NO_NULL] = Field(
        default=(), description="Untracked files or folders to link to, as globs. A venv is copied."
    )
    setup: Texts = Field(default=(), description="Commands that make a new worktree usable.")
    caches: Texts = Field(
        default=(),
        description="Ignored files that stay between checks, as gitignore patterns. "
        "Name only what its tool keeps up to date, such as Cargo's `target/`.",
    )
    lock_files: Texts = Field(
        default=LOCK_FILES, description="Setup runs again when a file with one of these names changes."
    )
    before_task: Texts = Field(default=(), description="Commands that run in a lane before each attempt.")
    before_verify: Texts = Field(default=(), description="Commands that run before each verification.")
    teardown: Texts = Field(default=(), description="Commands that run before a worktree is removed.")
    max_file_mib: PositiveAmount = Field(
        default=50,
        alias="maxFileMiB",
        description="The size of the largest new file that may land, unless LFS takes it.",
    )
    skip_hooks: Switch = Field(default=False, description="Whether the runner commits without git's hooks.")
    skip_signing: Switch = Field(default=False, description="Whether Taskplane's commits go unsigned.")


class PreWarmSettings(Model):
    auto_detect: Switch = Field(
        default=False, description="Add the install command that the lock file suggests to the setup."
    )
    commands: dict[str, str] = Field(default_factory=dict, description="More setup commands, by name.")
    always: Texts = Field(
        default=(), description="Commands, or names of those, that run before every attempt and verification."
    )


class FailureSettings(Model):
    on_task_failure: Literal["skip-dependents", "stop-wave", "stop-all"] = Field(
        default="skip-dependents", description="What a failed task stops."
    )
    on_merge_failure: Literal["pause", "abort"] = Field(
        default="pause", description="Whether an unresolved conflict holds its task alone, or ends the batch."
    )
    max_retries: NonNegativeCount = Field(
        default=3,
        description="How often a task is restarted or sent back by the merge queue before its guided "
        "attempt. 0 turns that off too.",
    )
    stall_timeout: PositiveAmount = Field(
        default=60, description="Minutes in which an agent may print nothing and change no file."
    )
    max_worker_minutes: PositiveAmount = Field(
        default=120, description="How long one call of a worker, a reviewer or the supervisor may take."
    )
    abort_grace_period: Amount = Field(
        default=60, description="Seconds that `orch-abort` gives agents before it kills them."
    )


class MonitoringSettings(Model):
    poll_interval: PositiveAmount = Field(
        default=5, description="Seconds between looks at the config, the disk and quiet lanes."
    )


class OrchestratorSettings(Model):
    orchestrator: LaneSettings = section(LaneSettings, "Lanes and their names.")
    dependencies: DependencySettings = section(DependencySettings, "Where edges come from.")
    assignment: AssignmentSettings = section(AssignmentSettings, "Which task starts next.")
    merge: MergeSettings = section(MergeSettings, "How a finished task lands.")
    verification: VerificationSettings = section(VerificationSettings, "How checks are judged.")
    worktrees: WorktreeSettings = section(WorktreeSettings, "How worktrees are prepared.")
    pre_warm: PreWarmSettings = section(PreWarmSettings, "More setup, beside that of `worktrees`.")
    failure: FailureSettings = section(FailureSettings, "What happens when a task goes wrong.")
    supervisor: SupervisorSettings = section(SupervisorSettings, "How the batch recovers.")
    budget: BudgetSettings = section(BudgetSettings, "Limits on cost, in US dollars.")
    rate_limit: RateLimitSettings = section(RateLimitSettings, "What happens at a rate limit.")
    monitoring: MonitoringSettings = section(MonitoringSettings, "How lanes are watched.")
