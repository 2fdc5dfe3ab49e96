"""A lane on this machine, and the files through which its host and its runner talk."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from pydantic import Field, ValidationError

from taskplane.core.events import AttemptEnded, LaneReport, RunnerReport
from taskplane.core.ref_names import RefNames
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import Repository
from taskplane.runner.job import Job, TaskJob, parse_job
from taskplane.runner.output.feed import FEED_FILE
from taskplane.runner.report_file import ReportFile
from taskplane.runner.wakeup_fifo import wake_listener
from taskplane.sandbox.sandbox import Grants, Sandbox
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.files import is_locked, replace_text
from taskplane.util.model import Model
from taskplane.util.processes import ProcessId
from taskplane.util.redaction import redacted
from taskplane.util.roots import RepoRoot, WorkspaceRoot
from taskplane.util.text import shortened
from taskplane.worktrees.confinement import worktree_sandbox
from taskplane.worktrees.run_paths import RUNNER_LOCK, private_worktree
from taskplane.worktrees.shell import LINKS_FOLDER, WorktreeShells

_repository = cache(Repository)  # A repository remembers what it has asked git.
_parse_job = lru_cache(maxsize=1)(parse_job)  # A runner rereads its job many times a second.
_JOB_FILE = "job.json"
_REMARK_LENGTH = 600
RAYLET = "raylet"  # The process that makes a machine a node.


class Lane(Model):
    number: int
    slot: str
    names: RefNames
    root: WorkspaceRoot
    folder: Path
    logs: Path
    trees: dict[str, tuple[RepoRoot, Path]]  # A repository's root and our worktree of it, by its ID.
    node: str = ""  # On a cluster, the key of this machine. The roots are then those of mirrors.
    checkouts: dict[str, Path] = Field(default_factory=dict)  # On a cluster, the operator's own roots.

    @property
    def batch_id(self) -> str:
        return self.names.batch_id

    @property
    def branch(self) -> str:
        return self.names.lane_branch(self.number)

    @property
    def stray_branch_prefix(self) -> str:
        """The prefix of the branches that keep work which no attempt accounts for."""
        return self.names.stray_branch_prefix(self.number)

    @property
    def lock(self) -> Path:
        return self.folder / RUNNER_LOCK

    @property
    def has_runner(self) -> bool:
        return is_locked(self.lock)

    @property
    def runner_fifo(self) -> Path:
        return self.folder / "doorbell"

    @property
    def host_fifo(self) -> Path:
        """The FIFO that wakes the host when there is a new report."""
        return self.folder / "host-bell"

    @property
    def launch_file(self) -> Path:
        return self.folder / "launch.json"

    @property
    def feed(self) -> Path:
        return self.folder / FEED_FILE

    @property
    def error_log(self) -> Path:
        return self.folder / "runner.log"

    @property
    def scratch_root(self) -> Path:
        """The folder for calls' files. It is deleted with the worktree, as CLIs' logs are not redacted."""
        return self.folder / "calls"

    @property
    def notepad_socket(self) -> Path:
        return self.scratch_root / "notepad.sock"

    def worktrees(self) -> dict[str, PrivateWorktree]:
        return {
            id: private_worktree(_repository(root), path, self.slot, self.names)
            for id, (root, path) in self.trees.items()
        }

    def sandbox(self, job: Job) -> Sandbox:
        self.scratch_root.mkdir(exist_ok=True)
        run_files = Grants(writable=(self.scratch_root,), readable=(self.logs, self.folder / LINKS_FOLDER))
        worktrees = list(self.worktrees().values())
        return worktree_sandbox(job.config.sandbox, Workspace(self.root), worktrees, run_files)

    def worktree_shells(self, job: Job, port: int | None = None) -> WorktreeShells:
        return WorktreeShells(self.worktrees(), job.placement, self.root, self.folder, port)

    def task_dir(self, job: TaskJob) -> Path:
        return self.trees[job.placement.repo][1] / job.folder

    def scratch_dir(self, job: Job) -> Path:
        return self.scratch_root / job.id

    def transcript(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def checks_log(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.checks.log"

    def post_job(self, job: Job) -> None:
        replace_text(self.folder / _JOB_FILE, job.model_dump_json())
        wake_listener(self.runner_fifo)

    def job(self) -> Job | None:
        return read_job(self.folder)

    def report(self, job: Job, report: RunnerReport) -> None:
        self._reports_file(job).append(report)
        wake_listener(self.host_fifo)

    def reports(self, job: Job, offset: int = 0) -> list[LaneReport]:
        return list(self._reports_file(job).read(offset))

    def new_reports(self, job: Job, offset: int) -> tuple[list[LaneReport], bool]:
        """Return the reports from `offset`, and whether no more will come."""
        is_alive = self.has_runner  # This comes first, so that a dying runner's last reports are read.
        reports = self.reports(job, offset)
        return reports, not is_alive or (bool(reports) and isinstance(reports[-1], AttemptEnded))

    def has_reports(self, job: Job) -> bool:
        return any(self._reports_file(job).read())

    def has_ended(self, job: Job) -> bool:
        return self._reports_file(job).has_ending()

    def record_process(self, name: str, pid: int) -> None:
        replace_text(self._pid_file(name), ProcessId.of(pid).model_dump_json())

    def recorded_processes(self) -> list[ProcessId]:
        """Return the runner and its agent. The runner is first, so that it is not left to report a crash."""
        return list(filter(None, map(self._recorded, ("runner", "agent"))))

    @property
    def has_left_cluster(self) -> bool:
        """Whether its node has left the cluster since the engine last started or adopted it."""
        return bool(self.node and (raylet := self._recorded(RAYLET)) and not raylet.is_running())

    def _recorded(self, name: str) -> ProcessId | None:
        with suppress(FileNotFoundError, ValidationError):
            return ProcessId.model_validate_json(self._pid_file(name).read_bytes())
        return None

    def _pid_file(self, name: str) -> Path:
        """The name includes the folder's inode, so a copy of the project kills no process of the original."""
        return self.folder / f"{name}.{self.folder.stat().st_ino}.pid"

    def _reports_file(self, job: Job) -> ReportFile:
        return ReportFile(self.folder, job.key)


def as_remark(text: str) -> str:
    return shortened(" ".join(redacted(text).split()), _REMARK_LENGTH)


def read_job(folder: Path) -> Job | None:
    try:
        return _parse_job((folder / _JOB_FILE).read_bytes())
    except (FileNotFoundError, ValueError):  # A power cut can leave it empty.
        return None


class RunnerLaunch(Model):
    """What a runner starts with. It goes in a private file, as the tmux server's environment may be old."""

    lane: Lane
    environment: dict[str, str]
