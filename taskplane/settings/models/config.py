"""Every setting that has an effect. The keys that have none are listed in `ignored_keys`.

The journal stores a `Config` and reads it back in later releases, so a new field needs a default. A model's
name, docstring and field descriptions are published in the JSON Schema.
"""

from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from taskplane.settings.models.agents import (
    Budget,
    Categories,
    CommandAgent,
    Notepad,
    QualityGate,
    RateLimit,
    RoleSettings,
    Roster,
    Standards,
    Supervisor,
)
from taskplane.settings.models.features import Cluster, Diagnostics, Extension, Point
from taskplane.settings.models.values import (
    NO_NULL,
    AgentName,
    Amount,
    Count,
    IdPrefix,
    OptionalProjectPath,
    OptionalText,
    Percent,
    PositiveAmount,
    PositiveCount,
    ProjectPath,
    RepoId,
    Switch,
    Texts,
    TmuxName,
    section,
)
from taskplane.util.errors import UserError
from taskplane.util.model import Model

Schedule = Literal["eager", "waves"]
SizeWeights = dict[Literal["S", "M", "L"], PositiveAmount]

DEFAULT_AREA = "general"
DEFAULT_TASKS_FOLDER = "taskplane-tasks"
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


class Area(Model):
    path: ProjectPath = Field(description="The folder that holds the task folders.")
    prefix: IdPrefix = Field(default="TP", description="What the IDs of new tasks start with.")
    context: OptionalProjectPath = Field(default="", description="A file of background for its tasks.")
    repo_id: RepoId = Field(default="", description="In a workspace, the repository of tasks that name none.")


def area_at(folder: str) -> Area:
    return Area(path=folder, context=f"{folder}/CONTEXT.md")


def _default_areas() -> dict[str, Area]:
    return {DEFAULT_AREA: area_at(DEFAULT_TASKS_FOLDER)}


def _default_weights() -> SizeWeights:
    return {"S": 1, "M": 2, "L": 4}


class Testing(Model):
    commands: dict[str, str] = Field(
        default_factory=dict,
        description="The project's checks, by name. They verify merges when `merge.verify` is empty.",
    )


class Context(Model):
    max_worker_iterations: PositiveCount = Field(
        default=20, description="The most calls of the worker between two reviews, in one attempt."
    )
    no_progress_limit: PositiveCount = Field(
        default=3, description="How many calls in a row may make no progress."
    )
    max_review_cycles: Count = Field(
        default=2, description="How often one review may send the work back before the task is held."
    )
    warn_percent: Percent = Field(
        default=70, description="At this fill of its context, the worker is told to wrap up."
    )
    kill_percent: Percent = Field(default=85, description="At this fill, a fresh call takes over.")
    worker_context_window: Count = Field(default=0, description="In tokens. 0: that of the worker's model.")
    max_worker_minutes: PositiveAmount | None = Field(
        default=None, description="If set, it wins over `failure.maxWorkerMinutes`."
    )


