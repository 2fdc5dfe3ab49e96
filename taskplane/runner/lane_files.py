"""A lane on this machine, and the files through which its host and its runner talk."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from pydantic import Field, ValidationError

from taskplane.core.events import MODELS_BY_TYPE, AttemptEnded, LaneReport, RunnerReport
from taskplane.core.ref_names import RefNames
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import Repository
from taskplane.runner.job import Job, TaskJob, parse_job
from taskplane.runner.output.feed import FEED_FILE
from taskplane.runner.wakeup_fifo import ring
from taskplane.util.clock import now
from taskplane.util.files import is_locked, replace_text
from taskplane.util.model import Model
from taskplane.util.processes import ProcessId
from taskplane.util.redaction import redacted
from taskplane.util.roots import RepoRoot, WorkspaceRoot
from taskplane.worktrees.run_paths import private_worktree
from taskplane.worktrees.shell import WorktreeShells

_repository = cache(Repository)  # So that what it learns from git is asked once.
_parse_job = lru_cache(maxsize=1)(parse_job)  # A runner looks for new orders all the time.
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
    checkouts: dict[str, Path] = Field(
        default_factory=dict
    )  # There, the operator's roots, as tasks name them.

    @property
    def batch_id(self) -> str:
        return self.names.batch_id

    @property
    def branch(self) -> str:
        return self.names.lane_branch(self.number)

    @property
    def strays(self) -> str:
        """How the branches begin that keep what no attempt accounts for."""
        return self.names.strays(self.number)

    @property
    def lock(self) -> Path:
        """The runner is alive while it holds this."""
        return self.folder / "lock"

    @property
    def has_runner(self) -> bool:
        return is_locked(self.lock)

    @property
    def doorbell(self) -> Path:
        """Wakes the runner."""
        return self.folder / "doorbell"

    @property
    def host_bell(self) -> Path:
        """Wakes whoever follows the reports."""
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
        """It goes with the worktree: a CLI's own record of a conversation is not redacted."""
        return self.folder / "calls"

    def worktrees(self) -> dict[str, PrivateWorktree]:
        return {
            id: private_worktree(_repository(root), path, self.slot, self.names)
            for id, (root, path) in self.trees.items()
        }

    def sites(self, job: Job, port: int | None = None) -> WorktreeShells:
        return WorktreeShells(self.worktrees(), job.placement, self.root, self.folder, port)

    def task_dir(self, job: TaskJob) -> Path:
        return self.trees[job.placement.repo][1] / job.folder

    def scratch(self, job: Job) -> Path:
        """For the files of the task's calls."""
        return self.scratch_root / job.id

    def transcript(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def checks_log(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.checks.log"

    def post(self, job: Job) -> None:
        replace_text(self.folder / _JOB_FILE, job.model_dump_json())
        ring(self.doorbell)

    def job(self) -> Job | None:
        return job_in(self.folder)

    def report(self, job: Job, report: RunnerReport) -> None:
        line = report.model_copy(update={"time": now()}).model_dump_json()
        with self._reports_file(job).open("ab") as file:
            # The first newline ends whatever part of a line a killed writer left.
            file.write(f"\n{line}\n".encode())
        ring(self.host_bell)

    def reports(self, job: Job, offset: int = 0) -> list[LaneReport]:
        return list(self._read_reports(job, offset))

    def news(self, job: Job, offset: int) -> tuple[list[LaneReport], bool]:
        """The reports from `offset`, and whether no more will come."""
        is_alive = self.has_runner  # Asked first, so that a runner's last words are read.
        reports = self.reports(job, offset)
        return reports, not is_alive or any(isinstance(each, AttemptEnded) for each in reports[-1:])

    def has_reports(self, job: Job) -> bool:
        return any(self._read_reports(job, 0))

    def _read_reports(self, job: Job, offset: int) -> Iterator[LaneReport]:
        with suppress(FileNotFoundError), self._reports_file(job).open("rb") as file:
            file.seek(offset)
            for line in file:
                offset += len(line)
                with suppress(ValueError, KeyError, TypeError):
                    if line.endswith(b"}\n"):
                        report = MODELS_BY_TYPE[json.loads(line)["type"]].model_validate_json(line)
                        if isinstance(report, LaneReport):
                            yield report.model_copy(update={"offset": offset})

    def record(self, name: str, pid: int) -> None:
        replace_text(self._pid_file(name), ProcessId.of(pid).model_dump_json())

    def recorded(self) -> list[ProcessId]:
        """The runner comes first, so that it does not see its agent end and call that a crash."""
        return list(filter(None, map(self._recorded, ("runner", "agent"))))

    @property
    def is_cut_off(self) -> bool:
        """Whether its node has left the cluster since the engine last started or adopted it."""
        return bool(self.node and (raylet := self._recorded(RAYLET)) and not raylet.is_running())

    def _recorded(self, name: str) -> ProcessId | None:
        with suppress(FileNotFoundError, ValidationError):
            return ProcessId.model_validate_json(self._pid_file(name).read_bytes())
        return None

    def _pid_file(self, name: str) -> Path:
        """With the folder's inode, so that a copy of the project ends none of the original's processes."""
        return self.folder / f"{name}.{self.folder.stat().st_ino}.pid"

    def _reports_file(self, job: Job) -> Path:
        return self.folder / f"{job.key}.jsonl"


def as_remark(text: str) -> str:
    return " ".join(redacted(text).split())[:_REMARK_LENGTH]


def job_in(folder: Path) -> Job | None:
    try:
        return _parse_job((folder / _JOB_FILE).read_bytes())
    except (FileNotFoundError, ValueError):  # A power cut can leave it empty.
        return None


class RunnerLaunch(Model):
    """A runner's start. It goes by a private file, as the tmux server's own environment may be old."""

    lane: Lane
    environment: dict[str, str]
