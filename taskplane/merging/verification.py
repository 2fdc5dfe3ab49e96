"""Running the project's checks on a merged tree."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread

from taskplane.batch.events import Commits, Placement
from taskplane.git.command import worktree_environment
from taskplane.journal.layout import Layout
from taskplane.lanes.ports import reserve_ports
from taskplane.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.text import printable

_TAIL_BYTES = 8000


@dataclass(frozen=True)
class FailedCheck:
    reason: str
    output: str


class Verifier:
    """Owns the batch's `merge` worktree."""

    def __init__(self, layout: Layout, placement: Placement) -> None:
        self._worktrees = layout.worktrees("merge")
        self._workdir = self._worktrees[placement.repo].path / placement.path
        self._slot = layout.slot("merge")

    async def verify(
        self, commits: Commits, checks: Sequence[str], minutes: float, log: Path
    ) -> FailedCheck | None:
        await to_thread.run_sync(self._prepare, commits)
        with reserve_ports(self._slot) as port:
            environment = worktree_environment(os.environ) | {
                OWNER_VARIABLE: self._slot,
                "PWD": str(self._workdir),
                "TASKPLANE_SLOT": self._slot,
                "TASKPLANE_PORT": str(port),
            }
            for check in checks:
                if failure := await self._run(check, environment, minutes, log):
                    return failure
        return None

    def stop(self, *, dismantle: bool) -> None:
        end_processes(self._slot)
        for worktree in self._worktrees.values() if dismantle else ():
            worktree.remove()

    def _prepare(self, commits: Commits) -> None:
        end_processes(self._slot)  # A killed engine leaves its check running.
        for repo, commit in commits.items():
            self._worktrees[repo].reset(commit)

    async def _run(
        self, check: str, environment: Mapping[str, str], minutes: float, log: Path
    ) -> FailedCheck | None:
        with log.open("ab", buffering=0) as output:
            output.write(f"-- Verifying the merge: {check}\n".encode())
            start = output.tell()
            process = await anyio.open_process(
                ["sh", "-c", check],
                cwd=self._workdir,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            with anyio.move_on_after(minutes * 60):
                await process.wait()
            code = process.returncode
        finally:
            with anyio.CancelScope(shield=True):
                running = [ProcessId.of(process.pid)] if process.returncode is None else []
                await to_thread.run_sync(end_processes, self._slot, running)
                await process.aclose()
        if code == 0:
            return None
        how = f"did not end in {minutes:g} minutes" if code is None else f"exited with status {code}"
        return FailedCheck(f"`{check}` {how} on the merged tree", _tail(log, start))


def _tail(log: Path, start: int) -> str:
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - _TAIL_BYTES))
        return printable(file.read().decode(errors="replace"))
