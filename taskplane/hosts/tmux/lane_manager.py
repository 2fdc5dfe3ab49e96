"""Starting, stopping and removing a batch's lanes on this machine."""

import json
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from taskplane.core.events import AttemptEnded
from taskplane.git.stray_work import save_stray_work
from taskplane.hosts.tmux.sessions import Tmux
from taskplane.runner.lane_files import Lane, RunnerLaunch
from taskplane.runner.save_attempt import end_interrupted_attempt
from taskplane.settings.models.config import Config
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import locked, replace_text
from taskplane.util.processes import end_processes, module_command
from taskplane.worktrees.run_paths import RunPaths

_START_SECONDS = 120


class LaneManager:
    def __init__(self, paths: RunPaths, node: str = "", checkouts: Mapping[str, Path] | None = None) -> None:
        """On a cluster, `node` is this machine's key and `checkouts` are the operator's repositories."""
        self.paths, self._node, self._checkouts = paths, node, checkouts or {}
        self._tmux = Tmux(paths.tmux_socket)

    def lane(self, number: int) -> Lane:
        paths = self.paths
        return Lane(
            number=number,
            slot=paths.slot(f"lane-{number}"),
            names=paths.names,
            root=paths.workspace.root,
            folder=paths.lane_folder(number),
            logs=paths.logs,
            trees={repo: (tree.checkout, tree.path) for repo, tree in paths.lane_worktrees(number).items()},
            node=self._node,
            checkouts=dict(self._checkouts),
        )

    def launch(self, lane: Lane, environment: Mapping[str, str] = os.environ) -> None:
        """Make sure that the lane has a runner. An attempt whose runner died is saved and ended first."""
        if lane.has_runner and not _has_outdated_runner(lane):
            return
        self.stop(lane)
        lane.logs.mkdir(exist_ok=True)
        # An agent's own tmux commands must not reach the operator's server.
        inherited = {name: value for name, value in environment.items() if name not in ("TMUX", "TMUX_PANE")}
        launch = RunnerLaunch(lane=lane, environment=inherited)
        # Unlike pydantic, `json` can carry a variable that is not UTF-8.
        replace_text(lane.launch_file, json.dumps(launch.model_dump(), default=str), mode=0o600)
        session = self.paths.tmux_session(lane.number)
        runner = module_command("taskplane.runner.main", str(lane.launch_file))
        self._tmux.start_session(session, runner, f"lane {lane.number}")
        self._wait_for_runner(lane, session)

    def _wait_for_runner(self, lane: Lane, session: str) -> None:
        deadline, polls = awake() + _START_SECONDS, 0
        while not lane.has_runner:
            polls += 1
            if polls % 50 == 0 and not self._tmux.has_session(session):
                return  # The runner died at once. The engine handles that like any other lost runner.
            if awake() > deadline:
                raise UserError(f"the runner did not start in {_START_SECONDS} s; see {lane.error_log}")
            time.sleep(0.01)

    def stop(self, lane: Lane) -> None:
        """End the lane's processes and session, and save the work of an unfinished attempt."""
        is_new = not lane.folder.exists() and not any(path.exists() for _, path in lane.trees.values())
        lane.folder.mkdir(parents=True, exist_ok=True)
        if is_new:
            return
        end_processes(lane.slot, lane.recorded_processes())
        self._tmux.end_session(self.paths.tmux_session(lane.number))
        lane.launch_file.unlink(missing_ok=True)
        with locked(lane.lock):
            end_interrupted_attempt(lane, "its runner was stopped")

    def dismantle(self, lane: Lane, config: Config) -> None:
        """Run the teardown commands, stop the lane, and remove its worktrees and branch."""
        try:
            if not lane.has_runner:
                for worktree in lane.worktrees().values():
                    worktree.locate()
            if job := lane.job():
                lane.worktree_shells(job).tear_down(config, lane.logs / f"lane-{lane.number}.teardown.log")
        finally:
            self.stop(lane)
            lane.feed.unlink(missing_ok=True)
            shutil.rmtree(lane.scratch_root, ignore_errors=True)
            for worktree in lane.worktrees().values():
                save_stray_work(worktree, lane.stray_branch_prefix)
                worktree.remove()
                worktree.original.delete_branch(lane.branch)

    def kill(self, lane: Lane) -> None:
        """End the lane's processes without writing anything. Unsaved work stays in the worktree."""
        end_processes(lane.slot, lane.recorded_processes())


def _has_outdated_runner(lane: Lane) -> bool:
    """Whether the runner is idle and from an earlier release, whose lanes shared the user's repository."""
    if not any(worktree.is_shared() for worktree in lane.worktrees().values()):
        return False
    job = lane.job()
    return job is not None and any(isinstance(report, AttemptEnded) for report in lane.reports(job)[-1:])