class TaskRunner(Model):
    task_areas: dict[str, Area] = Field(
        default_factory=_default_areas,
        description="Where task folders are, by the name of each area. Unset: the area `general` in "
        "`taskplane-tasks`, or in a workspace's `tasks_root`.",
    )
    testing: Testing = section(Testing, "How the project is checked.")
    worker: RoleSettings = section(RoleSettings, "Who works on tasks.")
    reviewer: RoleSettings = section(RoleSettings, "Who reviews them.")
    model_fallback: Literal["inherit", "fail"] = Field(
        default="inherit",
        description="When a model is unavailable, the agent's own stands in; or the task fails.",
    )
    quality_gate: QualityGate = section(QualityGate, "A last review of each task.")
    notepad: Notepad = section(Notepad, "What workers are told of others' finds.")
    standards: Standards = section(Standards, "What all work must meet. A plain list here is `rules`.")
    standards_overrides: dict[str, Standards] = Field(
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
    context: Context = section(Context, "Limits on the worker's loop.")

    @field_validator("task_areas")
    @classmethod
    def _at_least_one_area(cls, areas: dict[str, Area]) -> dict[str, Area]:
        return areas or _default_areas()


class Lanes(Model):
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


class Dependencies(Model):
    source: Literal["prompt", "agent"] = Field(
        default="prompt", description="`agent` lets an area's `dependencies.json` win over `PROMPT.md`."
    )
    cache: Switch = Field(
        default=True,
        description="Under `source: prompt`, whether to warn of edges that only `dependencies.json` has.",
    )


class Assignment(Model):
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


class Merge(RoleSettings):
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


class Verification(Model):
    mode: Literal["permissive", "strict"] = Field(
        default="strict",
        description="`strict` stops a batch whose base fails a check. `permissive` is `--allow-red-base`.",
    )
    require_checks: Switch = Field(
        default=False,
        description="Whether nothing lands in a repository that has no check. "
        "Unset: true if the config itself says `mode: strict`.",
    )
    flaky_reruns: Count = Field(default=1, description="How often a check with a new failure is run again.")

    @model_validator(mode="before")
    @classmethod
    def _strict_requires_checks(cls, data: object) -> object:
        if not isinstance(data, dict) or data.keys() & {"requireChecks", "require_checks"}:
            return data
        return data | {"requireChecks": True} if data.get("mode") == "strict" else data


class Worktrees(Model):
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


class PreWarm(Model):
    auto_detect: Switch = Field(
        default=False, description="Add the install command that the lock file suggests to the setup."
    )
    commands: dict[str, str] = Field(default_factory=dict, description="More setup commands, by name.")
    always: Texts = Field(
        default=(), description="Commands, or names of those, that run before every attempt and verification."
    )


class Failure(Model):
    on_task_failure: Literal["skip-dependents", "stop-wave", "stop-all"] = Field(
        default="skip-dependents", description="What a failed task stops."
    )
    on_merge_failure: Literal["pause", "abort"] = Field(
        default="pause", description="Whether an unresolved conflict holds its task alone, or ends the batch."
    )
    max_retries: Count = Field(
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


class Monitoring(Model):
    poll_interval: PositiveAmount = Field(
        default=5, description="Seconds between looks at the config, the disk and quiet lanes."
    )


class Orchestrator(Model):
    orchestrator: Lanes = section(Lanes, "Lanes and their names.")
    dependencies: Dependencies = section(Dependencies, "Where edges come from.")
    assignment: Assignment = section(Assignment, "Which task starts next.")
    merge: Merge = section(Merge, "How a finished task lands.")
    verification: Verification = section(Verification, "How checks are judged.")
    worktrees: Worktrees = section(Worktrees, "How worktrees are prepared.")
    pre_warm: PreWarm = section(PreWarm, "More setup, beside that of `worktrees`.")
    failure: Failure = section(Failure, "What happens when a task goes wrong.")
    supervisor: Supervisor = section(Supervisor, "How the batch recovers.")
    budget: Budget = section(Budget, "Limits on cost, in US dollars.")
    rate_limit: RateLimit = section(RateLimit, "What happens at a rate limit.")
    monitoring: Monitoring = section(Monitoring, "How lanes are watched.")


class RepoSettings(Model):
    """A key that is not set is taken from `merge` or `worktrees`."""

    verify: Texts | None = Field(
        default=None, description="Its checks, in the place of `merge.verify`. `[]`: none."
    )
    setup: Texts | None = Field(
        default=None, description="Its setup commands. If set, nothing of `preWarm` runs in it."
    )
    before_task: Texts | None = Field(default=None, description="Commands that run before each attempt.")
    before_verify: Texts | None = Field(default=None, description="Commands that run before its checks.")
    teardown: Texts | None = Field(default=None, description="Commands that run before a worktree goes.")
    copy_files: Texts | None = Field(default=None, description="Untracked files to copy in.")
    link_files: tuple[ProjectPath, ...] | None = Field(default=None, description="Untracked files to link.")
    caches: Texts | None = Field(default=None, description="Ignored files that stay between checks.")
    needs: Annotated[tuple[RepoId, ...], NO_NULL] = Field(
        default=(),
        description="The repositories that its build or its checks read. "
        "Its checks also run when one of those changes.",
    )


class WorkspaceSettings(Model):
    repos: dict[str, RepoSettings] = Field(
        default_factory=dict, description="What differs in a repository, by its ID."
    )


class Config(Model):
    """The settings of a Taskplane project."""

    config_version: Annotated[PositiveCount, Field(le=1)] = Field(
        default=1, description="The version of this format."
    )
    agents: dict[str, CommandAgent] = Field(
        default_factory=dict, description="Programs of your own that act as agents, by name."
    )
    default_agent: AgentName = Field(
        default=None, description="The agent for a role that names none. Unset: the first known CLI on PATH."
    )
    roles: dict[str, RoleSettings] = Field(
        default_factory=dict,
        description="Who fills the roles that plan and validate, and the project's own, by each role's name.",
    )
    roster: Roster = section(Roster, "What the planner and the supervisor are told of the roles.")
    categories: Categories = section(Categories, "How the kind of a task decides who works on it.")
    task_runner: TaskRunner = section(TaskRunner, "How one task is worked on.")
    orchestrator: Orchestrator = section(Orchestrator, "How a batch is run.")
    cluster: Cluster = section(Cluster, "Lanes on other machines.")
    workspace: WorkspaceSettings = section(
        WorkspaceSettings,
        "What differs in the repositories of a workspace, by ID. "
        "A key that is not set is taken from `merge` or `worktrees`.",
    )
    diagnostics: Diagnostics = section(Diagnostics, "What finds errors in the code.")
    extensions: dict[str, Extension] = Field(
        default_factory=dict, description="What advises a project in a workspace, by names of your choice."
    )

    def area_named(self, wanted: str | None) -> str:
        """Return the proper name of an area, matched in any case. For None, return the first area's."""
        areas = self.task_runner.task_areas
        for name in areas:
            if wanted is None or name.lower() == wanted.lower():
                return name
        raise UserError(f"no area is called {wanted}", hint=f"pass --area with one of: {', '.join(areas)}")

    def extensions_at(self, point: Point) -> dict[str, Extension]:
        return {
            name: extension
            for name, extension in self.extensions.items()
            if extension.at == point and (extension.command or extension.role)
        }

    def of_repo(self, repo: str) -> RepoSettings:
        return self.workspace.repos.get(repo) or RepoSettings()

    def checks_in(self, repo: str) -> tuple[str, ...]:
        verify = self.of_repo(repo).verify
        return self.verify_commands if verify is None else tuple(filter(str.strip, verify))

    def test_commands_in(self, repo: str) -> dict[str, str]:
        """Return the named test commands, or none if the repository has checks of its own."""
        return self.task_runner.testing.commands if self.of_repo(repo).verify is None else {}

    def worktrees_in(self, repo: str) -> Worktrees:
        """Return the worktree settings, overridden by the repository's own."""
        own = self.of_repo(repo).model_dump(by_alias=False, exclude_none=True, exclude={"verify", "needs"})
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

    def allowing_red_base(self) -> "Config":
        permissive = self.orchestrator.verification.model_copy(update={"mode": "permissive"})
        orchestrator = self.orchestrator.model_copy(update={"verification": permissive})
        return self.model_copy(update={"orchestrator": orchestrator})

    def check_not_blank(self) -> None:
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
